#pragma once

#include <chrono>
#include <ctime>

#include "parley/component/parameter.hpp"

namespace parley::detail {

inline timespec to_timespec(duration span) noexcept {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(span);
  return {.tv_sec = seconds.count(), .tv_nsec = (span - seconds).count()};
}

/// By a clock of CPU time.
inline std::chrono::nanoseconds used_time(clockid_t whose) noexcept {
  timespec used{};
  ::clock_gettime(whose, &used);
  return std::chrono::seconds{used.tv_sec} + std::chrono::nanoseconds{used.tv_nsec};
}

}  // namespace parley::detail
