#include "harness/series.hpp"

#include <sstream>
#include <string_view>
#include <utility>

namespace parley::bench {

namespace {
constexpr std::string_view marker = "parley-series";
}

void write_series(std::ostream& out, const series& written) {
  out << marker << ' ' << written.name << ' ' << written.unit << ' ' << written.bytes;
  for (const sample& each : written.samples) {
    out << ' ' << each.value << ' ' << each.before_ns << ' ' << each.after_ns;
  }
  out << '\n' << std::flush;
}

std::vector<series> read_series(const std::string& output) {
  std::vector<series> all;
  std::istringstream lines(output);
  for (std::string line; std::getline(lines, line);) {
    std::istringstream words(line);
    std::string first;
    series read;
    if (!(words >> first >> read.name >> read.unit >> read.bytes) || first != marker) continue;
    for (sample each; words >> each.value >> each.before_ns >> each.after_ns;) {
      read.samples.push_back(each);
    }
    all.push_back(std::move(read));
  }
  return all;
}

std::string without_series(const std::string& output) {
  std::string rest;
  std::istringstream lines(output);
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with(marker)) rest += line + '\n';
  }
  return rest;
}

}  // namespace parley::bench
