// `parley report`: puts results and the scripts that plot them into one page.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <ostream>

#include "base/outputs.hpp"
#include "commands.hpp"
#include "report/statistics.hpp"
#include "sweep/command_names.hpp"
#include "sweep/page.hpp"
#include "sweep/report_axes.hpp"
#include "sweep/software.hpp"
#include "sweep/svg_files.hpp"
#include "sweep/units.hpp"

namespace parley::tool {
namespace sweeps {
namespace {

constexpr detail::output_kind report_output{.name = "a report of Parley's",
                                            .opening = "<!DOCTYPEhtml>",
                                            .mark = "<title>Parleyreport</title>"};

/// Its title, with a number if an earlier sweep has the same.
std::string name_of_sweep(const json& earlier, const std::string& title) {
  const bool is_taken =
      std::ranges::any_of(earlier, [&](const json& each) { return each.at("title") == title; });
  return is_taken ? fmt::format("{} ({})", title, earlier.size() + 1) : title;
}

/// Only what the page shows. Reading each field with its type refuses a damaged file here.
void take_in(json& shown, report_axes& axes, const json& results) {
  const auto text = [](const json& from, const char* key) {
    return from.at(key).get<std::string>();
  };
  // In the order of the sweep's file, which values then keep in plots.
  std::multimap<int, const json*> runs;
  std::set<std::string> components;
  for (const json& run : results.at("runs")) {
    runs.emplace(run.at("point").get<int>(), &run);
    for (const std::string& each : components_of(run)) components.insert(each);
  }
  const std::string name = name_of_sweep(shown["sweeps"], text(results, "title"));
  shown["sweeps"].push_back(
      {{"title", text(results, "title")},
       {"name", name},
       {"started", text(results, "started")},
       {"machine", text(results, "machine")},
       {"parley", text(results, "parley")},
       {"libraries", json(results.at("libraries").get<std::map<std::string, json>>())},
       {"components", components},
       {"planned_runs", results.at("planned_runs").get<int>()},
       {"runs", runs.size()}});
  const command_names commands(results.at("runs"));
  for (const auto& [number, stored] : runs) {
    const json& run = *stored;
    const json others = run.value("load", json::object()).value("other_cores", json());
    json& kept = shown["runs"].emplace_back(
        json{{"sweep", shown["sweeps"].size() - 1},
             {"values", axes.add_run(run, name, commands.of(run))},
             {"other_cores", others.is_null() ? others : json(others.get<double>())},
             {"status", text(run, "status")},
             {"output", text(run, "output")},
             {"figures", json::array()}});
    for (const json& each : run.at("figures")) {
      json& figure = kept["figures"].emplace_back(json{{"name", text(each, "name")},
                                                       {"unit", text(each, "unit")},
                                                       {"size", axes.add_size(run, each)}});
      for (const char* key : {"median", "lower_quartile", "upper_quartile"})
        figure[key] = each.at(key).get<double>();
      figure["exchange_ns"] =
          each.at("exchange_ns").is_null() ? 0 : each.at("exchange_ns").get<double>();
    }
  }
}

/// What the plots cannot show by themselves.
void warn_of_flaws(const std::string& path, const json& results) {
  const json& runs = results.at("runs");
  std::map<int, bool> has_result;
  std::size_t failures = 0;
  for (const json& run : runs) {
    const bool is_ok = run.at("status") == "ok";
    has_result[run.at("point").get<int>()] |= is_ok;
    if (!is_ok) ++failures;
  }
  if (failures > 0) {
    fmt::print(
        stderr,
        "parley: warning: {}: {} of {} runs have no result, which leaves out {} of {} points\n",
        path, failures, runs.size(),
        std::ranges::count_if(has_result, [](const auto& each) { return !each.second; }),
        has_result.size());
  }
  if (const std::size_t planned = results.at("planned_runs"); runs.size() < planned)
    fmt::print(stderr, "parley: warning: {}: only {} of {} runs are done\n", path, runs.size(),
               planned);
  for (const std::string& each : files_changed_during(runs))
    fmt::print(stderr, "parley: warning: {}: {} changed during the sweep\n", path,
               text_of_json(each));
}

/// Gives the figures of one name the first of their units, so that they share a plot.
void unify_units(json& shown) {
  std::map<std::string, std::vector<std::string>> units_by_name;
  for (json& run : shown["runs"]) {
    for (json& figure : run["figures"]) {
      const std::string own = figure["unit"];
      std::vector<std::string>& units = units_by_name[figure["name"]];
      const auto fits = [&](const std::string& unit) { return conversion(own, unit).has_value(); };
      if (std::ranges::none_of(units, fits)) units.push_back(own);
      const std::string& common = *std::ranges::find_if(units, fits);
      figure["unit"] = common;
      for (const char* key : {"median", "lower_quartile", "upper_quartile"})
        figure[key] = figure[key].get<double>() * conversion(own, common).value_or(1);
    }
  }
}

/// Each run has found its own placements. This finds those of all, and gives each figure the
/// nearest.
void sort_into_placements(json& shown) {
  std::vector<json*> placed;
  std::vector<bench::sample> exchanges;
  for (json& run : shown["runs"]) {
    for (json& figure : run["figures"]) {
      const double exchange = figure["exchange_ns"];
      figure["placement"] = nullptr;
      if (exchange <= 0) continue;
      placed.push_back(&figure);
      exchanges.push_back({0, exchange, exchange});
    }
  }
  const std::vector<double> centres = bench::placements(exchanges).exchange_ns();
  shown["placements"] = centres;
  if (centres.empty()) return;
  for (json* figure : placed) {
    const double exchange = figure->at("exchange_ns");
    const auto distance = [exchange](double centre) {
      return std::abs(std::log(centre / exchange));
    };
    (*figure)["placement"] = std::ranges::min_element(centres, {}, distance) - centres.begin();
  }
}

/// Inside a script element only `<` can end the text, and in JSON it stands only in strings.
std::string definition_of(const json& shown) {
  std::string script = "'use strict';\nconst results = ";
  for (const char letter : text_of_json(shown))
    script += letter == '<' ? std::string_view("\\u003c") : std::string_view(&letter, 1);
  return script + ";\n";
}

}  // namespace
}  // namespace sweeps

int report(const report_request& request) {
  using namespace sweeps;
  // With all its keys: one more would move the values that are being pointed at.
  json shown{{"sweeps", json::array()}, {"runs", json::array()}, {"placements", json::array()}};
  const std::string path =
      request.page.empty()
          ? std::filesystem::path(request.results.front()).replace_extension(".html").string()
          : request.page;
  report_axes axes;
  for (const std::string& each : request.results) try {
      const json results = read_results(each);
      take_in(shown, axes, results);
      warn_of_flaws(each, results);
    } catch (const json::exception& cause) {
      throw std::runtime_error(fmt::format("{} is damaged: {}", each, cause.what()));
    }
  unify_units(shown);
  sort_into_placements(shown);
  shown["axes"] = axes.describe();
  shown["choice"] = axes.choice_in(request);
  const std::string definition = definition_of(shown);
  detail::check_output(path, report_output);
  const std::vector<std::string> files = request.svg_folder.empty()
                                             ? std::vector<std::string>{}
                                             : write_svg_files(request.svg_folder, definition);
  detail::write_output(path, report_output, [&](std::ostream& page) {
    page << page_markup << "<script>\n"
         << definition << plots_script << page_script << "</script>\n";
  });
  if (detail::is_stream(path)) return 0;
  fmt::print("{}\n", path);
  for (const std::string& each : files) fmt::print("{}\n", each);
  return 0;
}

}  // namespace parley::tool
