#pragma once

#include <chrono>
#include <ctime>

#include "parley/component/parameter.hpp"

namespace parley::detail {

inline timespec to_timespec(duration span) noexcept {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(span);
  return {.tv_sec = seconds.count(), .tv_nsec = (span - seconds).count()};
}

}  // namespace parley::detail
