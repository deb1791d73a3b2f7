#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "mpi/communicators/attributes.hpp"
#include "mpi/environment/errors.hpp"
#include "mpi/handles.hpp"
#include "mpi/info/info.hpp"
#include "mpi/point_to_point/buffers.hpp"
#include "parley/binding.hpp"

namespace parley::mpi {

using experimental::pending;

struct topology;

/// The ranks that a communicator's messages go to and come from.
///
/// Those of an intercommunicator are the remote ones. It has two groups of both its sides, one with
/// each side first. A side receives in that which has the other first, so a source needs no
/// translation.
struct peer_groups {
  explicit peer_groups(const group& members)
      : sending(members), receiving(members), size(members.size()) {}

  group sending;
  group receiving;
  int size;
  int first = 0;  ///< The rank in `sending` of peer 0.
  shared_buffer own_buffer = std::make_shared<attached_buffer>();
  shared_buffer session_buffer = {};  ///< Null unless it comes from a session.
};

/// For the collectives of an intercommunicator.
struct both_sides {
  group all;
  bool is_own_first;
  int collectives = 0;  ///< That have begun. It is the tag of the next.
};

/// The work of requests that were freed while it went on, which `MPI_Comm_disconnect` waits for.
class abandoned_work {
 public:
  void add(pending work) {
    const thread_lock held(mutex_);
    if (all_.size() >= next_sweep_) {
      std::erase_if(all_, std::mem_fn(&pending::done));
      next_sweep_ = 2 * all_.size();
    }
    all_.push_back(std::move(work));
  }

  /// No other thread may use the communicator.
  std::vector<pending> take() { return std::exchange(all_, {}); }

 private:
  std::mutex mutex_;
  std::vector<pending> all_;
  std::size_t next_sweep_ = 0;
};

struct communicator {
  group members;  ///< Of an intercommunicator, the local ones.
  std::atomic<MPI_Errhandler> handler = MPI_ERRORS_ARE_FATAL;
  int plain_peers = members.size();  ///< Those that `members` itself reaches: all, or none.
  std::optional<both_sides> sides = {};
  peer_groups peers{members};
  std::string name = {};
  attribute_list<MPI_Comm> attributes = {};
  std::shared_ptr<const topology> shape = {};
  std::optional<group> neighbourhood = {};  ///< Where collectives on `shape` meet no other message.
  bool has_own_lane = false;
  abandoned_work abandoned = {};
};

/// `MPI_COMM_WORLD` and `MPI_COMM_SELF`; null except between `MPI_Init` and `MPI_Finalize`.
inline std::array<communicator*, 2> predefined_communicators{};
inline handle_table<MPI_Comm, handle_kind::communicator, communicator> communicators;

/// Null unless this job was spawned, and the program still has it.
inline std::atomic<MPI_Comm> parent_communicator = MPI_COMM_NULL;

inline communicator* find_communicator(MPI_Comm comm) noexcept {
  const std::uintptr_t index = bits_of(comm) - bits_of(MPI_COMM_WORLD);
  return index < predefined_communicators.size() ? predefined_communicators[index]
                                                 : communicators.find(comm);
}

[[noreturn, gnu::cold]] void refuse_communicator(MPI_Comm comm);

inline communicator& communicator_of(MPI_Comm comm) {
  communicator* const found = find_communicator(comm);
  if (found == nullptr) refuse_communicator(comm);
  return *found;
}

inline communicator& intracommunicator_of(MPI_Comm comm) {
  communicator& found = communicator_of(comm);
  if (found.sides) refuse(MPI_ERR_COMM, "comm is an intercommunicator");
  return found;
}

inline int checked_rank(int rank, int size, const char* argument, int code = MPI_ERR_RANK) {
  if (rank < 0 || rank >= size)
    refuse(code, "{} is {}, and there are only ranks 0 to {}", argument, rank, size - 1);
  return rank;
}

inline int checked_rank(int rank, const group& members, const char* argument,
                        int code = MPI_ERR_RANK) {
  return checked_rank(rank, members.size(), argument, code);
}

/// What a new communicator takes over from where it is made.
struct heritage {
  MPI_Errhandler handler;
  shared_buffer session_buffer;
};

inline heritage heritage_of(const communicator& parent) {
  return {parent.handler, parent.peers.session_buffer};
}

MPI_Comm make_communicator(group members, const heritage& from);

/// Collective. `MPI_COMM_NULL` for the colour `MPI_UNDEFINED`.
MPI_Comm split(const communicator& parent, int colour, int key);

/// Runs the attributes' functions, and ends the handle.
void free_communicator(MPI_Comm& comm);

}  // namespace parley::mpi
