// Reads a sweep's file, and expands its grids.
#include <fmt/format.h>
#include <toml++/toml.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "base/spelling.hpp"
#include "commands.hpp"
#include "config/outside_components.hpp"
#include "config/parameter_names.hpp"
#include "config/parameter_text.hpp"
#include "config/settings_file.hpp"
#include "report/text.hpp"
#include "sweep/plan.hpp"
#include "sweep/plan_entries.hpp"

namespace parley::tool::sweeps {
namespace {

using namespace std::chrono_literals;
using detail::parameter;

const std::vector<std::string_view> experiment_keys{
    "axes",    "benchmarks", "environment", "label", "launcher", "parameters",
    "program", "ranks",      "seconds",     "sizes", "threads",  "timeout"};
const std::vector<std::string_view> sweep_keys{"experiment", "repeats", "seed", "title"};

const std::vector<std::string_view> built_in_axes{"benchmark", "label", "ranks",  "seconds",
                                                  "size",      "sweep", "threads"};

const parameter<std::int64_t> repeat_count{.minimum = 1, .maximum = most_runs};
const parameter<std::int64_t> seed_number{.minimum = 0};
const parameter<std::int64_t> rank_count{.minimum = 1, .maximum = 65536};
const parameter<std::int64_t> thread_count{.minimum = 1, .maximum = 64};
const parameter<detail::duration> sampling_time{.minimum = 1ms, .maximum = 1h};
const parameter<detail::duration> time_limit{.minimum = 1ms, .maximum = 240h};

/// The values that one field of a point takes.
using axis = std::vector<std::function<void(point&)>>;

class plan_reader : plan_entries {
 public:
  using plan_entries::plan_entries;

  plan read() {
    const toml::table root = parse();
    std::vector<std::string_view> known = experiment_keys;
    known.insert(known.end(), sweep_keys.begin(), sweep_keys.end());
    entries top = entries_of(root, known);
    made_.title = top.contains("title") ? text_of(top["title"])
                                        : std::filesystem::path(path()).stem().string();
    if (top.contains("repeats"))
      made_.repeats = static_cast<int>(number(top["repeats"], repeat_count));
    if (top.contains("seed"))
      made_.seed = static_cast<std::uint64_t>(number(top["seed"], seed_number));

    if (top.contains("experiment")) {
      for (const entry& each : items_of(top["experiment"])) {
        if (!each.value->is_table())
          refuse(each, "must be a table", "Begin each with [[experiment]].");
        expand(top, entries_of(*each.value->as_table(), experiment_keys), each);
      }
    } else {
      expand({}, top, {"the sweep", &root});
    }
    for (const auto& [name, given] : table_in({top}, "axes")) {
      const auto has_it = [&key = name](const point& cell) { return cell.axes.contains(key); };
      if (std::ranges::none_of(made_.points, has_it)) refuse_unused(given);
    }
    made_.warnings = warnings();
    return made_;
  }

 private:
  [[noreturn]] void refuse_unused(const entry& own_axis) const {
    refuse(own_axis, "would have no effect",
           fmt::format("Put {{{}}} among the program's arguments.", own_axis.key));
  }

  /// A duration with no unit is in seconds.
  template <class T>
  [[nodiscard]] T number(const entry& given, const parameter<T>& allowed) const {
    const std::string text{detail::trimmed(text_of(given))};
    const bool is_bare =
        std::is_same_v<T, detail::duration> && !text.empty() && std::isdigit(text.back()) != 0;
    try {
      return std::get<T>(detail::parse_value(&allowed, is_bare ? text + 's' : text));
    } catch (const detail::failure& bad) {
      refuse(given, fmt::format("cannot be {}: {}", detail::quoted_briefly(text), bad.cause.reason),
             bad.cause.remedy);
    }
  }

  [[nodiscard]] bench::command command_in(const entries& given, const std::string& key) const {
    bench::command words;
    if (!given.contains(key)) return words;
    for (const entry& each : items_of(given.at(key))) words.push_back(text_of(each));
    return words;
  }

  template <class Field, class Read>
  void add_axis(std::vector<axis>& grid, const entries& given, const std::string& key, Field field,
                Read read) const {
    if (!given.contains(key)) return;
    axis& values = grid.emplace_back();
    for (const entry& each : items_of(given.at(key))) {
      try {
        values.emplace_back([field, value = read(each)](point& cell) { cell.*field = value; });
      } catch (const std::invalid_argument& bad) {
        refuse(each, fmt::format("has a bad value: {}", bad.what()));
      }
    }
  }

  void add_axes(std::vector<axis>& grid, const entries& table, named_values point::*field) const {
    for (const auto& [name, given] : table) {
      if (name.empty() || name.find('=') != std::string::npos)
        refuse(given, "is no name of a parameter or a variable");
      axis& values = grid.emplace_back();
      for (const entry& each : items_of(given)) {
        values.emplace_back([field, key = name, value = setting_in(each)](point& cell) {
          (cell.*field)[key] = value;
        });
      }
    }
  }

  /// Those of the user's own axes that the command has. Only one from the top of the file may be
  /// missing there.
  [[nodiscard]] entries axes_used_by(const point& cell, const entries& defaults,
                                     const entries& own) {
    const std::string line = detail::joined(cell.launcher) + detail::joined(cell.program);
    const entries required = table_in({own}, "axes");
    entries used;
    for (const auto& [name, given] : table_in({defaults, own}, "axes")) {
      if (name.empty() || name.find_first_of("{}=, ") != std::string::npos)
        refuse(given, "is no name for an axis", "Use letters, digits, _ and -.");
      if (std::ranges::count(built_in_axes, name) > 0)
        refuse(given, "is the name of an axis of Parley's", "Choose another name.");
      if (line.find('{' + name + '}') != std::string::npos) {
        used.emplace(name, given);
      } else if (required.contains(name)) {
        refuse_unused(given);
      }
    }
    return used;
  }

  [[nodiscard]] std::string benchmark_in(const entry& given) const {
    std::string name = detail::lower_case(detail::trimmed(text_of(given)));
    const std::vector<std::string> known = benchmark_names();
    if (std::ranges::count(known, name) > 0) return name;
    refuse(given, fmt::format("has {}, which is no benchmark", detail::quoted_briefly(name)),
           fmt::format("Did you mean '{}'?",
                       detail::nearest_word(name, {known.begin(), known.end()})));
  }

  [[nodiscard]] point fixed_part_of(const entries& given, const entry& whole) const {
    point first{.launcher = command_in(given, "launcher"),
                .program = command_in(given, "program"),
                .seconds = 1s,
                .timeout = 5min};
    if (given.contains("seconds")) first.seconds = number(given.at("seconds"), sampling_time);
    if (given.contains("timeout")) first.timeout = number(given.at("timeout"), time_limit);
    first.label = given.contains("label") ? text_of(given.at("label"))
                  : first.program.empty()
                      ? "Parley"
                      : std::filesystem::path(first.program.front()).filename().string();
    const std::string line = detail::joined(first.launcher) + detail::joined(first.program);
    if (!first.launcher.empty() && given.contains("ranks") &&
        items_of(given.at("ranks")).size() > 1 && line.find("{ranks}") == std::string::npos) {
      refuse(given.at("ranks"), "would have no effect",
             "Put {ranks} among the launcher's arguments.");
    }
    if (first.program.empty()) {
      if (!given.contains("benchmarks"))
        refuse(whole, "has an empty grid", "Give it 'benchmarks' or a 'program'.");
      return first;
    }
    for (const auto& [key, mark] : named_values{
             {"benchmarks", "{benchmark}"}, {"sizes", "{size}"}, {"threads", "{threads}"}}) {
      const bool is_used = line.find(mark) != std::string::npos;
      if (given.contains(key) && !is_used)
        refuse(given.at(key), "would have no effect",
               fmt::format("Put {} among the program's arguments.", mark));
      if (is_used && !given.contains(key))
        refuse(given.at("program"), fmt::format("has {}, but there are no '{}'", mark, key));
    }
    return first;
  }

  void expand(const entries& defaults, const entries& own, const entry& whole) {
    entries given = own;
    given.insert(defaults.begin(), defaults.end());
    const point first = fixed_part_of(given, whole);
    const bool is_built_in = first.program.empty();

    std::vector<axis> grid;
    add_axis(grid, given, "benchmarks", &point::benchmark,
             [&](const entry& each) { return is_built_in ? benchmark_in(each) : text_of(each); });
    add_axis(grid, given, "ranks", &point::ranks,
             [&](const entry& each) { return static_cast<int>(number(each, rank_count)); });
    add_axis(grid, given, "sizes", &point::size,
             [&](const entry& each) { return bench::parse_size(text_of(each)); });
    add_axis(grid, given, "threads", &point::threads,
             [&](const entry& each) { return static_cast<int>(number(each, thread_count)); });
    const entries parameters = table_in({defaults, own}, "parameters");
    add_axes(grid, parameters, &point::parameters);
    const entries environment = table_in({defaults, own}, "environment");
    add_axes(grid, environment, &point::environment);
    warn_of_overridden(environment, parameters);
    add_axes(grid, axes_used_by(first, defaults, own), &point::axes);

    double cells = 1;
    for (const axis& each : grid) cells *= static_cast<double>(each.size());
    if (const double runs = (cells + static_cast<double>(made_.points.size())) * made_.repeats;
        runs > most_runs) {
      refuse(whole,
             fmt::format("would make {:.0f} runs or more, and the limit is {}", runs, most_runs),
             "Split the sweep, or make its grid smaller.");
    }
    std::set<std::string> seen;
    for (std::size_t number = 0; number < static_cast<std::size_t>(cells); ++number) {
      point cell = first;
      std::size_t rest = number;
      for (const axis& each : grid)
        each[std::exchange(rest, rest / each.size()) % each.size()](cell);
      if (is_built_in) fit_to_benchmark(cell, given);
      check_parameters(cell, parameters);
      if (seen.insert(identity_of(cell)).second) made_.points.push_back(std::move(cell));
    }
  }

  /// So a benchmark that has no threads runs once, whatever their axis holds.
  void fit_to_benchmark(point& cell, const entries& given) const {
    if (!takes_threads(cell.benchmark)) cell.threads.reset();
    try {
      check_benchmark_ranks(cell.benchmark, cell.ranks);
    } catch (const std::invalid_argument& bad) {
      refuse(given.at("ranks"), fmt::format("does not suit {}: {}", cell.benchmark, bad.what()));
    }
  }

  void check_parameters(const point& cell, const entries& given) {
    if (!checked_.insert(cell.parameters).second) return;
    detail::settings_sources sources;
    // Components from there bring parameters.
    const std::string folders = detail::variable_for(detail::component_path.name);
    if (cell.environment.contains(folders))
      sources.environment.push_back(folders + '=' + cell.environment.at(folders));
    for (const auto& [name, value] : cell.parameters)
      sources.command_line.push_back({name, value, origin_of(given.at(name))});
    static_cast<void>(detail::load_settings(sources));
  }

  static std::string identity_of(const point& cell) {
    std::string text = detail::joined(cell.words({}), {"\0", 1});
    for (const named_values* values : {&cell.parameters, &cell.environment}) {
      for (const auto& [name, value] : *values)
        text.append(1, '\0').append(name).append(1, '=').append(value);
    }
    return text;
  }

  plan made_;
  std::set<named_values> checked_;
};

}  // namespace

plan read_plan(const std::string& path) try {
  return plan_reader(path).read();
} catch (const toml::parse_error& problem) {
  throw detail::failure(
      {"sweep.bad_file",
       fmt::format("{}:{}: {}", path, problem.source().begin.line, problem.description()),
       R"(The file is TOML, in UTF-8. Text needs quotes, and so do names with dots: "progress.batch" = [1, 8].)"});
}

}  // namespace parley::tool::sweeps
