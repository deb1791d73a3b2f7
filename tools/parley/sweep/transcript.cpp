#include "sweep/transcript.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <sstream>

#include "base/spelling.hpp"
#include "sweep/units.hpp"

namespace parley::tool::sweeps {
namespace {

constexpr std::string_view result_mark = "parley-result";
constexpr std::string_view series_mark = "parley-series ";
constexpr std::string_view diagnostic_mark = R"({"severity":)";

bool has_digit(std::string_view text) {
  return text.find_first_of("0123456789") != std::string_view::npos;
}

/// The line from `mark` on, or nothing unless it begins there or after a launcher's tag of the
/// rank, such as `[0] `, `0: ` or `[1,0]<stdout>:`.
std::string_view from_mark(std::string_view line, std::string_view mark) {
  const std::size_t start = line.find(mark);
  if (start == std::string_view::npos) return {};
  const std::string_view before = detail::trimmed(line.substr(0, start));
  const bool is_tag =
      has_digit(before) && std::string_view("]:>|").find(before.back()) != std::string_view::npos;
  return before.empty() || is_tag ? detail::trimmed(line.substr(start)) : std::string_view{};
}

/// `VALUE UNIT NAME`. What looks like a unit may be the rest of a number, as in `1,5`, `1.5D+03`
/// and `1 500`.
std::optional<bench::series> result_in(std::string_view text) {
  std::istringstream words{std::string(text)};
  bench::series read{.samples = {{}}};
  words >> read.samples[0].value;
  const int next = words.peek();
  if (!(words >> read.unit >> std::ws) || !std::getline(words, read.name)) return std::nullopt;
  const bool continues_number =
      std::isspace(next) != 0
          ? read.unit.size() > 2 && read.unit.find_first_not_of("0123456789.,") == std::string::npos
          : has_digit(read.unit) || next == ',' || next == '.';
  if (continues_number) return std::nullopt;
  return read;
}

/// A figure keeps the unit of its first sample.
void add_sample(std::vector<bench::series>& measured, bench::series read) {
  for (bench::series& each : measured) {
    const auto factor = each.name == read.name ? conversion(read.unit, each.unit) : std::nullopt;
    if (!factor) continue;
    each.samples.push_back({.value = read.samples[0].value * *factor});
    return;
  }
  measured.push_back(std::move(read));
}

bool take_result(transcript& said, std::string_view line) {
  if (line.empty()) return false;
  line.remove_prefix(result_mark.size());
  if (!line.starts_with(' ') && !line.starts_with('\t')) return false;
  std::optional<bench::series> read = result_in(line);
  if (!read) {
    said.has_bad_result = true;
    said.rest += "this line is not `parley-result VALUE UNIT NAME`: ";
    return false;
  }
  add_sample(said.measured, std::move(*read));
  return true;
}

bool take_diagnostic(transcript& said, std::string_view line) try {
  if (line.empty()) return false;
  const json told = json::parse(line);
  if (told.at("severity") == "explanation") {
    said.verdict = {{"hosts", told.at("hosts")},
                    {"paths", told.at("paths")},
                    {"frameworks", told.at("frameworks")}};
  } else {
    said.rest += fmt::format("parley: {}: {}\n", told.at("severity").get<std::string>(),
                             told.at("summary").get<std::string>());
  }
  return true;
} catch (const json::exception&) {
  return false;
}

bool has_result_within(std::string_view line) {
  const std::size_t start = line.find(result_mark);
  return start != std::string_view::npos && result_in(line.substr(start + result_mark.size()));
}

}  // namespace

transcript read_transcript(const std::string& output) {
  transcript said;
  std::string series_lines;
  bool has_stray_result = false;
  std::istringstream lines(output);
  for (std::string line; std::getline(lines, line);) {
    if (const std::string_view series = from_mark(line, series_mark); !series.empty()) {
      series_lines.append(series).append(1, '\n');
    } else if (!take_result(said, from_mark(line, result_mark)) &&
               !take_diagnostic(said, from_mark(line, diagnostic_mark))) {
      has_stray_result = has_stray_result || has_result_within(line);
      said.rest += line + '\n';
    }
  }
  std::vector<bench::series> whole = bench::read_series(series_lines);
  for (bench::series& each : whole) each.name = each.name.substr(0, each.name.find('@'));
  said.measured.insert(said.measured.begin(), whole.begin(), whole.end());
  // The wall time must not stand in for a figure that the program meant to report.
  if (has_stray_result && said.measured.empty()) {
    said.has_bad_result = true;
    said.rest += "`parley-result` must begin its line\n";
  }
  return said;
}

}  // namespace parley::tool::sweeps
