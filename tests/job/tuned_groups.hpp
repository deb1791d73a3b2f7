#pragma once

#include "collective/collective_group.hpp"
#include "collective/parameters.hpp"
#include "job/job.hpp"

namespace parley::test {

/// A duplicate that behaves as if the job had been started with this setting.
inline group with_setting(const group& ranks, detail::any_parameter declared,
                          detail::parameter_value value) {
  group tuned = ranks.duplicate().get();
  detail::collective_group& state = detail::collective_group::of(tuned);
  detail::settings config = state.config();
  config.set(declared, std::move(value), "test");
  const detail::lane::guard held(*state.home);
  state.tuning = detail::collective_tuning::from(config, state.ranks());
  return tuned;
}

/// A duplicate whose collectives take shared memory from the first on, if they can at all.
inline group in_shared_memory(const group& ranks) {
  return with_setting(ranks, &detail::collective_parameters::shared_memory, std::string("always"));
}

inline std::uint64_t bytes_sent_by(const group& ranks, bool to_other_hosts_only = false) {
  const detail::collective_group& state = detail::collective_group::of(ranks);
  const detail::lane::guard held(*state.home);
  std::uint64_t total = 0;
  for (int peer = 0; peer < state.ranks().size; ++peer) {
    if (to_other_hosts_only && state.ranks().shares_host_with(peer)) continue;
    total += state.engine->traffic().with(peer).sent.bytes;
  }
  return total;
}

}  // namespace parley::test
