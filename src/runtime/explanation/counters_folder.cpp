#include "runtime/explanation/counters_folder.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ostream>

#include "base/environment.hpp"
#include "base/files.hpp"
#include "parley/component/finding.hpp"
#include "platform/mac.hpp"
#include "runtime/explanation/counters.hpp"

namespace parley::detail {
namespace {

constexpr output_kind counters_file{.name = "a rank's counters",
                                    .opening = R"({"format_version":)",
                                    .mark = R"(,"progress":")",
                                    .may_be_stream = false};

/// The parts of the job's trace carry the same number.
std::string job_field(const job& ranks) {
  return fmt::format(R"(,"job":"{:016x}")", compute_mac(ranks, mac_purpose::trace, {}));
}

enum class counted_by { nobody, this_job, another_job };

counted_by author_of(const std::filesystem::path& file, const job& ranks) try {
  if (!std::filesystem::is_regular_file(file)) return counted_by::nobody;
  const std::string start = read_start_of(file);
  if (!counters_file.matches(start)) return counted_by::nobody;
  return start.find(job_field(ranks)) != std::string::npos ? counted_by::this_job
                                                           : counted_by::another_job;
} catch (const std::system_error&) {
  return counted_by::nobody;  // It is another user's, or another host has just removed it.
}

}  // namespace

std::optional<int> rank_counted_in(const std::filesystem::path& file) {
  constexpr std::string_view prefix = "rank-";
  const std::string stem = file.stem();
  if (file.extension() != ".json" || !stem.starts_with(prefix)) return std::nullopt;
  return whole_number(stem.substr(prefix.size()));
}

counters_folder::counters_folder(const std::string& folder, int rank) try
    : folder_(std::filesystem::absolute(folder)) {
  std::filesystem::create_directories(folder_);
  if (rank == 0 && lock_.emplace(folder_ / ".parley-lock").is_held_by_another()) {
    throw failure({.code = "setting.busy_folder",
                   .reason = fmt::format("another job will write its counters in '{}'", folder),
                   .remedy = "give each job that runs at the same time its own counters.folder"});
  }
  check_output(file_of(rank), counters_file);
} catch (const std::system_error& cause) {
  throw failure({.code = "setting.bad_folder",
                 .reason = fmt::format("no counters can be written in '{}': {}", folder,
                                       cause.code().message()),
                 .remedy = "set counters.folder to another"});
}

std::filesystem::path counters_folder::file_of(int rank) const {
  return folder_ / fmt::format("rank-{}.json", rank);
}

void counters_folder::write(const counters& counted, const job& ranks) const {
  std::string text = to_json(counted, ranks);
  text.insert(text.find(counters_file.mark), job_field(ranks));
  write_output(file_of(ranks.rank), counters_file, [&](std::ostream& file) { file << text; });
}

void counters_folder::remove_earlier(const job& ranks, int first_survivor) const {
  if (ranks.rank != first_survivor) {
    // A host that does not share the folder has its first rank do it.
    const auto host = ranks.host_of[static_cast<std::size_t>(ranks.rank)];
    if (std::ranges::find(ranks.host_of, host) - ranks.host_of.begin() != ranks.rank ||
        author_of(file_of(first_survivor), ranks) == counted_by::this_job) {
      return;
    }
  }
  std::vector<std::filesystem::path> earlier;
  bool has_new = false;
  for (const std::filesystem::path& file : std::filesystem::directory_iterator(folder_)) {
    if (!rank_counted_in(file)) continue;  // such as a copy that the user has kept
    const counted_by author = author_of(file, ranks);
    if (author == counted_by::another_job) earlier.push_back(file);
    has_new = has_new || author == counted_by::this_job;
  }
  // If no rank could write, the earlier job's are still complete.
  if (!has_new) return;
  for (const std::filesystem::path& file : earlier) std::filesystem::remove(file);
}

}  // namespace parley::detail
