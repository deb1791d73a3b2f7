#pragma once

#include <span>

#include "trace/history.hpp"

// Finds what ended each wait of a program.
namespace parley::tool::tracing {

/// A part of a wait in which no user code ran.
struct stall : recorded_wait {
  /// The `thread_line` whose act at `released` it waited for, if that came after its beginning.
  int releaser = -1;
  std::int64_t released = 0;
  bool begins_wait = false;
};

/// A thread of the application. It computes whenever it does not stall. Parley's own threads count
/// as their rank's main one, so that a rank whose pool runs a task computes.
struct thread_line {
  int rank = 0;
  std::string label;  ///< Empty for the main thread.
  int main = 0;       ///< The line of its rank's main thread.
  period life;
  std::vector<stall> stalls;        ///< In order. They do not overlap.
  std::vector<named_period> names;  ///< What it was doing, unsorted: spans, tasks and functions.

  /// The stalls that overlap that time.
  [[nodiscard]] std::span<const stall> stalls_in(period when) const;
};

/// Sorts the periods, and joins those that touch.
void unite(std::vector<period>& periods);

/// By rank, each main thread first. A rank that has ended stalls until the last one does. Adds to
/// `names`.
std::vector<thread_line> find_dependencies(recorded_program& program,
                                           std::vector<std::string>& names);

}  // namespace parley::tool::tracing
