#pragma once

#include <chrono>

#include "parley/future.hpp"

namespace parley {

/// Becomes ready once `delay` has passed. Dropping it cancels it. Fails with `errc::closed` if
/// there is no runtime, or if that ends first.
future<void> after(std::chrono::duration<double> delay);

}  // namespace parley
