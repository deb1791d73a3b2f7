#pragma once

#include <string>

#include "parley/component/settings.hpp"
#include "selection/rank_values.hpp"

// The settings with which ranks that differ would wait for each other for ever.
namespace parley::detail {

std::string pack_shared_settings(const settings& config, bool is_one_job);

/// Throws a `refusal` that is the same on all ranks.
void require_equal_settings(const rank_values& packed);

}  // namespace parley::detail
