#include "trace/survey.hpp"

#include <algorithm>
#include <chrono>
#include <map>
#include <tuple>

#include "base/hash.hpp"

namespace parley::tool::tracing {

std::uint64_t message_of(const event& end, const format::part_header& head) {
  using enum format::kind;
  if (end.what < send || end.what > active_arrival) return 0;
  const bool is_outgoing = end.what == send || end.what == active_send;
  const auto [from, to] =
      is_outgoing ? std::pair{head.rank, end.peer} : std::pair{end.peer, head.rank};
  const std::array<std::uint64_t, 4> facts{
      static_cast<std::uint64_t>(from), static_cast<std::uint64_t>(to),
      static_cast<std::uint64_t>(end.value), end.what >= active_send ? 1U : 0U};
  return detail::siphash({head.job, head.lane_ids[end.lane]}, facts) | 1U;
}

survey::survey(std::vector<surveyed_part> chosen, bool has_just_ended) : parts(std::move(chosen)) {
  std::map<std::string, std::int64_t> first_times;
  std::map<std::string, std::int64_t> last_times;
  for (const surveyed_part& source : parts) {
    const part read(source.path);
    read.for_each([&, &first = first_times.emplace(source.path, INT64_MAX).first->second,
                   &last = last_times[source.path]](const event& each) {
      first = std::min(first, each.time);
      last = std::max(last, each.time);
      if (const std::uint64_t message = message_of(each, read.head()))
        message_ends_.push_back(message);
    });
  }
  std::ranges::sort(message_ends_);
  std::ranges::sort(parts, {}, [&](const surveyed_part& each) {
    return std::tuple{each.program, static_cast<unsigned>(each.head.rank), first_times[each.path]};
  });
  align_clocks();
  for (const surveyed_part& each : parts) {
    if (first_times[each.path] == INT64_MAX) continue;
    origin = std::min(origin, each.aligned(first_times[each.path]));
    ends[each.program] = std::max(ends[each.program], each.aligned(last_times[each.path]));
  }
  if (!has_just_ended) return;
  const surveyed_part& last = parts.back();
  const std::chrono::nanoseconds now = std::chrono::system_clock::now().time_since_epoch();
  ends[last.program] =
      std::max(ends[last.program], last.aligned(now.count() - last.head.calendar_ahead));
}

// Parts that read one clock get one map, or the error of a measurement would come between them.
void survey::align_clocks() {
  const format::part_header& reference = parts.front().head;
  std::map<std::string_view, clock_map> by_clock;
  for (const surveyed_part& each : parts) {
    const format::part_header& head = each.head;
    const auto [start, end] = std::pair{head.at_start, head.at_end};
    if (start.time == 0) continue;
    // Over a short job, the error of the two measurements would pass for a drift.
    const bool has_drifted = end.time > start.time && std::abs(end.ahead - start.ahead) >
                                                          (start.round_trips + end.round_trips) / 2;
    const double drift = has_drifted ? static_cast<double>(end.ahead - start.ahead) /
                                           static_cast<double>(end.time - start.time)
                                     : 0;
    by_clock.try_emplace(text_in(head.clock), clock_map{start, drift, true});
  }
  by_clock.try_emplace(text_in(reference.clock), clock_map{.is_measured = true});
  for (surveyed_part& each : parts) {
    const clock_map by_calendar{
        .first = {.ahead = each.head.calendar_ahead - reference.calendar_ahead}};
    each.aligned = by_clock.try_emplace(text_in(each.head.clock), by_calendar).first->second;
  }
}

bool survey::is_paired(std::uint64_t message) const {
  const auto [first, last] = std::equal_range(message_ends_.begin(), message_ends_.end(), message);
  return last - first == 2;
}

}  // namespace parley::tool::tracing
