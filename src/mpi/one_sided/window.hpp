#pragma once

#include "mpi/communicators/communicator.hpp"
#include "mpi/point_to_point/request.hpp"
#include "parley/window.hpp"

namespace parley::mpi {

/// How this rank may access one target, beside what holds for all.
enum class target_epoch : unsigned char {
  none,
  being_locked,  ///< By another thread, for `MPI_Win_lock_all`.
  started,
  locked,
  locked_in_memory,
  locked_without_check
};

/// `MPI_Win_lock_all` takes each lock at the first access.
enum class locking_all : unsigned char { no, checked, without_check };

struct part_facts {
  int unit;                     ///< Its `disp_unit`.
  int misalignment;             ///< Of its start, against the widest atomic.
  std::span<std::byte> mapped;  ///< Empty unless loads and stores are the way to it.
};

/// The core's window has bytes for elements, and displacements are scaled here.
struct window {
  experimental::window_core core;
  group members;
  int flavour;
  void* base;
  MPI_Aint size;
  std::vector<part_facts> parts;
  bool has_device_parts = false;  ///< Set once, when the window is made.
  std::atomic<MPI_Errhandler> handler = MPI_ERRORS_ARE_FATAL;
  std::string name = {};
  attribute_list<MPI_Win> attributes = {};

  // Threads may open and close epochs on different targets at once.
  std::vector<std::atomic<target_epoch>> targets =
      std::vector<std::atomic<target_epoch>>(parts.size());
  /// For each target, the accesses that did not end at once. Racing updates may be lost.
  std::vector<std::atomic<unsigned>> queued = std::vector<std::atomic<unsigned>>(parts.size());
  std::atomic<bool> is_after_fence = false;
  std::atomic<locking_all> lock_all = locking_all::no;
  std::atomic<int> single_locks = 0;

  /// The program may have pointers to other ranks' parts, and so use them with no call.
  std::atomic<bool> has_shown_parts = flavour == MPI_WIN_FLAVOR_SHARED;

  bool is_started = false;
  bool is_posted = false;
  std::vector<int> started = {};     ///< The targets, until `MPI_Win_complete`.
  std::vector<pending> posted = {};  ///< The origins' words that they are complete.
  /// Each rank, once a group has been named.
  std::vector<std::pair<experimental::process_id, int>> by_process = {};

  std::mutex mutex = {};            ///< Guards `by_process` and the rest.
  std::vector<pending> reads = {};  ///< Kept for their failures, as are writes with a device.
  std::size_t reads_at_last_pruning = 0;
  std::vector<int> locked_for_all = {};

  [[nodiscard]] std::atomic<target_epoch>& epoch_on(int rank) {
    return targets[static_cast<std::size_t>(rank)];
  }
};

inline handle_table<MPI_Win, handle_kind::window, window> windows;

inline window& window_of(MPI_Win win) {
  window* const found = windows.find(win);
  if (found == nullptr) refuse_handle(MPI_ERR_WIN, win, "win", "window");
  return *found;
}

/// For an access outside any epoch on that rank so far: takes its lock for `MPI_Win_lock_all`, or
/// throws.
void open_epoch_on(window& owner, int rank);

/// Waits for a lock, and says how it is held.
target_epoch take_lock(const window& owner, int rank, experimental::lock_mode mode,
                       experimental::lock_kind which = {});

/// Flushes that rank, and gives up such a lock, also if the flush fails.
pending give_up_lock(const window& owner, int rank, target_epoch held,
                     experimental::lock_kind which = {});

/// The program is about to get a pointer to that part.
void show_part(window& owner, int rank);

/// Throws if an epoch is open, other than that of a fence.
void require_no_epoch(window& owner);

}  // namespace parley::mpi
