#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace parley::detail {

/// What a lane is waiting for. It knows only of the arrivals that some thread has polled.
struct pending_work {
  enum class stage : std::uint8_t {
    sending,    ///< It waits for its receive, or for room on its way.
    posted,     ///< A receive or a probe that no message has matched.
    receiving,  ///< It has matched, and its bytes are under way.
  };

  struct transfer {
    stage at;
    int peer;           ///< A rank of the job, or `any_rank`.
    std::size_t bytes;  ///< For a posted receive, its room.
  };

  std::vector<transfer> transfers;  ///< The program's messages, and those of collectives and calls.
  std::size_t unexpected = 0;       ///< Messages that have arrived, and await a receive.
  std::size_t collectives = 0;      ///< Those that are running.
  bool has_other_sends = false;     ///< Posts or accesses to windows have yet to reach their rank.

  /// Of any message, post or call. Arrivals are timed only from a policy's first question on, and
  /// this is the clock's start until there is one.
  std::chrono::steady_clock::time_point last_arrival;
};

}  // namespace parley::detail
