#pragma once

#include <fmt/format.h>

#include <cstdlib>

#include "base/environment.hpp"
#include "bootstrap/launcher_signs.hpp"
#include "config/settings_sources.hpp"
#include "parley/group.hpp"
#include "parley/options.hpp"

// For the subcommands that are themselves the ranks of a job.
namespace parley::tool {

/// Under a launcher that cannot be joined, only `-n` makes each process start a job of its own.
inline bool started_by_launcher(bool has_ranks) {
  return !detail::variable("PMI_FD").empty() || !detail::variable("PMI_PORT").empty() ||
         !detail::variable("PMIX_NAMESPACE").empty() ||
         (!has_ranks && detail::sign_of_other_ranks() != nullptr);
}

/// Has rank 0 say so if the launcher has not started the ranks that `-n` asks for.
inline bool has_other_size(const group& world, int asked) {
  if (world.size() != asked && world.rank() == 0) {
    fmt::print(stderr, "parley: error: -n asks for {} ranks, but the launcher has started {}\n",
               asked, world.size());
  }
  return world.size() != asked;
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
