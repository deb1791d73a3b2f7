// Both results as JSON, in one file because the library is slow to compile.

#include <nlohmann/json.hpp>

#include "report/bench_result.hpp"
#include "report/comparison_result.hpp"

namespace parley::bench {

namespace {

using json = nlohmann::ordered_json;

constexpr int format_version = 1;

json or_null(const std::optional<double>& number) { return number ? json(*number) : json(); }

json with_figures(json object, const summary& figures) {
  const auto figure = [&](double value) { return figures.count > 0 ? json(value) : json(); };
  object["samples"] = figures.count;
  object["median"] = figure(figures.median);
  object["lower_quartile"] = figure(figures.lower_quartile);
  object["upper_quartile"] = figure(figures.upper_quartile);
  object["minimum"] = figure(figures.minimum);
  object["maximum"] = figure(figures.maximum);
  return object;
}

json row_json(const judged_row& row) {
  json programs = json::array();
  for (const judged_entry& each : row.entries) {
    json program = with_figures({{"name", each.name}}, each.figures);
    program["ratio"] = or_null(each.ratio);
    program["verdict"] = each.verdict ? json(name_of(*each.verdict)) : json();
    programs.push_back(program);
  }
  return {{"name", row.name},
          {"unit", row.unit},
          {"target", describe(row.goal, row.unit)},
          {"verdict", name_of(row.verdict)},
          {"programs", programs}};
}

/// Notes can quote paths and other programs' output, which need not be UTF-8.
std::string text_of(const json& document) {
  return document.dump(2, ' ', false, json::error_handler_t::replace) + '\n';
}

}  // namespace

std::string as_json(const bench_result& result) {
  json results = json::array();
  for (const quantity& each : result.quantities) {
    json groups = json::array();
    for (const placed_summary& group : each.groups) {
      groups.push_back(with_figures({{"exchange_ns", or_null(group.exchange_ns)}}, group.figures));
    }
    results.push_back({{"name", each.name},
                       {"unit", each.unit},
                       {"bytes", each.bytes},
                       {"placements", groups},
                       {"dropped", each.dropped}});
  }
  return text_of({{"format_version", format_version},
                  {"benchmark", result.benchmark},
                  {"path", result.path},
                  {"results", results},
                  {"notes", result.notes}});
}

std::string as_json(const comparison_result& result) {
  json tables = json::array();
  for (const judged_table& each : result.tables) {
    json rows = json::array();
    for (const judged_row& row : each.rows) rows.push_back(row_json(row));
    tables.push_back({{"exchange_ns", or_null(each.exchange_ns)}, {"rows", rows}});
  }
  return text_of({{"format_version", format_version},
                  {"machine", result.machine},
                  {"rounds", result.rounds},
                  {"placements", tables},
                  {"notes", result.notes}});
}

}  // namespace parley::bench
