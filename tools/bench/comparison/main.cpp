// The program behind `tools/bench/compare`: reads the command line, measures, and prints.

#include <fmt/format.h>
#include <getopt.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <stdexcept>

#include "base/spelling.hpp"
#include "comparison/rounds.hpp"
#include "harness/machine.hpp"
#include "report/text.hpp"

namespace parley::bench {
namespace {

constexpr const char* usage = R"(Usage: tools/bench/compare [--build FOLDER] [OPTION]... [ROW]...

Runs the same workloads on Parley and its peers, and says which targets are met, in Markdown.
Without a ROW it measures all but `sizes`, `patterns` and `application`.
`ucx` stands for all rows that begin with `ucx-`, and so on.

  --build FOLDER    the build to measure, as the first option (default: build)
  --peer PREFIX     add the Open MPI, MPICH and UCX that are installed under PREFIX
  --against TEXT    run only peers whose name has TEXT in it, such as UCP or 5.0; may be repeated
  --pattern NAME    run only this pattern, or all that begin with `NAME-`; may be repeated
  --set NAME=VALUE  set a parameter of Parley
  --rounds N        how often each program takes its turn (default: 8)
  --seconds S       how long a program samples one workload in one turn (default: 0.1)
  --patience F      open rows get more rounds for up to F times as long again (default: 1)
  --json            print JSON
  --list            list the rows and who runs in them, without measuring
)";

struct request {
  std::vector<std::string> rows;
  std::vector<std::string> prefixes;
  std::vector<std::string> against;
  std::vector<std::string> patterns;
  command settings;  ///< As options of `parley run`.
  schedule plan;
  bool json = false;
  bool list = false;
  bool help = false;
};

template <class Number>
Number positive(const char* option_name, std::string_view text, Number most) {
  Number number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error == std::errc{} && end == text.end() && number > 0 && number <= most) return number;
  throw std::invalid_argument(fmt::format("{}: `{}` is not a {}number above 0 and at most {}",
                                          option_name, text,
                                          std::is_integral_v<Number> ? "whole " : "", most));
}

request parse(int count, char** words) {
  constexpr auto known = std::to_array<option>({{"peer", required_argument, nullptr, 'p'},
                                                {"against", required_argument, nullptr, 'a'},
                                                {"set", required_argument, nullptr, 's'},
                                                {"rounds", required_argument, nullptr, 'r'},
                                                {"seconds", required_argument, nullptr, 't'},
                                                {"pattern", required_argument, nullptr, 'n'},
                                                {"patience", required_argument, nullptr, 'w'},
                                                {"json", no_argument, nullptr, 'j'},
                                                {"list", no_argument, nullptr, 'l'},
                                                {"help", no_argument, nullptr, 'h'},
                                                {}});
  request asked;
  for (int letter = 0; (letter = ::getopt_long(count, words, ":h", known.data(), nullptr)) >= 0;) {
    switch (letter) {
      case 'p': asked.prefixes.emplace_back(optarg); break;
      case 'a': asked.against.push_back(detail::lower_case(optarg)); break;
      case 's': asked.settings = asked.settings + command{"--set", optarg}; break;
      case 'r': asked.plan.rounds = positive("--rounds", optarg, 1000); break;
      case 't': asked.plan.duration = seconds{positive("--seconds", optarg, 600.0)}; break;
      case 'n': asked.patterns.push_back(detail::lower_case(optarg)); break;
      case 'w':
        asked.plan.patience =
            optarg == std::string_view("0") ? 0 : positive("--patience", optarg, 1000.0);
        break;
      case 'j': asked.json = true; break;
      case 'l': asked.list = true; break;
      case 'h': asked.help = true; break;
      case ':': throw std::invalid_argument(fmt::format("{} needs a value", words[optind - 1]));
      default:
        throw std::invalid_argument(fmt::format(
            "there is no option {}", optopt != 0 ? std::string{'-', static_cast<char>(optopt)}
                                                 : std::string{words[optind - 1]}));
    }
  }
  for (int next = optind; next < count; ++next)
    asked.rows.push_back(detail::lower_case(words[next]));
  return asked;
}

bool is_or_begins(const std::string& name, const std::string& whole) {
  return whole == name || whole.starts_with(name + '-');
}

void keep_patterns(std::vector<planned_row>& rows, const std::vector<std::string>& names) {
  if (names.empty()) return;
  const auto selects = [](const std::string& name, const planned_row& row) {
    return row.goal.mean > 0 && is_or_begins(name, row.variant);
  };
  for (const std::string& name : names) {
    if (std::ranges::any_of(rows, [&](const auto& row) { return selects(name, row); })) continue;
    throw std::invalid_argument(
        fmt::format("there is no pattern `{}` in these rows; --list shows all", name));
  }
  std::erase_if(rows, [&](const planned_row& row) {
    return row.goal.mean > 0 &&
           std::ranges::none_of(names, [&](const auto& name) { return selects(name, row); });
  });
}

void keep_rows(std::vector<planned_row>& rows, const std::vector<std::string>& names) {
  const auto selects = [](const std::string& name, const planned_row& row) {
    return is_or_begins(name, row.name);
  };
  for (const std::string& name : names) {
    if (std::ranges::any_of(rows, [&](const auto& row) { return selects(name, row); })) continue;
    throw std::invalid_argument(
        fmt::format("there is no row `{}` with the peers found; --list shows all", name));
  }
  std::erase_if(rows, [&](const planned_row& row) {
    if (names.empty())
      return selects("sizes", row) || selects("patterns", row) || selects("application", row);
    return std::ranges::none_of(names, [&](const auto& name) { return selects(name, row); });
  });
}

void keep_peers(std::vector<planned_row>& rows, const std::vector<std::string>& parts) {
  if (parts.empty()) return;
  const auto is_named = [&](const seat& each) {
    return std::ranges::any_of(parts, [&](const std::string& part) {
      return detail::lower_case(each.who.name).find(part) != std::string::npos;
    });
  };
  if (std::ranges::none_of(rows,
                           [&](auto& row) { return std::ranges::any_of(row.seats, is_named); })) {
    throw std::invalid_argument("--against matches no program in these rows; --list shows all");
  }
  for (planned_row& row : rows) {
    const std::vector<seat> all = row.seats;
    const auto guides_named = [&](const seat& each) {
      return std::ranges::any_of(
          all, [&](const seat& other) { return other.guide == each.who.name && is_named(other); });
    };
    std::erase_if(row.seats, [&](const seat& each) {
      return !each.who.is_parley && !is_named(each) && !guides_named(each);
    });
  }
}

std::string listing(const std::vector<planned_row>& rows) {
  std::vector<std::vector<std::string>> lines{{"row", "target", "programs"}};
  for (const planned_row& row : rows) {
    std::string names;
    for (const seat& each : row.seats) names += (names.empty() ? "" : ", ") + each.who.name;
    lines.push_back({row.title(), describe(row.goal, row.unit), names});
  }
  return table(lines);
}

int compare(const request& asked) {
  const std::vector<installation> peers = find_installations(asked.prefixes);
  std::vector<planned_row> rows = plan_rows(peers, asked.settings);
  if (!asked.list || !asked.rows.empty()) keep_rows(rows, asked.rows);
  keep_patterns(rows, asked.patterns);
  keep_peers(rows, asked.against);
  if (asked.list) {
    fmt::print("{}", listing(rows));
    return 0;
  }

  // With more cores, each launcher would choose its own two.
  const std::vector<int> cores = allowed_cores();
  if (cores.size() < 2)
    throw std::runtime_error("the comparison needs 2 cores, but may use only 1");
  comparison_result result{.machine = describe_machine(), .rounds = asked.plan.rounds};
  confine_to({cores[0], cores[1]});

  const measurements found = run_rounds(rows, asked.plan);
  result.tables = found.tables;
  result.notes = found.failures + missing_among(peers);
  if (found.further_rounds > 0) {
    result.notes.push_back(fmt::format("Further rounds for open rows: {}.", found.further_rounds));
  }
  if (!asked.patterns.empty()) result.notes.emplace_back("--pattern has left some patterns out.");
  if (!asked.against.empty()) result.notes.emplace_back("--against has left some peers out.");
  for (const std::string& word : asked.settings) {
    if (word != "--set") result.notes.push_back(fmt::format("Parley ran with {}.", word));
  }
  fmt::print("{}", asked.json ? as_json(result) : as_text(result));
  return found.parley_failed ? 1 : 0;
}

}  // namespace
}  // namespace parley::bench

int main(int count, char** words) try {
  const parley::bench::request asked = parley::bench::parse(count, words);
  if (asked.help) fmt::print("{}", parley::bench::usage);
  const int status = asked.help ? 0 : parley::bench::compare(asked);
  parley::bench::finish_standard_output();
  return status;
} catch (const std::invalid_argument& mistake) {
  std::fprintf(stderr, "compare: error: %s\n  See `tools/bench/compare --help`.\n", mistake.what());
  return 2;
} catch (const std::exception& failure) {
  std::fprintf(stderr, "compare: error: %s\n", failure.what());
  return 1;
}
