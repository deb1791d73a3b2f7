#pragma once

#include "parley/detail/operation.hpp"

namespace parley::detail {

/// Nobody will get the failure of `failed`. That ends the job, unless it only says that the wait
/// was given up, or the job learns of its cause in another way.
void report_dropped_failure(operation& failed) noexcept;

}  // namespace parley::detail
