#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "trace/part.hpp"

namespace parley::tool::tracing {

/// Turns a part's times into those of rank 0.
struct clock_map {
  format::clock_sample first{};
  double drift = 0;
  bool is_measured = false;  ///< Otherwise it relies on the hosts' system clocks.

  [[nodiscard]] std::int64_t operator()(std::int64_t time) const {
    return time + first.ahead +
           static_cast<std::int64_t>(drift * static_cast<double>(time - first.time));
  }
};

struct surveyed_part {
  std::string path;
  format::part_header head;
  clock_map aligned = {};
  int program = 1;  ///< A rank's script may run several, one after another.
};

/// What must be known of all parts before the first is written. Only one is in memory at a time.
struct survey {
  /// There must be a part. `has_just_ended` is said of the job. Throws `std::runtime_error`.
  survey(std::vector<surveyed_part> chosen, bool has_just_ended);

  /// Whether both ends of a message were recorded.
  [[nodiscard]] bool is_paired(std::uint64_t message) const;

  std::vector<surveyed_part> parts;  ///< By program, and then by rank.
  std::int64_t origin = INT64_MAX;   ///< The time of the first event.
  std::map<int, std::int64_t>
      ends;  ///< By program: until when what never ended is known to have lasted.

 private:
  void align_clocks();

  std::vector<std::uint64_t> message_ends_;  // sorted
};

/// The same for a send and its arrival; zero for other events.
std::uint64_t message_of(const event& end, const format::part_header& head);

}  // namespace parley::tool::tracing
