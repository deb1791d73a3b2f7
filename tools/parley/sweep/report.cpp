// `parley report`: puts results, the plotting library and the page's script into one file.
#include <fmt/format.h>

#include <cmath>
#include <filesystem>
#include <ostream>

#include "base/outputs.hpp"
#include "commands.hpp"
#include "report/statistics.hpp"
#include "sweep/page.hpp"
#include "sweep/results.hpp"

namespace parley::tool {
namespace sweeps {
namespace {

constexpr detail::output_kind report_output{.name = "a report of Parley's",
                                            .opening = "<!DOCTYPEhtml>",
                                            .mark = "<title>Parleyreport</title>"};

/// Only what the page shows. Reading each field with its type refuses a damaged file here.
void take_in(json& shown, const json& results) {
  const auto text = [](const json& from, const char* key) {
    return from.at(key).get<std::string>();
  };
  shown["sweeps"].push_back(
      {{"title", text(results, "title")},
       {"started", text(results, "started")},
       {"machine", text(results, "machine")},
       {"parley", text(results, "parley")},
       {"libraries", json(results.at("libraries").get<std::map<std::string, json>>())},
       {"planned_runs", results.at("planned_runs").get<int>()},
       {"runs", results.at("runs").size()}});
  for (const json& run : results.at("runs")) {
    named_values settings = run.at("parameters");
    settings.merge(run.at("environment").get<named_values>());
    settings["ranks"] = std::to_string(run.at("ranks").get<int>());
    json& kept = shown["runs"].emplace_back(json{{"sweep", shown["sweeps"].size() - 1},
                                                 {"point", run.at("point").get<int>()},
                                                 {"label", text(run, "label")},
                                                 {"benchmark", text(run, "benchmark")},
                                                 {"size", run.at("size")},
                                                 {"threads", run.at("threads")},
                                                 {"settings", settings},
                                                 {"status", text(run, "status")},
                                                 {"output", text(run, "output")},
                                                 {"figures", json::array()}});
    for (const json& each : run.at("figures")) {
      json& figure = kept["figures"].emplace_back(
          json{{"name", text(each, "name")}, {"unit", text(each, "unit")}});
      for (const char* key : {"bytes", "median", "lower_quartile", "upper_quartile"})
        figure[key] = each.at(key).get<double>();
      figure["exchange_ns"] =
          each.at("exchange_ns").is_null() ? 0 : each.at("exchange_ns").get<double>();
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
void write_as_script(std::ostream& page, const json& shown) {
  for (const char letter : text_of_json(shown)) letter == '<' ? page << "\\u003c" : page << letter;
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
  for (const std::string& each : request.results) try {
      take_in(shown, read_results(each));
    } catch (const json::exception& cause) {
      throw std::runtime_error(fmt::format("{} is damaged: {}", each, cause.what()));
    }
  sort_into_placements(shown);
  detail::write_output(path, report_output, [&](std::ostream& page) {
    page << page_markup << "<script>\n"
         << plotting_library << "\n</script>\n<script>\nconst results = ";
    write_as_script(page, shown);
    page << ";\n" << page_script << "</script>\n";
  });
  if (!detail::is_stream(path)) fmt::print("{}\n", path);
  return 0;
}

}  // namespace parley::tool
