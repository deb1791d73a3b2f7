#pragma once

#include <cstdint>
#include <istream>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

// What a summary needs of a merged trace. Times are nanoseconds from its first event.
namespace parley::tool::tracing {

struct period {
  std::int64_t begin = 0;
  std::int64_t end = 0;

  [[nodiscard]] std::int64_t length() const noexcept { return end - begin; }
};

/// An index into `history::names`.
using name_id = std::uint32_t;

struct named_period : period {
  name_id name = 0;
};

struct recorded_wait : named_period {
  int peer = -1;
  int lane = -1;
  bool has_ended = true;
};

struct recorded_thread {
  std::string label;
  period active{INT64_MAX, 0};  ///< From its first event to its last.
  std::vector<recorded_wait> waits;
  std::vector<named_period> code;   ///< Tasks and remote functions.
  std::vector<named_period> spans;  ///< The program's own.
};

/// When a thread did something that another rank may have waited for.
struct moment {
  int rank = -1;
  std::int64_t thread = 0;
  std::int64_t time = 0;
};

struct recorded_arrival {
  std::int64_t time;
  std::uint64_t message;
  int lane;
  std::int64_t thread;
};

struct recorded_collective : named_period {
  std::uint64_t instance = 0;
};

struct recorded_rank {
  std::map<std::int64_t, recorded_thread> threads;  ///< By the system's number.
  std::int64_t main_thread = 0;                     ///< Zero in a trace of release 0.1.
  period program;
  bool has_ended = true;
  std::int64_t last_call = 0;  ///< Of a send or a collective.
  std::vector<recorded_arrival> arrivals;
  std::vector<recorded_collective> collectives;
  std::map<int, std::vector<std::int64_t>> matches;  ///< Of large messages, by their sender.
};

struct recorded_program {
  std::map<int, recorded_rank> ranks;
  std::unordered_map<std::uint64_t, moment> sends;                 ///< By message.
  std::unordered_map<std::uint64_t, std::vector<moment>> entries;  ///< By a collective's instance.
  std::vector<int> unended;                 ///< The ranks that hung, died or were killed.
  std::int64_t complete_until = INT64_MAX;  ///< Then the first rank's buffer was full.
};

struct history {
  std::map<int, recorded_program> programs;
  std::vector<std::string> names;
};

/// Nothing is sorted. `title` is for errors. Throws `std::runtime_error` if it is no trace of
/// Parley's.
history read_history(std::istream& trace, const std::string& title);

}  // namespace parley::tool::tracing
