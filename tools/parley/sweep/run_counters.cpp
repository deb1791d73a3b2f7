#include "sweep/run_counters.hpp"

#include <algorithm>

#include "base/files.hpp"
#include "runtime/explanation/counters_folder.hpp"

namespace parley::tool::sweeps {
namespace {

/// A rank's file grows with the number of its peers, so all files grow with its square.
constexpr std::size_t kept_counter_bytes = 16 << 10;

/// Adds the numbers under `part` by their dotted names. The entries of a list share a name, except
/// for the buckets of a histogram.
void add_to_total(json& total, const json& part, const std::string& prefix) {
  for (const auto& [key, value] : part.items()) {
    const bool counts_nothing = key == "format_version" || key == "rank" || key == "ranks" ||
                                key == "path" || key == "limit_ns";
    if (counts_nothing) continue;
    const std::string name = prefix + key;
    if (value.is_object()) {
      add_to_total(total, value, name + '.');
    } else if (value.is_array()) {
      for (const json& each : value) {
        if (!each.is_object()) continue;
        const std::string bucket = each.contains("limit_ns") ? each["limit_ns"].dump() + '.' : "";
        add_to_total(total, each, (name + '.').append(bucket));
      }
    } else if (value.is_number()) {
      json& sum = total.emplace(name, 0U).first.value();
      if (key.starts_with("most_") || key.starts_with("longest_")) {
        sum = std::max(sum, value);
      } else if (sum.is_number_unsigned() && value.is_number_unsigned()) {
        sum = sum.get<std::uint64_t>() + value.get<std::uint64_t>();
      } else {
        sum = sum.get<double>() + value.get<double>();
      }
    }
  }
}

}  // namespace

json counters_in(const std::filesystem::path& folder) {
  std::map<int, std::filesystem::path> by_rank;
  std::error_code absent;
  for (const std::filesystem::path& file : std::filesystem::directory_iterator(folder, absent)) {
    if (const auto rank = detail::rank_counted_in(file)) by_rank[*rank] = file;
  }
  json total = json::object();
  json files = json::array();
  std::size_t ranks = 0;
  std::size_t bytes = 0;
  for (const auto& [rank, file] : by_rank) {
    const std::string text = detail::read_file(file);
    json counted = json::parse(text, nullptr, false);
    if (!counted.is_object()) continue;
    ++ranks;
    add_to_total(total, counted, "");
    bytes += text.size();
    if (bytes <= kept_counter_bytes) files.push_back(std::move(counted));
  }
  if (ranks == 0) return {};
  return {{"ranks", ranks}, {"total", std::move(total)}, {"files", std::move(files)}};
}

}  // namespace parley::tool::sweeps
