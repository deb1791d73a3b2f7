#include "sweep/svg_files.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ostream>

#include "base/files.hpp"
#include "base/outputs.hpp"
#include "parley/component/finding.hpp"
#include "sweep/page.hpp"
#include "sweep/results.hpp"
#include "sweep/temporary_folder.hpp"

namespace parley::tool::sweeps {
namespace {

constexpr detail::output_kind svg_output{
    .name = "a plot of Parley's", .opening = "<?xml", .mark = "?><!--Aplotofparleyreport--><svg"};

/// What plots/files.js makes.
json drawn_by_node(const std::string& definition) {
  const temporary_folder scratch(std::filesystem::temp_directory_path());
  const std::string script = scratch.path() / "plots.cjs";
  const std::string drawn = scratch.path() / "plots.json";
  detail::write_output(script, {.name = "a script"}, [&](std::ostream& file) {
    file << definition << plots_script << files_script;
  });
  std::optional<bench::child> node;
  try {
    node.emplace(bench::command{"node", script, drawn});
  } catch (const std::system_error& cause) {
    throw detail::failure(
        {"report.no_node", fmt::format("--svg needs Node.js, and cannot start {}", cause.what()),
         "Install the package nodejs, or leave --svg out and save the plots from the page."});
  }
  node->finish(std::chrono::hours{1});
  return json::parse(detail::read_file(drawn));
}

constexpr std::string_view subject_mark = "<!-- subject ";

/// A file's last line. Its name cannot tell `lang=C` from `lang=C++`.
std::string subject_line(const json& file) {
  return fmt::format("{}{} -->\n", subject_mark, hash_of(text_of_json(file.at("words"))));
}

/// Throws if it holds no plot. One that names no subject counts as the same.
bool holds_other_plot(const std::string& path, const json& file) {
  detail::check_output(path, svg_output);
  if (!std::filesystem::is_regular_file(path)) return false;
  const std::string earlier = detail::read_file(path);
  return earlier.find(subject_mark) != std::string::npos &&
         earlier.find(subject_line(file)) == std::string::npos;
}

}  // namespace

std::vector<std::string> write_svg_files(const std::string& folder, const std::string& definition) {
  const json drawn = drawn_by_node(definition);
  for (const json& note : drawn.at("notes"))
    fmt::print(stderr, "parley: warning: {}\n", note.get<std::string>());
  const json& files = drawn.at("files");
  if (files.empty())
    throw detail::failure({"report.no_plots", "these results have nothing to plot"});
  if (std::error_code cause; !std::filesystem::create_directories(folder, cause) && cause)
    throw std::system_error(cause, fmt::format("cannot make the folder '{}'", folder));
  std::vector<std::string> paths;
  for (const json& each : files) {
    const std::string stem = std::filesystem::path(folder) / each.at("stem").get<std::string>();
    std::string path = stem + ".svg";
    for (int number = 2; std::ranges::count(paths, path) > 0 || holds_other_plot(path, each);
         ++number)
      path = fmt::format("{}-{}.svg", stem, number);
    paths.push_back(path);
  }
  for (std::size_t index = 0; index < paths.size(); ++index) {
    detail::write_output(paths[index], svg_output, [&](std::ostream& file) {
      file << files[index].at("svg").get<std::string>() << subject_line(files[index]);
    });
  }
  return paths;
}

}  // namespace parley::tool::sweeps
