#pragma once

#include <algorithm>

#include "parley/component/parameter.hpp"

namespace parley::detail {

/// The naps of an event source that nothing can wake. Each is about a fifth of the quiet so far.
class poll_backoff {
 public:
  duration next() noexcept { return nap_ = std::clamp(nap_ * 5 / 4, shortest, longest); }
  void reset() noexcept { nap_ = {}; }

 private:
  static constexpr duration shortest = std::chrono::microseconds{20};
  static constexpr duration longest = std::chrono::milliseconds{2};

  duration nap_{};
};

}  // namespace parley::detail
