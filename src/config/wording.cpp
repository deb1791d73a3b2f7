#include "config/wording.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <iterator>

#include "base/limits.hpp"

namespace parley::detail {
namespace {

std::string as_sentence(std::string text) {
  // A first word such as `mlx5_0` or `transport.tcp.interfaces` is a name, and keeps its case.
  const std::size_t word_end = text.find_first_not_of("abcdefghijklmnopqrstuvwxyz");
  if (word_end == std::string::npos || text[word_end] == ' ') {
    text.front() = static_cast<char>(std::toupper(static_cast<unsigned char>(text.front())));
  }
  if (text.back() != '.' && text.back() != '?') text += '.';
  return text;
}

}  // namespace

void add_ranks(rank_set& set, const rank_set& more) {
  if (set.empty() || more.empty() || set.back() < more.front()) {
    set.insert(set.end(), more.begin(), more.end());
    return;
  }
  rank_set both;
  std::set_union(set.begin(), set.end(), more.begin(), more.end(), std::back_inserter(both));
  set = std::move(both);
}

bool includes(const rank_set& set, int rank) {
  return std::binary_search(set.begin(), set.end(), rank);
}

std::string rank_ranges(const rank_set& ranks) {
  std::vector<std::string> ranges;
  for (std::size_t first = 0; first < ranks.size();) {
    std::size_t last = first;
    while (last + 1 < ranks.size() && ranks[last + 1] == ranks[last] + 1) ++last;
    ranges.push_back(first == last ? std::to_string(ranks[first])
                                   : fmt::format("{}-{}", ranks[first], ranks[last]));
    first = last + 1;
  }
  return joined(ranges, ",");
}

std::string name_ranks(const rank_set& ranks) {
  return (ranks.size() == 1 ? "rank " : "ranks ") + rank_ranges(ranks);
}

diagnostic describe(severity level, rank_set ranks, std::string origin, finding found) {
  if (level != severity::note) found = with_limit(std::move(found));
  std::string summary = origin.empty() ? std::move(found.reason) : origin + ": " + found.reason;
  return {.severity = level,
          .ranks = std::move(ranks),
          .origin = std::move(origin),
          .code = std::move(found.code),
          .summary = std::move(summary),
          .remedy = std::move(found.remedy)};
}

diagnostic merge(const std::vector<diagnostic>& all) {
  std::vector<diagnostic> distinct;
  for (const diagnostic& each : all) {
    const auto alike = std::find_if(distinct.begin(), distinct.end(), [&](const diagnostic& known) {
      return known.summary == each.summary && known.details == each.details;
    });
    if (alike == distinct.end()) {
      distinct.push_back(each);
    } else {
      add_ranks(alike->ranks, each.ranks);
    }
  }
  diagnostic merged = distinct.at(0);
  for (auto other = distinct.begin() + 1; other != distinct.end(); ++other) {
    merged.details.push_back(
        fmt::format("also {}: {} [{}]", name_ranks(other->ranks), other->summary, other->code));
    if (merged.remedy.empty()) merged.remedy = other->remedy;
  }
  return merged;
}

std::string body_text(const diagnostic& said) {
  std::string text = said.ranks.empty() ? "" : name_ranks(said.ranks) + ": ";
  text += said.summary;
  if (!said.code.empty()) text += " [" + said.code + ']';
  for (const std::string& line : said.details) text += "\n  " + line;
  if (!said.remedy.empty() && said.severity != severity::note) {
    text += "\n  " + as_sentence(said.remedy);
  }
  return text;
}

std::string to_text(const diagnostic& said) {
  if (said.severity == severity::note) return fmt::format("parley: {}\n", body_text(said));
  return fmt::format("parley: {}: {}\n", name_of(said.severity), body_text(said));
}

std::string_view name_of(severity level) {
  switch (level) {
    case severity::error: return "error";
    case severity::warning: return "warning";
    case severity::note: return "note";
    case severity::explanation: return "explanation";
  }
  return "unknown";
}

finding caught_finding(std::string code) {
  try {
    throw;
  } catch (const failure& failed) {
    return with_limit(failed.cause);
  } catch (const std::exception& caught) {
    return finding_of(caught, std::move(code));
  } catch (...) {
    return {.code = std::move(code), .reason = "it threw an exception of an unknown type"};
  }
}

}  // namespace parley::detail
