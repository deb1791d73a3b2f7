#pragma once

#include "mpi/communicators/communicator.hpp"
#include "mpi/files/job_queue.hpp"
#include "mpi/files/view.hpp"
#include "parley/window.hpp"

namespace parley::mpi {

/// An access that goes on in the background.
struct started_access {
  experimental::pending work;
  std::shared_ptr<const MPI_Count> bytes;  ///< That it has moved, once `work` is done.
};

struct file {
  /// Waits for the accesses in the background.
  void drain() noexcept {
    independent_jobs.drain();
    collective_jobs.drain();
  }

  group members;  ///< A duplicate, so that no collective of the program's comes in between.
  descriptor opened;
  int mode;
  std::string path_to_delete;  ///< Absolute, since the program may change its folder.

  /// Rank 0's one element is the shared file pointer, and its lock makes accesses atomic.
  parley::window<MPI_Offset> shared;
  std::atomic<MPI_Errhandler> handler;

  // These three change only in collective calls, after `drain`.
  file_view view{};
  std::string datarep = "native";
  bool is_atomic = false;

  std::atomic<MPI_Offset> position = 0;
  std::atomic<bool> is_written = false;  ///< By this rank, since the last sync.
  std::mutex atomic_turn = {};           ///< Held with the window's lock, which is one for a rank.
  started_access split_access = {};      ///< Has no `bytes` unless one has begun.

  // A collective waits for other ranks, so an independent access must not queue behind it. These
  // come last, since their jobs use the rest.
  job_queue independent_jobs = {};
  job_queue collective_jobs = {};
};

inline handle_table<MPI_File, handle_kind::file, file> files;

/// That of `MPI_FILE_NULL`, which new files inherit.
inline std::atomic<MPI_Errhandler> default_file_handler = MPI_ERRORS_RETURN;

inline file& file_of(MPI_File fh) {
  file* const found = files.find(fh);
  if (found == nullptr) refuse_handle(MPI_ERR_FILE, fh, "fh", "open file");
  return *found;
}

/// For a collective call, which comes after all accesses that have been started.
inline file& drained_file(MPI_File fh) {
  file& found = file_of(fh);
  found.drain();
  return found;
}

/// Collective. Throws on all ranks if any has an `errno`.
inline void agree_on(const group& members, int number, const char* action,
                     const std::string& path) {
  const int worst = members.allreduce(int{number}, op::max).get();
  check_file_call(number != 0 ? number : worst, action, path);
}

/// Collective. Throws on all ranks unless all give the same.
inline void require_same(const group& members, MPI_Offset value, const char* argument) {
  const auto [most, inverse_of_least] = members.allreduce(std::array{value, ~value}, op::max).get();
  if (most != ~inverse_of_least) refuse(MPI_ERR_NOT_SAME, "the ranks differ in {}", argument);
}

inline void require_writable(const file& owner) {
  if ((owner.mode & MPI_MODE_RDONLY) != 0)
    refuse(MPI_ERR_READ_ONLY, "'{}' was opened with MPI_MODE_RDONLY", owner.opened.path());
}

inline void require_seekable(const file& owner) {
  if ((owner.mode & MPI_MODE_SEQUENTIAL) != 0) {
    refuse(MPI_ERR_UNSUPPORTED_OPERATION, "'{}' was opened with MPI_MODE_SEQUENTIAL",
           owner.opened.path());
  }
}

}  // namespace parley::mpi
