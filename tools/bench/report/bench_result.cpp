#include "report/bench_result.hpp"

#include <fmt/format.h>

#include <utility>

#include "report/text.hpp"

namespace parley::bench {

bench_result evaluate(const std::string& benchmark, const std::vector<series>& measured,
                      std::vector<std::string> notes) {
  bench_result result{.benchmark = benchmark, .notes = std::move(notes)};
  for (const auto& [name, unit, bytes, samples] : measured) {
    quantity grouped{.name = name, .unit = unit, .bytes = bytes, .dropped = samples.size()};
    const placements found(samples);
    for (std::size_t index = 0; index < found.exchange_ns().size(); ++index) {
      grouped.groups.push_back(
          {found.exchange_ns()[index], summarise(found.select(samples, index))});
    }
    if (grouped.groups.empty()) {
      grouped.groups.push_back({.figures = summarise(values_of(samples))});
      if (!samples.empty() && samples.front().before_ns > 0) {
        result.notes.push_back(fmt::format(
            "Samples of {} are not grouped by placement, because too few were steady.", name));
      }
    }
    for (const placed_summary& group : grouped.groups) grouped.dropped -= group.figures.count;
    result.quantities.push_back(std::move(grouped));
  }
  return result;
}

std::string as_text(const bench_result& result) {
  std::vector<std::vector<std::string>> lines{
      {"measured", "size", "bare exchange", "median", "quartiles", "range", "samples"}};
  std::string remarks;
  for (const quantity& each : result.quantities) {
    for (const auto& [exchange_ns, figures] : each.groups) {
      lines.push_back({each.name, size_text(each.bytes),
                       exchange_ns ? rounded(*exchange_ns) + " ns" : "any",
                       rounded(figures.median) + ' ' + each.unit,
                       rounded(figures.lower_quartile) + " to " + rounded(figures.upper_quartile),
                       rounded(figures.minimum) + " to " + rounded(figures.maximum),
                       std::to_string(figures.count)});
    }
    if (each.dropped > 0) {
      remarks +=
          fmt::format("Samples of {} at {} dropped, as their placement was unsteady or rare: {}.\n",
                      each.name, size_text(each.bytes), each.dropped);
    }
  }
  for (const std::string& note : result.notes) remarks += note + '\n';
  const std::string heading = result.path.empty() ? "" : "Path: " + result.path + ".\n\n";
  return heading + table(lines) + (remarks.empty() ? "" : '\n' + remarks);
}

}  // namespace parley::bench
