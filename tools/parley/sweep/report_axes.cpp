#include "sweep/report_axes.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/spelling.hpp"
#include "config/parameter_names.hpp"
#include "config/parameter_text.hpp"
#include "report/text.hpp"

namespace parley::tool::sweeps {
namespace {

constexpr std::size_t size_axis = 2;

void note_value(std::vector<std::string>& values, const std::string& value) {
  if (std::ranges::find(values, value) == values.end()) values.push_back(value);
}

/// Plots write `10us` as `10 µs`, and `64K` as `64 KiB`.
std::string comparable(const std::string& value, bool is_size) {
  std::string text = value;
  std::erase(text, ' ');
  constexpr std::string_view micro = "µ";
  if (const std::size_t at = text.find(micro); at != std::string::npos)
    text.replace(at, micro.size(), "u");
  try {
    return is_size ? std::to_string(bench::parse_size(text)) : detail::lower_case(text);
  } catch (const std::invalid_argument&) {
    return text;
  }
}

}  // namespace

report_axes::report_axes()
    : parameters_(detail::known_components()), axes_{{"", "label", "name"},
                                                     {"", "benchmark", "name"},
                                                     {"", "size", "workload", true},
                                                     {"", "threads", "workload"},
                                                     {"", "ranks", "workload"},
                                                     {"", "sweep", "name"}} {}

std::size_t report_axes::axis_for(const std::string& table, const std::string& key) {
  axis wanted{table, key, table.empty() ? "name" : table == "axes" ? "workload" : "setting"};
  const bool is_parameter = table == "parameters";
  if (const auto alias = is_parameter ? detail::resolve_name(key, parameters_) : std::nullopt;
      alias && !alias->excludes) {
    wanted.name = alias->name;
    const auto* const known = parameters_.find(alias->name);
    wanted.is_size = known != nullptr && detail::describe(known->declared).type == "size";
  }
  const auto found = std::ranges::find_if(axes_, [&](const axis& each) {
    return each.table == table &&
           (is_parameter ? detail::variable_for(each.name) == detail::variable_for(wanted.name)
                         : each.name == wanted.name);
  });
  if (found != axes_.end()) return static_cast<std::size_t>(found - axes_.begin());
  axes_.push_back(std::move(wanted));
  return axes_.size() - 1;
}

json report_axes::add_run(const json& run, const std::string& sweep_name,
                          const named_values& commands) {
  const auto number = [&](const char* key, const json& otherwise) {
    return run.at(key).is_null() ? otherwise : json(std::to_string(run.at(key).get<std::size_t>()));
  };
  const std::string benchmark = run.at("benchmark");
  json values =
      json::array({run.at("label").get<std::string>(), benchmark.empty() ? json() : json(benchmark),
                   number("size", {}), number("threads", "1"), number("ranks", {}), sweep_name});
  for (const auto& [key, words] : commands) values[axis_for("", key)] = words;
  for (const char* table : {"axes", "parameters", "environment"}) {
    for (const auto& [key, value] : run.value(table, named_values{}))
      values[axis_for(table, key)] = value;
  }
  for (std::size_t index = 0; index < values.size(); ++index) {
    if (values[index].is_null()) continue;
    note_value(axes_[index].values, values[index]);
    ++axes_[index].runs;
  }
  ++runs_;
  return values;
}

json report_axes::add_size(const json& run, const json& figure) {
  const auto bytes = figure.at("bytes").get<std::size_t>();
  if (bytes == 0 && run.at("size").is_null()) return {};
  if (!has_size(run.at("benchmark").get<std::string>(), run.value("program", json()).empty()))
    return {};
  note_value(axes_[size_axis].values, std::to_string(bytes));
  return std::to_string(bytes);
}

bool report_axes::varies(const axis& candidate) const {
  return candidate.values.size() > 1 || (!candidate.table.empty() && candidate.runs < runs_);
}

/// With its table in front, if another axis has the same name.
std::string report_axes::name_of(const axis& named) const {
  const bool is_shared = std::ranges::count(axes_, named.name, &axis::name) > 1;
  return is_shared && !named.table.empty() ? named.table + '.' + named.name : named.name;
}

json report_axes::describe() const {
  json all = json::array();
  for (const axis& each : axes_) {
    all.push_back({{"name", name_of(each)},
                   {"kind", each.kind},
                   {"is_size", each.is_size},
                   {"varies", varies(each)}});
  }
  return all;
}

std::size_t report_axes::find(const std::string& option, const std::string& name) const {
  std::optional<std::size_t> alike;
  std::vector<std::string> known;
  for (std::size_t index = 0; index < axes_.size(); ++index) {
    if (!varies(axes_[index])) continue;
    known.push_back(name_of(axes_[index]));
    if (known.back() == name) return index;
    if (detail::variable_for(known.back()) == detail::variable_for(name)) alike = index;
  }
  if (alike) return *alike;
  throw detail::failure({"report.unknown_axis",
                         fmt::format("{}: {} is no axis that varies in these results", option,
                                     detail::quoted_briefly(name)),
                         known.empty() ? "None does." : "These do: " + detail::joined(known)});
}

/// `AXIS=VALUE`, or a value that only one axis has.
json report_axes::baseline_from(const std::string& given) const {
  const auto matches_on = [&](std::size_t index, const std::string& wanted) {
    const axis& searched = axes_[index];
    json found = json::array();
    for (const std::string& each : searched.values) {
      if (each == wanted) return json::array({json::array({index, each})});
      if (comparable(each, searched.is_size) == comparable(wanted, searched.is_size))
        found.push_back(json::array({index, each}));
    }
    return found;
  };
  json found = json::array();
  std::vector<std::size_t> searched;
  for (std::size_t index = 0; index < axes_.size(); ++index) {
    if (!varies(axes_[index])) continue;
    searched.push_back(index);
    for (const json& each : matches_on(index, given)) found.push_back(each);
  }
  if (const std::size_t equals = given.find('='); found.empty() && equals != std::string::npos) {
    searched = {find("--baseline", given.substr(0, equals))};
    found = matches_on(searched.front(), given.substr(equals + 1));
  }
  if (found.size() == 1) return found.front();

  std::string remedy = "Write AXIS=VALUE, with one of these:";
  for (const std::size_t index : searched) {
    std::vector<std::string> values;
    for (const std::string& each : axes_[index].values)
      values.push_back(detail::quoted_briefly(each));
    remedy += fmt::format("\n    {}: {}", name_of(axes_[index]), detail::joined(values));
  }
  throw detail::failure(
      {"report.unknown_baseline",
       fmt::format("--baseline: {} names {} in these results", detail::quoted_briefly(given),
                   found.empty() ? "no value" : "several values"),
       remedy});
}

json report_axes::choice_in(const report_request& request) const {
  const auto refuse_second = [&](std::set<std::size_t>& taken, std::size_t index) {
    if (taken.insert(index).second) return index;
    throw detail::failure({"report.axis_twice",
                           fmt::format("the axis {} is named twice", name_of(axes_[index])),
                           "An axis has one place in a plot, and one value in a baseline."});
  };
  json choice{{"x", nullptr}, {"rows", nullptr}, {"series", json::array()}};
  std::set<std::size_t> placed;
  if (!request.x.empty()) choice["x"] = refuse_second(placed, find("--x", request.x));
  if (!request.heat_map.empty()) {
    if (request.heat_map.size() != 2) {
      throw detail::failure({"report.bad_heat_map", "--heat-map needs two axes",
                             "Separate them by a comma: --heat-map size,threads"});
    }
    choice["x"] = refuse_second(placed, find("--heat-map", request.heat_map[0]));
    choice["rows"] = refuse_second(placed, find("--heat-map", request.heat_map[1]));
  }
  for (const std::string& each : request.series)
    choice["series"].push_back(refuse_second(placed, find("--series", each)));
  choice["baseline"] = json::array();
  std::set<std::size_t> fixed;
  for (const std::string& each : request.baseline)
    refuse_second(fixed, choice["baseline"].emplace_back(baseline_from(each)).at(0));
  return choice;
}

}  // namespace parley::tool::sweeps
