#pragma once

#include <string_view>

#include "base/trace/recorder.hpp"
#include "parley/detail/runnable.hpp"

namespace parley::detail::trace {

/// Begins the span of some user code. Code without a name gets `otherwise`, or no span if that is
/// empty.
[[gnu::cold]] record* begin_task(const runnable& code, std::string_view otherwise) noexcept;

inline scope task_scope(const runnable& code, std::string_view otherwise = {}) noexcept {
  return scope(is_on() ? begin_task(code, otherwise) : nullptr);
}

}  // namespace parley::detail::trace
