#include "runtime/shared_settings.hpp"

#include <algorithm>

#include "base/archive.hpp"
#include "collective/parameters.hpp"
#include "config/runtime_parameters.hpp"
#include "config/wording.hpp"

namespace parley::detail {
namespace {

using setting_list = std::vector<std::string>;  // each as `name=value`

}  // namespace

std::string pack_shared_settings(const settings& config, bool is_one_job) {
  const std::vector<any_parameter> shared = collective_parameters::all();
  setting_list found;
  if (is_one_job) {
    found.emplace_back(config[runtime_parameters::trace_folder].empty() ? "no trace.folder"
                                                                        : "a trace.folder");
  }
  for (const setting& each : config.all()) {
    if (std::ranges::count(shared, each.declared) > 0)
      found.push_back(each.name + '=' + each.value);
  }
  return pack(found);
}

void require_equal_settings(const rank_values& packed) {
  if (packed.kinds().size() == 1) return;
  const auto first = unpack<setting_list>(packed.kinds()[0]);
  const auto other = unpack<setting_list>(packed.kinds()[1]);
  const auto [expected, given] = std::ranges::mismatch(first, other);
  const int rank = packed.ranks_by_kind()[1].front();
  throw refusal(describe(severity::error, {rank}, {},
                         {.code = "setting.differs",
                          .reason = "it has " + *given + ", and rank 0 has " + *expected,
                          .remedy = "give all ranks the same value"}),
                true);
}

}  // namespace parley::detail
