#pragma once

#include <optional>
#include <string>
#include <vector>

#include "bootstrap/bootstrap.hpp"
#include "core/finding.hpp"

namespace parley::detail {

/// One rank's part in one collective step.
struct contribution {
  std::string step;  ///< What the ranks are doing, in words: `choosing messaging`.
  std::string payload = {};
  std::optional<finding> trouble = {};  ///< Why this rank cannot go on.
};

/// Frames a contribution. The wire version comes first, in decimal and followed by a colon; that
/// much of the format never changes, so that any two builds can name each other's version.
std::string seal(const contribution& mine);

/// The payloads of all ranks, by rank. Throws a `refusal` that is the same on all of them if their
/// wire versions or steps differ, or if one is in trouble.
std::vector<std::string> unseal(const std::vector<std::string>& sealed);

/// Seals, gathers and unseals. Blocks.
std::vector<std::string> exchange(bootstrap& launcher, const contribution& mine,
                                  bootstrap::time_point deadline);

}  // namespace parley::detail
