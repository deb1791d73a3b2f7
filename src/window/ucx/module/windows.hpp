#pragma once

#include "platform/ucx/entry.hpp"
#include "window/window.hpp"

namespace parley::detail::ucx {

/// Throws `failure`.
std::unique_ptr<window> make_window(const activation& given, const surroundings& here,
                                    duration connect_timeout);

}  // namespace parley::detail::ucx
