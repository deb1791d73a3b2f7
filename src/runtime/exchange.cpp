#include "runtime/exchange.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>

#include "base/archive.hpp"
#include "bootstrap/stored_bootstrap.hpp"
#include "config/wording.hpp"

namespace parley::detail {
namespace {

enum sealed_part : std::size_t {
  version_part,
  step_part,
  trouble_part,
  address_part,
  first_payload
};

/// The launcher has the value, and only has to send it.
constexpr std::chrono::minutes patience_for_an_address{5};

/// Lost ranks have no value, and no say.
void require_one(const rank_values& values, std::string_view verb, finding otherwise) {
  if (std::ranges::count_if(values.kinds(), std::not_fn(&std::string::empty)) == 1) return;
  std::vector<std::string> groups;
  rank_set everyone;
  for (const rank_set& ranks : values.ranks_by_kind()) {
    if (values[ranks.front()].empty()) continue;
    groups.push_back(fmt::format("{} {} on {}", verb, values[ranks.front()], name_ranks(ranks)));
    add_ranks(everyone, ranks);
  }
  otherwise.reason += ": " + joined(groups, "; ");
  throw refusal(describe(severity::error, everyone, {}, std::move(otherwise)), true);
}

void require_no_trouble(const rank_values& troubles) {
  if (troubles.kinds() == std::vector<std::string>(1)) return;
  std::vector<diagnostic> found;
  for (const rank_set& ranks : troubles.ranks_by_kind()) {
    const std::string& bytes = troubles[ranks.front()];
    if (!bytes.empty())
      found.push_back(describe(severity::error, ranks, {}, unpack<finding>(bytes)));
  }
  throw refusal(merge(found), true);
}

}  // namespace

std::vector<std::string> seal(const contribution& mine) {
  std::vector<std::string> values{std::to_string(wire_version), mine.step,
                                  mine.trouble ? pack(*mine.trouble) : "", mine.address};
  values.insert(values.end(), mine.payloads.begin(), mine.payloads.end());
  return values;
}

exchanged unseal(rank_table all) {
  require_one(all.at(version_part), "version",
              {.code = "job.wire_version",
               .reason = "the ranks speak different wire versions",
               .remedy = "run the same release of Parley on all ranks"});
  require_no_trouble(all.at(trouble_part));
  require_one(all.at(step_part), "they are",
              {.code = "job.out_of_step", .reason = "the ranks are out of step"});

  const auto addresses = std::make_shared<const rank_values>(std::move(all.at(address_part)));
  exchanged result{.addresses = [addresses](int rank) { return (*addresses)[rank]; }};
  while (all[version_part][result.first_survivor].empty()) ++result.first_survivor;
  all.erase(all.begin(), all.begin() + first_payload);
  result.payloads = std::move(all);
  return result;
}

exchanged exchange(const std::shared_ptr<bootstrap>& launcher, contribution mine, unsigned number,
                   bootstrap::time_point deadline) {
  launcher_store* const store = launcher->size() > largest_small_job ? launcher->store() : nullptr;
  if (store == nullptr) return unseal(launcher->gather(seal(mine), deadline));

  // What stays with the launcher leaves a mark, so that nobody asks for what is not there.
  const std::string key = fmt::format("address{}", number);
  if (!mine.address.empty()) store->put(key, std::exchange(mine.address, "stored"), deadline);
  exchanged result = unseal(launcher->gather(seal(mine), deadline));
  result.addresses = [launcher, key, marks = std::move(result.addresses)](int rank) {
    if (marks(rank).empty()) return std::string{};
    return launcher->store()->get(rank, key,
                                  std::chrono::steady_clock::now() + patience_for_an_address);
  };
  return result;
}

}  // namespace parley::detail
