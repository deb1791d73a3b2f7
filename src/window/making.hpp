#pragma once

#include <memory>

#include "window/state.hpp"

namespace parley::detail {

/// Collective, and it blocks. All ranks throw alike, as `window::allocate` says.
std::unique_ptr<window_state> make_window(const group& members, const window_memory& memory,
                                          const window_options& chosen);

}  // namespace parley::detail
