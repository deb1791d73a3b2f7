#include "harness/overlap_figures.hpp"

#include <algorithm>
#include <utility>

namespace parley::bench {

namespace {

constexpr int least_signal_to_noise = 10;

seconds median_time(std::vector<seconds> times) {
  std::ranges::sort(times);
  return (times[(times.size() - 1) / 2] + times[times.size() / 2]) / 2;
}

/// The computation is the same work in every sample, so any change in its time is the machine's.
seconds noise_in(const overlap_samples& taken) {
  std::vector<seconds> changes;
  for (std::size_t index = 1; index < taken.times.size(); ++index) {
    changes.push_back(
        std::chrono::abs(taken.times[index].computation - taken.times[index - 1].computation));
  }
  return median_time(changes) + taken.clock_cost;
}

seconds exposed_time(const overlap_times& took) { return took.both - took.computation; }

double percent_hidden(const overlap_times& took) {
  return 100 * (1 - exposed_time(took) / took.communication);
}

double percent_in_background(const overlap_times& took) {
  return 100 * (1 - (took.both - took.overlapped) / took.communication);
}

double percent_slower(const overlap_times& took) {
  return 100 * (took.overlapped / took.computation - 1);
}

}  // namespace

overlap_result overlap_figures(const overlap_samples& taken, std::size_t bytes) {
  overlap_result result;
  const auto add = [&](const char* name, const char* unit, auto figure) {
    series made{name, unit, bytes, {}};
    for (const overlap_times& each : taken.times) made.samples.push_back({.value = figure(each)});
    result.figures.push_back(std::move(made));
  };
  const auto add_time = [&](const char* name, seconds overlap_times::*time) {
    add(name, "us", [time](const overlap_times& took) { return in_us(took.*time); });
  };

  const seconds noise = noise_in(taken);
  const auto is_measurable = [&](seconds overlap_times::*time) {
    std::vector<seconds> all;
    for (const overlap_times& each : taken.times) all.push_back(each.*time);
    return median_time(all) > least_signal_to_noise * noise &&
           std::ranges::min(all) > seconds::zero();
  };
  const auto note_too_short = [&](const std::string& what, const std::string& missing) {
    result.notes.push_back("At " + std::to_string(bytes) + " bytes the " + what +
                           " takes less than " + std::to_string(least_signal_to_noise) +
                           " times the noise, which is too short to tell " + missing + '.');
  };

  if (is_measurable(&overlap_times::communication)) {
    add("hidden", "%", percent_hidden);
    add("background", "%", percent_in_background);
  } else {
    note_too_short("communication", "how much of it is hidden");
  }
  if (is_measurable(&overlap_times::computation)) {
    add("compute-slowdown", "%", percent_slower);
  } else {
    note_too_short("computation", "its slowdown");
  }
  add("exposed", "us", [](const overlap_times& took) { return in_us(exposed_time(took)); });
  add_time("communication", &overlap_times::communication);
  add_time("computation", &overlap_times::computation);
  add_time("both", &overlap_times::both);
  result.figures.push_back({"noise", "us", bytes, {{.value = in_us(noise)}}});
  return result;
}

}  // namespace parley::bench
