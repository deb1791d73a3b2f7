#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "mpi/attributes.hpp"
#include "mpi/errors.hpp"
#include "mpi/handles.hpp"
#include "mpi/info.hpp"
#include "parley/binding.hpp"

namespace parley::mpi {

struct topology;

struct communicator {
  group members;
  std::atomic<MPI_Errhandler> handler = MPI_ERRORS_ARE_FATAL;
  std::string name = {};
  attribute_list<MPI_Comm> attributes = {};
  std::shared_ptr<const topology> shape = {};
  std::optional<group> neighbourhood = {};  ///< Where collectives on `shape` meet no other message.
  bool has_own_lane = false;
};

/// `MPI_COMM_WORLD` and `MPI_COMM_SELF`; null unless MPI is running.
inline std::array<communicator*, 2> predefined_communicators{};
inline handle_table<MPI_Comm, handle_kind::communicator, communicator> communicators;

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

inline int checked_rank(int rank, const group& members, const char* argument,
                        int code = MPI_ERR_RANK) {
  if (rank < 0 || rank >= members.size()) {
    refuse(code, "{} is {}, and there are only ranks 0 to {}", argument, rank, members.size() - 1);
  }
  return rank;
}

void begin_communicators(const group& world);
void end_communicators() noexcept;

/// Collective. `MPI_COMM_NULL` for the colour `MPI_UNDEFINED`.
MPI_Comm split(const communicator& parent, int colour, int key);

}  // namespace parley::mpi
