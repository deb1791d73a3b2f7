#pragma once

#include "mpi/communicator.hpp"
#include "mpi/request.hpp"
#include "parley/window.hpp"

namespace parley::mpi {

/// How this rank may access one target, beside what holds for all.
enum class target_epoch : unsigned char { none, started, locked, locked_without_check };

/// What the other ranks need to know of a part.
struct part_facts {
  int unit;          ///< Its `disp_unit`.
  int misalignment;  ///< Of its start, against the widest atomic.
};

/// The core's window has bytes for elements, and displacements are scaled here.
struct window {
  experimental::window_core core;
  group members;
  int flavour;
  void* base;
  MPI_Aint size;
  std::vector<part_facts> parts;
  std::atomic<MPI_Errhandler> handler = MPI_ERRORS_ARE_FATAL;
  std::string name = {};
  attribute_list<MPI_Win> attributes = {};

  // Threads may open and close epochs on different targets at once.
  std::vector<std::atomic<target_epoch>> targets =
      std::vector<std::atomic<target_epoch>>(parts.size());
  std::atomic<bool> is_after_fence = false;
  std::atomic<bool> has_locked_all = false;
  std::optional<std::vector<int>> started = {};     ///< The targets, until `MPI_Win_complete`.
  std::optional<std::vector<pending>> posted = {};  ///< The origins' words that they are complete.

  std::mutex mutex = {};
  std::vector<pending> reads = {};  ///< Kept for their failures. The mutex guards it.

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

/// Throws if an epoch is open, other than that of a fence.
void require_no_epoch(window& owner);

}  // namespace parley::mpi
