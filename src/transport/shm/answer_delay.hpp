#pragma once

#include <algorithm>

namespace parley::detail::shm {

/// How long a rank that has answered a peer keeps from looking for that peer's answer in turn. A
/// look that comes too soon takes away the cache line that the peer is about to write, which costs
/// two more misses. The delay settles where most first looks find a packet.
class answer_delay {
 public:
  void wait() const noexcept {
    for (int left = steps_; left > 0; --left) asm volatile("");
  }

  void note_first_look(bool has_found) noexcept {
    steps_ = std::clamp(steps_ + (has_found ? -4 : 12), 0, most_steps);
  }

 private:
  // A step takes about a cycle. An answer that takes longer loses nothing by the delay.
  static constexpr int most_steps = 320;

  int steps_ = 0;
};

}  // namespace parley::detail::shm
