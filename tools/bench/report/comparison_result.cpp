#include "report/comparison_result.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <utility>

#include "report/text.hpp"

namespace parley::bench {

namespace {

/// For a median within a placement. Rows whose samples are long make do with one.
constexpr std::size_t fewest_placed_samples = 3;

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
      verdicts.push_back(is_at_the_floor ? outcome::met
                         : comparable    ? check(row.goal, ours.median, line.figures.median)
                                         : outcome::open);
      line.verdict = verdicts.back();
    }
    judged.entries.push_back(std::move(line));
  }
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

/// A row that is repeated for many sizes has the size after its name. Empty for any other.
std::string series_of(const judged_row& row) {
  return row.name.ends_with('B') ? row.name.substr(0, row.name.find(' ')) : "";
}

/// Above 1 if the best rival is ahead; zero if there is none.
double lag_of(const judged_row& row) {
  const judged_entry* const best = best_rival(row);
  if (best == nullptr) return 0;
  return row.goal.is == target::kind::ratio_at_least ? 1 / *best->ratio : *best->ratio;
}

bool is_worst_of_its_series(const judged_row& row, const judged_table& judged) {
  const judged_row* worst = nullptr;
  for (const judged_row& each : judged.rows) {
    if (series_of(each) == series_of(row) && (worst == nullptr || lag_of(each) > lag_of(*worst)))
      worst = &each;
  }
  return worst == &row;
}

std::string overview(const std::vector<judged_table>& tables) {
  std::vector<std::vector<std::string>> lines{
      {"row", "bare exchange", "Parley", "best rival", "its median", "ratio", "target", "verdict"}};
  for (const judged_table& judged : tables) {
    for (const judged_row& row : judged.rows) {
      if (!series_of(row).empty() && !is_worst_of_its_series(row, judged)) continue;
      const judged_entry nobody;
      const judged_entry* const best = best_rival(row);
      const judged_entry& rival = best != nullptr ? *best : nobody;
      lines.push_back({row.name, judged.exchange_ns ? rounded(*judged.exchange_ns) + " ns" : "any",
                       figure_of(row.entries.front(), row.unit), rival.name,
                       figure_of(rival, row.unit), ratio_of(rival), describe(row.goal, row.unit),
                       name_of(row.verdict)});
    }
  }
  return "### Targets\n\n" + table(lines);
}

/// A Mermaid chart of each series' ratios, with its target as a line.
std::string plots(const judged_table& judged) {
  std::string text;
  for (const judged_row& worst : judged.rows) {
    const std::string name = series_of(worst);
    if (name.empty() || lag_of(worst) == 0 || !is_worst_of_its_series(worst, judged)) continue;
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
  if (!anywhere.rows.empty()) tables.push_back(std::move(anywhere));
  return tables;
}

std::string name_of(outcome verdict) {
  switch (verdict) {
    case outcome::met: return "met";
    case outcome::missed: return "missed";
    case outcome::open: break;
  }
  return "open";
}

std::string describe(const target& goal, const std::string& unit) {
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
  text += '\n' + overview(result.tables);
  if (!result.notes.empty()) text += '\n';
  for (const std::string& note : result.notes) text += "- " + note + '\n';
  for (const judged_table& each : result.tables) text += plots(each);
  for (const judged_table& each : result.tables) text += '\n' + as_text(each);
  return text;
}

}  // namespace parley::bench
