#pragma once

#include <cstdlib>

#include "bootstrap/environment.hpp"
#include "core/settings_sources.hpp"
#include "parley/options.hpp"

// For the subcommands that are themselves the ranks of a job.
namespace parley::tool {

inline bool started_by_launcher() {
  return !detail::variable("PMI_FD").empty() || !detail::variable("PMI_PORT").empty() ||
         !detail::variable("PMIX_NAMESPACE").empty();
}

/// Another launcher knows nothing of this command's `--set` and `--config`.
inline options options_of(const detail::settings_sources& given) {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): there is only one thread so far.
  if (!given.file.empty()) ::setenv("PARLEY_CONFIG", given.file.c_str(), 1);
  options chosen;
  for (const auto& each : given.command_line) chosen.settings[each.name] = each.value;
  return chosen;
}

}  // namespace parley::tool
