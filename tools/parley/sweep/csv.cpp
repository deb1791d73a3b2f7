#include "sweep/csv.hpp"

#include <iomanip>
#include <ostream>

#include "base/spelling.hpp"
#include "sweep/command_names.hpp"

namespace parley::tool::sweeps {
namespace {

constexpr std::array run_columns{"label",   "benchmark", "ranks", "size",
                                 "threads", "repeat",    "status"};
constexpr std::array figure_columns{"name",    "unit",   "bytes",          "exchange_ns",
                                    "samples", "median", "lower_quartile", "upper_quartile",
                                    "minimum", "maximum"};

/// A spreadsheet would run a text that begins like a formula, even in quotes, and in spite of
/// spaces.
void write_cell(std::ostream& file, const json& value) {
  if (value.is_number()) file << value;
  if (!value.is_string()) return;
  const std::string text = json::parse(text_of_json(value));  // now it is UTF-8
  const bool looks_active =
      detail::trimmed(text).find_first_of("=+-@") == 0 || text.find_first_of("\t\r") == 0;
  file << std::quoted(looks_active ? '\'' + text : text, '"', '"');
}

void write_line(std::ostream& file, const std::vector<json>& cells) {
  for (const json& each : cells) {
    write_cell(file, each);
    file << (&each == &cells.back() ? "\r\n" : ",");
  }
}

json chosen_in(const json& verdict) {
  if (verdict.is_null()) return {};
  std::vector<std::string> chosen;
  for (const json& framework : verdict.at("frameworks")) {
    for (const json& each : framework.at("candidates")) {
      if (each.at("outcome") != "chosen") continue;
      chosen.push_back(framework.at("name").get<std::string>() + '/' +
                       each.at("component").get<std::string>());
    }
  }
  return detail::joined(chosen, " ");
}

std::string versions_in(const json& results) {
  std::vector<std::string> versions{"Parley " + results.at("parley").get<std::string>()};
  for (const auto& [name, version] : results.at("libraries").items()) {
    if (version.is_string()) versions.push_back(name + ' ' + version.get<std::string>());
  }
  return detail::joined(versions);
}

}  // namespace

void write_csv(std::ostream& file, const json& results) {
  std::set<std::pair<std::string, std::string>> settings;
  for (const json& run : results.at("runs")) {
    for (const char* table : {"axes", "parameters", "environment"}) {
      for (const auto& [name, value] : run.value(table, named_values{}))
        settings.emplace(table, name);
    }
  }
  std::vector<json> headings{json("format_version")};
  headings.insert(headings.end(), run_columns.begin(), run_columns.end());
  for (const auto& [table, name] : settings) headings.emplace_back((table + '.').append(name));
  headings.insert(headings.end(), figure_columns.begin(), figure_columns.end());
  for (const char* each : {"verdict", "machine", "libraries", "components", "load_average",
                           "other_cores", "launcher", "program"})
    headings.emplace_back(each);
  write_line(file, headings);

  const std::string versions = versions_in(results);
  for (const json& run : results.at("runs")) {
    const json load = run.value("load", json::object());
    for (const json& figure :
         run.at("figures").empty() ? json::array({json::object()}) : run.at("figures")) {
      std::vector<json> cells;
      cells.push_back(results.at("format_version"));
      for (const char* each : run_columns) cells.push_back(run.at(each));
      for (const auto& [table, name] : settings)
        cells.push_back(run.value(table, json::object()).value(name, json()));
      for (const char* each : figure_columns) cells.push_back(figure.value(each, json()));
      cells.insert(cells.end(),
                   {chosen_in(run.at("verdict")), results.at("machine"), json(versions),
                    json(detail::joined(components_of(run))), load.value("average", json()),
                    load.value("other_cores", json()), json(command_text(run, "launcher")),
                    json(command_text(run, "program"))});
      write_line(file, cells);
    }
  }
}

}  // namespace parley::tool::sweeps
