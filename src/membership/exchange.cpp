#include "membership/exchange.hpp"

#include <fmt/core.h>

#include <map>

#include "core/archive.hpp"
#include "diagnostics/wording.hpp"

namespace parley::detail {

template <>
inline constexpr auto fields_of<contribution> =
    std::tuple{&contribution::step, &contribution::payload, &contribution::trouble};

namespace {

using ranks_by_value = std::map<std::string, rank_set>;

void require_one(const ranks_by_value& values, std::string_view verb, finding otherwise) {
  if (values.size() == 1) return;
  std::vector<std::string> groups;
  rank_set everyone;
  for (const auto& [value, ranks] : values) {
    groups.push_back(fmt::format("{} {} on {}", verb, value, name_ranks(ranks)));
    add_ranks(everyone, ranks);
  }
  otherwise.reason += ": " + join(groups, "; ");
  throw refusal(describe(severity::error, everyone, {}, std::move(otherwise)), true);
}

}  // namespace

std::string seal(const contribution& mine) {
  return std::to_string(wire_version) + ':' + pack(mine);
}

std::vector<std::string> unseal(const std::vector<std::string>& sealed) {
  ranks_by_value versions;
  int rank = 0;
  for (const std::string& bytes : sealed) {
    versions[bytes.substr(0, bytes.find(':'))].push_back(rank++);
  }
  require_one(versions, "version",
              {.code = "job.wire_version",
               .reason = "the ranks speak different wire versions",
               .remedy = "run the same release of Parley on all ranks"});

  std::vector<std::string> payloads;
  std::vector<diagnostic> troubles;
  ranks_by_value steps;
  for (const std::string_view bytes : sealed) {
    rank = static_cast<int>(payloads.size());
    auto given = unpack<contribution>(bytes.substr(bytes.find(':') + 1));
    if (given.trouble) troubles.push_back(describe(severity::error, {rank}, {}, *given.trouble));
    steps[given.step].push_back(rank);
    payloads.push_back(std::move(given.payload));
  }
  if (!troubles.empty()) throw refusal(merge(troubles), true);
  require_one(steps, "they are",
              {.code = "job.out_of_step", .reason = "the ranks are out of step"});
  return payloads;
}

std::vector<std::string> exchange(bootstrap& launcher, const contribution& mine,
                                  bootstrap::time_point deadline) {
  return unseal(launcher.allgather(seal(mine), deadline));
}

}  // namespace parley::detail
