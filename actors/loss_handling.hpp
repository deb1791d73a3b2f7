#pragma once

#include <functional>

#include "diagnostics/wording.hpp"

namespace parley::detail {

/// What the membership actor can do about a peer while the job runs.
struct loss_handling {
  /// Fails the operations that depend on these ranks. It takes the lane, so it runs as an errand.
  std::function<void(const rank_set&)> write_off = [](const rank_set&) {};

  /// `lookout::sound`.
  std::function<void(int peer)> sound = [](int) {};
};

/// How it ends the job.
struct job_ending {
  /// The job is going to end for a loss, so this rank's program must not end it for another cause.
  std::function<void()> doom;

  /// Does not return.
  std::function<void(const diagnostic&)> end;
};

}  // namespace parley::detail
