#pragma once

#include <utility>

#include "reactor/lane.hpp"

namespace parley::detail {

/// `control::abort`, for callers that must not return: g++ does not believe a virtual function.
[[noreturn]] inline void end_job(const lane& home, finding cause) {
  home.plane().abort(1, std::move(cause));
  __builtin_unreachable();
}

}  // namespace parley::detail
