#include "sweep/results.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include <filesystem>
#include <sstream>

#include "base/files.hpp"
#include "base/outputs.hpp"
#include "parley/component/finding.hpp"
#include "sweep/csv.hpp"

namespace parley::tool::sweeps {
namespace {

// The journal begins as the JSON file does.
constexpr detail::output_kind results_output{.name = "the results of a sweep",
                                             .opening = R"({"format":"parleysweep")",
                                             .may_be_stream = false};
constexpr detail::output_kind csv_output{.name = "the results of a sweep",
                                         .opening = R"("format_version","label","benchmark",)"};

bool has_content(const std::string& path) {
  return std::filesystem::is_regular_file(path) && !std::filesystem::is_empty(path);
}

std::string fingerprint_of(const plan& planned) {
  json asked{planned.seed, planned.repeats};
  for (const point& each : planned.points) asked.push_back(json_of(each));
  return hash_of(text_of_json(asked));
}

void require_known_format(const json& head, const std::string& path) {
  if (!head.is_object() || head.value("format", json()) != "parley sweep" ||
      !head.value("format_version", json()).is_number()) {
    throw std::runtime_error(fmt::format("{} holds no results of `parley sweep`", path));
  }
  if (head["format_version"] > results_version) {
    throw std::runtime_error(fmt::format("{} has format {}, and this Parley reads only up to {}",
                                         path, head["format_version"].dump(), results_version));
  }
}

}  // namespace

std::string hash_of(std::string_view bytes) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const unsigned char letter : bytes) hash = (hash ^ letter) * 0x100000001b3;
  return fmt::format("{:016x}", hash);
}

json json_of(const point& cell) {
  const auto or_null = [](const auto& maybe) { return maybe ? json(*maybe) : json(); };
  json asked{{"label", cell.label},
             {"benchmark", cell.benchmark},
             {"launcher", cell.launcher},
             {"program", cell.program},
             {"seconds", cell.seconds.count()},
             {"ranks", cell.ranks},
             {"size", or_null(cell.size)},
             {"threads", or_null(cell.threads)},
             {"parameters", cell.parameters},
             {"environment", cell.environment}};
  // Only if there are any, so that a sweep of an earlier release keeps its fingerprint.
  if (!cell.axes.empty()) asked["axes"] = cell.axes;
  return asked;
}

std::vector<std::string> components_of(const json& run) {
  std::vector<std::string> all;
  for (const json& each : run.value("components", json::array())) {
    const std::filesystem::path file = each.at("file").get<std::string>();
    all.push_back(fmt::format("{} {} for Parley {}", file.filename().string(),
                              each.at("hash").get<std::string>(),
                              each.at("built_for").get<std::string>()));
  }
  return all;
}

json read_results(const std::string& path) {
  json whole = json::parse(detail::read_file(path), nullptr, false);
  require_known_format(whole, path);
  return whole;
}

store::store(const std::string& name, const plan& planned, bool restarts)
    : json_path(name + ".json"),
      csv_path(name + ".csv"),
      journal_path_(name + ".journal"),
      fingerprint_(fingerprint_of(planned)),
      planned_runs_(planned.points.size() * static_cast<std::size_t>(planned.repeats)) {
  detail::check_output(journal_path_, results_output);
  detail::check_output(json_path, results_output);
  detail::check_output(csv_path, csv_output);
  try {
    if (!restarts) resume();
  } catch (const std::exception& cause) {
    throw detail::failure({"sweep.other_results", cause.what(),
                           "Choose another --output, or replace those results with --restart."});
  }
  if (head_.is_null()) head_ = {{"format", "parley sweep"}, {"format_version", results_version}};
  head_.update({{"title", planned.title},
                {"plan", fingerprint_},
                {"seed", planned.seed},
                {"planned_runs", planned_runs_}});
}

void store::resume() {
  const bool has_journal = has_content(journal_path_);
  if (has_journal) {
    std::istringstream lines(detail::read_file(journal_path_));
    std::string line;
    std::getline(lines, line);
    head_ = json::parse(line, nullptr, false);
    require_known_format(head_, journal_path_);
    // A last line with no end was cut off.
    while (std::getline(lines, line) && !lines.eof()) runs_.push_back(json::parse(line));
  } else if (has_content(json_path)) {
    head_ = read_results(json_path);
    runs_ = std::move(head_.at("runs"));
    head_.erase("runs");
  } else if (has_content(csv_path) && !detail::is_stream(csv_path)) {
    throw std::runtime_error(fmt::format("{} holds the results of an earlier sweep", csv_path));
  } else {
    return;
  }
  if (head_.at("plan") != fingerprint_) {
    throw std::runtime_error(fmt::format("{} holds the results of another sweep",
                                         has_journal ? journal_path_ : json_path));
  }
  for (const json& each : runs_) done_.emplace(each.at("point"), each.at("repeat"));
}

bool store::has(const planned_run& run) const { return done_.contains({run.point, run.repeat}); }

void store::begin(const json& facts) {
  if (runs_.empty()) head_.update(facts);
  detail::write_output(journal_path_, results_output, [this](std::ostream& file) {
    file << text_of_json(head_) << '\n';
    for (const json& each : runs_) file << text_of_json(each) << '\n';
  });
  journal_ = detail::descriptor(detail::checked(
      ::open(journal_path_.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC), journal_path_.c_str()));
}

void store::add(json run) {
  const std::string line = text_of_json(run) + '\n';
  const std::string cause = fmt::format("cannot write '{}'", journal_path_);
  for (std::string_view rest = line; !rest.empty();) {
    rest.remove_prefix(static_cast<std::size_t>(
        detail::checked(::write(journal_.get(), rest.data(), rest.size()), cause.c_str())));
  }
  detail::checked(::fdatasync(journal_.get()), cause.c_str());
  runs_.push_back(std::move(run));
}

void store::publish() const {
  json whole = head_;
  whole["runs"] = runs_;
  detail::write_output(csv_path, csv_output, [&](std::ostream& file) { write_csv(file, whole); });
  detail::write_output(json_path, results_output,
                       [&](std::ostream& file) { file << text_of_json(whole, 1) << '\n'; });
  if (runs_.size() == planned_runs_) std::filesystem::remove(journal_path_);
}

}  // namespace parley::tool::sweeps
