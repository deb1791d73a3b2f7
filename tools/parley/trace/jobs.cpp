#include "trace/jobs.hpp"

#include <fmt/chrono.h>
#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "commands.hpp"
#include "parley/component/finding.hpp"

namespace parley::tool::tracing {
namespace {

struct recorded_job {
  std::vector<surveyed_part> parts;
  std::int64_t start = INT64_MAX;  ///< By the system clock.

  /// Zero for processes that did not join.
  [[nodiscard]] std::size_t ranks() const {
    return static_cast<std::size_t>(parts.front().head.ranks);
  }
};

/// In the order of their starts. Processes that did not join count as a job of their own, unless
/// they can be the ranks that the only other job lacks.
std::vector<recorded_job> jobs_in(const std::string& folder) {
  std::error_code cause;
  const std::filesystem::directory_iterator files(folder, cause);
  if (cause) throw std::system_error(cause, fmt::format("cannot read the folder '{}'", folder));
  constexpr std::uint64_t no_job = 0;
  std::map<std::uint64_t, recorded_job> by_number;
  for (const std::filesystem::path& file : files) {
    if (file.extension() != format::part_suffix) continue;
    const part read(file);
    if (read.is_blank()) continue;
    recorded_job& job = by_number[read.head().job];
    job.parts.push_back({file, read.head()});
    read.for_each([&](const event& each) {
      job.start = std::min(job.start, each.time + read.head().calendar_ahead);
    });
  }
  if (by_number.size() == 2 && by_number.contains(no_job)) {
    recorded_job& joined = by_number.rbegin()->second;
    const std::vector<surveyed_part>& others = by_number[no_job].parts;
    if (joined.parts.size() + others.size() <= joined.ranks()) {
      joined.parts.insert(joined.parts.end(), others.begin(), others.end());
      by_number.erase(no_job);
    }
  }
  std::vector<recorded_job> jobs;
  jobs.reserve(by_number.size());
  for (auto& [number, job] : by_number) jobs.push_back(std::move(job));
  std::ranges::sort(jobs, {}, &recorded_job::start);
  return jobs;
}

[[noreturn]] void refuse_choice(const std::string& folder, const std::vector<recorded_job>& jobs) {
  std::string remedy = "Choose one:";
  for (std::size_t index = 0; index < jobs.size(); ++index) {
    const recorded_job& each = jobs[index];
    remedy += fmt::format("\n    --job {}: ", index + 1);
    remedy += each.ranks() == 0 ? "processes that did not join"
                                : fmt::format("a job of {}", each.ranks());
    if (each.start != INT64_MAX)
      remedy += fmt::format(", started {:%FT%TZ}", fmt::gmtime(each.start / 1'000'000'000));
  }
  throw detail::failure({"trace.which_job",
                         fmt::format("'{}' holds the parts of {} job{}", folder, jobs.size(),
                                     jobs.size() == 1 ? "" : "s"),
                         remedy});
}

}  // namespace

std::vector<surveyed_part> choose_parts(const std::string& folder, int job) {
  std::vector<recorded_job> jobs = jobs_in(folder);
  if (jobs.empty()) throw std::runtime_error(fmt::format("'{}' holds no part of a trace", folder));
  if (job > std::ssize(jobs) || (job == trace_request::only_job && jobs.size() > 1))
    refuse_choice(folder, jobs);
  if (job > 0) jobs = {jobs[static_cast<std::size_t>(job - 1)]};

  std::vector<surveyed_part> chosen;
  int program = 0;
  for (const recorded_job& each : jobs) {
    ++program;
    for (const surveyed_part& source : each.parts) chosen.emplace_back(source).program = program;
    if (job == trace_request::all_jobs || each.parts.size() >= each.ranks()) continue;
    fmt::print(stderr,
               "parley: warning: '{}' has the parts of only {} of the job's {} ranks "
               "[trace.incomplete]\n  Copy those of all hosts into it.\n",
               folder, each.parts.size(), each.ranks());
  }
  return chosen;
}

}  // namespace parley::tool::tracing
