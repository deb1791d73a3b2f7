#include "report/comparison_result.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <map>
#include <set>
#include <utility>

#include "report/text.hpp"

namespace parley::bench {

namespace {

outcome met_if(bool holds) { return holds ? outcome::met : outcome::missed; }

outcome check(const target& goal, double ours, double theirs) {
  switch (goal.is) {
    case target::kind::ratio_at_most: return met_if(ours <= goal.bound * theirs);
    case target::kind::ratio_at_least: return met_if(ours >= goal.bound * theirs);
    case target::kind::value_at_most: return met_if(ours <= goal.bound);
    case target::kind::excess_at_most: return met_if(ours <= theirs + goal.bound);
  }
  return outcome::open;
}

std::vector<double> values_in(const placements& found, std::size_t index, const measured_row& row,
                              const entry& wanted) {
  const auto guide = std::find_if(row.entries.begin(), row.entries.end(),
                                  [&](const entry& each) { return each.name == wanted.guide; });
  if (guide == row.entries.end()) return found.select(wanted.samples, index);
  std::vector<double> guides(found.exchange_ns().size());
  for (std::size_t each = 0; each < guides.size(); ++each) {
    guides[each] = summarise(found.select(guide->samples, each)).median;
  }
  return select_by_likeness(values_of(wanted.samples), guides, index);
}

template <class Values>
judged_row judge_row(const measured_row& row, std::size_t fewest, Values values,
                     double exchange_ns = 0) {
  judged_row judged{.name = row.name, .unit = row.unit, .goal = row.goal};
  const summary ours = summarise(values(row.entries.at(0)));
  std::vector<outcome> verdicts;
  if (row.goal.is == target::kind::value_at_most && ours.count >= fewest) {
    verdicts.push_back(check(row.goal, ours.median, 0));
  }
  for (const entry& each : row.entries) {
    judged_entry line{.name = each.name, .figures = summarise(values(each))};
    const bool comparable = std::min(ours.count, line.figures.count) >= fewest;
    if (comparable && &each != &row.entries.front() && line.figures.median > 0) {
      line.ratio = ours.median / line.figures.median;
    }
    if (each.is_rival) {
      const bool is_at_the_floor =
          ours.count >= fewest && ours.median <= row.goal.exchanges * exchange_ns;
      verdicts.push_back(row.goal.bound == 0 ? outcome::no_target
                         : is_at_the_floor   ? outcome::met
                         : comparable        ? check(row.goal, ours.median, line.figures.median)
                                             : outcome::open);
      line.verdict = verdicts.back();
    }
    judged.entries.push_back(std::move(line));
  }
  if (row.goal.bound == 0) verdicts = {outcome::no_target};
  if (!verdicts.empty()) judged.verdict = *std::max_element(verdicts.begin(), verdicts.end());
  return judged;
}

std::string figure_of(const judged_entry& each, const std::string& unit) {
  return each.figures.count > 0 ? rounded(each.figures.median) + ' ' + unit : "";
}

std::string ratio_of(const judged_entry& each) {
  return each.ratio ? fmt::format("{:.2f}", *each.ratio) : "";
}

/// Null if no rival has enough samples.
const judged_entry* best_rival(const judged_row& row) {
  const double sign = row.goal.is == target::kind::ratio_at_least ? -1 : 1;
  const judged_entry* best = nullptr;
  for (const judged_entry& each : row.entries) {
    if (!each.verdict || !each.ratio) continue;
    if (best == nullptr || sign * *each.ratio > sign * *best->ratio) best = &each;
  }
  return best;
}

bool is_of_a_size(const judged_row& row) { return row.name.ends_with('B'); }

/// A row that is repeated for many sizes or patterns has that after its name. Empty for any other.
std::string series_of(const judged_row& row) {
  return is_of_a_size(row) || row.goal.mean > 0 ? row.name.substr(0, row.name.find(' ')) : "";
}

/// Above 1 if the best rival is ahead; zero if there is none.
double lag_of(const judged_row& row) {
  const judged_entry* const best = best_rival(row);
  if (best == nullptr) return 0;
  return row.goal.is == target::kind::ratio_at_least ? 1 / *best->ratio : *best->ratio;
}

/// The line for a series must not say `met` while another of its rows is open.
bool is_worse(const judged_row& row, const judged_row& other) {
  return std::pair(row.verdict, lag_of(row)) > std::pair(other.verdict, lag_of(other));
}

bool has_all_rivals(const judged_row& row) {
  return best_rival(row) != nullptr &&
         std::ranges::count(row.entries, outcome::open, &judged_entry::verdict) == 0;
}

/// One member of a family of rows, in each of some placements.
using member = std::vector<judged_row>;

/// Keeps of each member the placements in which it met all rivals, or else those in which it met
/// any, or else one.
std::vector<member> members_of(const std::string& family, std::span<const judged_table> tables) {
  std::map<std::string, member> by_name;
  for (const judged_table& table : tables) {
    for (const judged_row& row : table.rows) {
      if (series_of(row) == family) by_name[row.name].push_back(row);
    }
  }
  const auto evidence = [](const judged_row& row) {
    return std::pair(has_all_rivals(row), best_rival(row) != nullptr);
  };
  std::vector<member> members;
  for (auto& [name, rows] : by_name) {
    const auto most = evidence(std::ranges::max(rows, {}, evidence));
    std::erase_if(rows, [&](const judged_row& row) { return evidence(row) != most; });
    members.push_back(std::move(rows));
  }
  return members;
}

/// The geometric means of Parley's medians and of the best rivals'. All members weigh the same.
judged_row mean_of(const std::string& family, const std::vector<member>& members) {
  const judged_row& first = members.front().front();
  judged_row mean{family + " mean", first.unit, {first.goal.is, first.goal.mean}};
  double our_logs = 0;
  double their_logs = 0;
  std::size_t count = 0;
  bool is_complete = true;
  for (const member& rows : members) {
    is_complete = is_complete && has_all_rivals(rows.front());
    if (best_rival(rows.front()) == nullptr) continue;
    ++count;
    for (const judged_row& row : rows) {
      our_logs += std::log(row.entries.front().figures.median) / static_cast<double>(rows.size());
      their_logs += std::log(best_rival(row)->figures.median) / static_cast<double>(rows.size());
    }
  }
  const auto figures = [&](double logs) {
    return count > 0 ? summarise({std::exp(logs / static_cast<double>(count))}) : summary{};
  };
  const judged_entry ours{"Parley", figures(our_logs)};
  judged_entry best{fmt::format("the best in each of {}", count), figures(their_logs)};
  if (count > 0) best.ratio = ours.figures.median / best.figures.median;
  if (count == members.size()) {
    // A rival that is missing can only make the mean worse.
    const outcome so_far = check(mean.goal, ours.figures.median, best.figures.median);
    if (is_complete || so_far == outcome::missed) mean.verdict = so_far;
  }
  best.verdict = mean.verdict;
  mean.entries = {ours, best};
  return mean;
}

judged_row worst_of(const std::vector<member>& members) {
  judged_row worst = members.front().front();
  for (const member& rows : members) {
    for (const judged_row& row : rows) {
      if (is_worse(row, worst)) worst = row;
    }
  }
  worst.name.insert(worst.name.find(' '), " worst:");
  worst.goal.mean = 0;
  return worst;
}

/// Gives each family its mean in each placement, and its mean and worst over all of them.
void add_means(std::vector<judged_table>& placed, judged_table& anywhere) {
  if (placed.empty()) return;
  std::set<std::string> families;
  for (const judged_row& row : placed.front().rows) {
    if (row.goal.mean > 0) families.insert(series_of(row));
  }
  for (const std::string& family : families) {
    for (judged_table& each : placed) {
      each.rows.push_back(mean_of(family, members_of(family, {&each, 1})));
    }
    if (placed.size() == 1) continue;
    const std::vector<member> members = members_of(family, placed);
    anywhere.rows.push_back(worst_of(members));
    anywhere.rows.push_back(mean_of(family, members));
  }
}

bool is_worst_of_its_series(const judged_row& row, const judged_table& judged) {
  const judged_row* worst = nullptr;
  for (const judged_row& each : judged.rows) {
    if (series_of(each) == series_of(row) && (worst == nullptr || is_worse(each, *worst)))
      worst = &each;
  }
  return worst == &row;
}

/// The rows that are `wanted`, each against its best rival. Empty if there are none.
std::string overview(const std::string& heading, const std::vector<judged_table>& tables,
                     bool (*wanted)(const judged_row&, const judged_table&)) {
  std::vector<std::vector<std::string>> lines{
      {"row", "bare exchange", "Parley", "best rival", "its median", "ratio", "target", "verdict"}};
  for (const judged_table& judged : tables) {
    for (const judged_row& row : judged.rows) {
      if (!wanted(row, judged)) continue;
      const judged_entry nobody;
      const judged_entry* const best = best_rival(row);
      const judged_entry& rival = best != nullptr ? *best : nobody;
      lines.push_back({row.name, judged.exchange_ns ? rounded(*judged.exchange_ns) + " ns" : "any",
                       figure_of(row.entries.front(), row.unit), rival.name,
                       figure_of(rival, row.unit), ratio_of(rival), describe(row.goal, row.unit),
                       name_of(row.verdict)});
    }
  }
  return lines.size() > 1 ? fmt::format("\n### {}\n\n{}", heading, table(lines)) : "";
}

/// A Mermaid chart of each series' ratios, with its target as a line.
std::string plots(const judged_table& judged) {
  std::string text;
  for (const judged_row& worst : judged.rows) {
    const std::string name = series_of(worst);
    if (!is_of_a_size(worst) || lag_of(worst) == 0 || !is_worst_of_its_series(worst, judged))
      continue;
    std::vector<std::string> sizes;
    std::vector<std::string> ratios;
    for (const judged_row& row : judged.rows) {
      if (series_of(row) != name || best_rival(row) == nullptr) continue;
      std::string size = row.name.substr(name.size());
      std::erase_if(size,
                    [](char letter) { return letter == ' ' || letter == 'i' || letter == 'B'; });
      sizes.push_back('"' + size + '"');
      ratios.push_back(ratio_of(*best_rival(row)));
    }
    text += fmt::format(
        R"(
```mermaid
%%{{init: {{"xyChart": {{"width": 1100, "height": 260}}}}}}%%
xychart-beta
  title "{}, where a bare exchange takes {} ns: {}"
  x-axis "bytes" [{}]
  y-axis "Parley over the best rival" 0 --> {}
  bar [{}]
  line [{}]
```
)",
        name, rounded(judged.exchange_ns.value_or(0)), describe(worst.goal, worst.unit),
        fmt::join(sizes, ", "), worst.goal.is == target::kind::ratio_at_least ? 3 : 2,
        fmt::join(ratios, ", "), fmt::join(std::vector(sizes.size(), worst.goal.bound), ", "));
  }
  return text;
}

std::string as_text(const judged_table& judged) {
  std::vector<std::vector<std::string>> lines{
      {"row", "program", "median", "quartiles", "samples", "ratio", "verdict"}};
  for (const judged_row& row : judged.rows) {
    for (const judged_entry& each : row.entries) {
      const bool ours = &each == &row.entries.front();
      const summary& figures = each.figures;
      lines.push_back({ours ? row.name : "", each.name, figure_of(each, row.unit),
                       figures.count > 1 ? rounded(figures.lower_quartile) + " to " +
                                               rounded(figures.upper_quartile)
                                         : "",
                       std::to_string(figures.count), ratio_of(each),
                       each.verdict ? name_of(*each.verdict) : ""});
    }
  }
  const std::string heading = judged.exchange_ns ? fmt::format("Where a bare exchange takes {} ns",
                                                               rounded(*judged.exchange_ns))
                                                 : "In any placement";
  return fmt::format("### {}\n\n{}", heading, table(lines));
}

}  // namespace

std::vector<judged_table> judge(const std::vector<measured_row>& rows) {
  std::vector<sample> all;
  for (const measured_row& row : rows) {
    for (const entry& each : row.entries) {
      all.insert(all.end(), each.samples.begin(), each.samples.end());
    }
  }
  const placements found(all);
  std::vector<judged_table> tables;
  for (const double exchange_ns : found.exchange_ns()) tables.push_back({exchange_ns});

  judged_table anywhere;
  for (const measured_row& row : rows) {
    if (!row.by_placement || tables.empty()) {
      // Without a placement, a row that needs one shows its figures and stays open.
      const std::size_t fewest = row.by_placement ? SIZE_MAX : 1;
      anywhere.rows.push_back(
          judge_row(row, fewest, [](const entry& each) { return values_of(each.samples); }));
    } else {
      for (std::size_t index = 0; index < tables.size(); ++index) {
        const auto values = [&](const entry& each) { return values_in(found, index, row, each); };
        tables[index].rows.push_back(
            judge_row(row, fewest_placed_samples, values, *tables[index].exchange_ns));
      }
    }
  }
  add_means(tables, anywhere);
  if (!anywhere.rows.empty()) tables.push_back(std::move(anywhere));
  return tables;
}

std::string name_of(outcome verdict) {
  switch (verdict) {
    case outcome::no_target: return "no target";
    case outcome::met: return "met";
    case outcome::missed: return "missed";
    case outcome::open: break;
  }
  return "open";
}

std::string describe(const target& goal, const std::string& unit) {
  if (goal.bound == 0) return "none";
  if (goal.exchanges > 0)
    return fmt::format("{}, or {:g} exchanges", describe({goal.is, goal.bound}, unit),
                       goal.exchanges);
  switch (goal.is) {
    case target::kind::ratio_at_most: return fmt::format("ratio at most {:g}", goal.bound);
    case target::kind::ratio_at_least: return fmt::format("ratio at least {:g}", goal.bound);
    case target::kind::excess_at_most: return fmt::format("at most {:g} {} more", goal.bound, unit);
    case target::kind::value_at_most: break;
  }
  return fmt::format("at most {:g} {}", goal.bound, unit);
}

std::string as_text(const comparison_result& result) {
  std::string text = fmt::format("{}. Rounds: {}.\nA ratio is Parley's median over the other's.\n",
                                 result.machine, result.rounds);
  text += overview("Targets", result.tables, [](const judged_row& row, const judged_table& all) {
    return series_of(row).empty() || is_worst_of_its_series(row, all);
  });
  if (!result.notes.empty()) text += '\n';
  for (const std::string& note : result.notes) text += "- " + note + '\n';
  for (const judged_table& each : result.tables) text += plots(each);
  text += overview("Patterns", result.tables,
                   [](const judged_row& row, const judged_table&) { return row.goal.mean > 0; });
  for (const judged_table& each : result.tables) text += '\n' + as_text(each);
  return text;
}

}  // namespace parley::bench
