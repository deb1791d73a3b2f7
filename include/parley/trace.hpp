#pragma once

#include <cstddef>
#include <string_view>

namespace parley {

namespace detail::trace {
struct record;
}

/// Shows its own lifetime in the job's trace, on the thread that made it. It may end on another.
/// Without a trace, or a runtime, it does nothing.
class trace_span {
 public:
  /// In bytes.
  static constexpr std::size_t longest_name = 1000;

  /// Copies `name`. Throws `errc::invalid_argument` if that has more than `longest_name` bytes.
  [[nodiscard]] explicit trace_span(std::string_view name);
  trace_span(const trace_span&) = delete;
  trace_span& operator=(const trace_span&) = delete;
  ~trace_span();

 private:
  detail::trace::record* record_ = nullptr;
};

/// Shows a moment in the job's trace, on the calling thread. The name is as a span's.
void trace_mark(std::string_view name);

/// Adds a point to the curve of that name in the job's trace. The name is as a span's. The trace
/// leaves out a value that is not finite.
void trace_value(std::string_view name, double value);

}  // namespace parley
