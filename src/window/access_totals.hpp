#pragma once

#include "parley/counters.hpp"

// The sum of all threads' `own_accesses`. Any thread may call these.
namespace parley::detail {

counters::window_accesses count_window_accesses();

/// For the start of a runtime, when no thread has a window.
void reset_window_accesses();

}  // namespace parley::detail
