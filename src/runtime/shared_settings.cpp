#include "runtime/shared_settings.hpp"

#include <algorithm>

#include "base/archive.hpp"
#include "collective/parameters.hpp"
#include "config/registry.hpp"
#include "config/runtime_parameters.hpp"
#include "config/wording.hpp"
#include "parley/component/collective.hpp"
#include "selection/election.hpp"

namespace parley::detail {
namespace {

using setting_list = std::vector<std::string>;  // each as `name=value`

}  // namespace

std::string pack_shared_settings(const settings& config, bool is_one_job) {
  std::vector<any_parameter> shared = collective_parameters::of_framework();
  shared.emplace_back(&collective_parameters::check);
  setting_list found;
  if (is_one_job) {
    found.emplace_back(config[runtime_parameters::trace_folder].empty() ? "no trace.folder"
                                                                        : "a trace.folder");
    found.push_back(as_setting(collective_algorithm::framework,
                               config.components(collective_algorithm::framework)));
    // This comes before the components' parameters, so that two lists that differ do so here.
    std::vector<std::string> names;
    for (const any_component& each : config.known()) {
      if (each.framework != collective_algorithm::framework) continue;
      names.emplace_back(each.name);
      shared.insert(shared.end(), each.parameters.begin(), each.parameters.end());
    }
    found.push_back("the collective components " + joined(names));
    shared.emplace_back(&runtime_parameters::shuffle);
  }
  for (const setting& each : config.all()) {
    if (std::ranges::count(shared, each.declared) > 0)
      found.push_back(each.name + '=' + each.value);
  }
  found.emplace_back("no further parameter");  // a module that cannot be loaded declares none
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
