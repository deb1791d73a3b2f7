#pragma once

#include "trace/dependencies.hpp"

// Where one program's time went. Times are nanoseconds.
namespace parley::tool::tracing {

struct cause_summary {
  std::string operation;
  int peer = -1;
  std::uint64_t waits = 0;
  std::int64_t time = 0;
  std::int64_t late = 0;  ///< That part in which the one that it waited for was computing.
};

struct thread_summary {
  int rank = 0;
  std::string label;  ///< Empty for the main thread.
  std::int64_t computing = 0;
  std::int64_t waiting = 0;
  std::int64_t late = 0;
  std::int64_t waited_for = 0;   ///< How long it computed while at least one other waited for it.
  std::int64_t others_lost = 0;  ///< The same, summed over those that waited.
  std::int64_t on_the_path = 0;  ///< How long it computed on the critical path.
  std::vector<cause_summary> causes;  ///< The longest first.
};

/// A stretch of the critical path on one thread.
struct path_step : period {
  std::size_t thread = 0;
  std::string operation;  ///< Empty while the thread computes.
  std::string inside;     ///< The span, task or function that took most of it, if any.
};

struct program_summary {
  period life;
  bool is_cut = false;  ///< It ends where the first rank's buffer was full.
  std::vector<int> unended;
  std::vector<thread_summary> threads;
  std::map<std::string, std::int64_t> path_waiting;  ///< By operation.
  std::size_t path_length = 0;                       ///< In steps.
  std::vector<path_step> longest_steps;              ///< In the order of time.
};

program_summary summarize(recorded_program& program, std::vector<std::string>& names,
                          std::size_t most_steps);

}  // namespace parley::tool::tracing
