#pragma once

#include <vector>

#include "parley/component/job.hpp"
#include "parley/component/settings.hpp"
#include "transport/tcp/switchboard.hpp"

// The user's settings for TCP, which the transport and the tethers both obey.
namespace parley::detail::tcp {

std::vector<any_parameter> all_parameters();

switchboard::options options_from(const settings& config);

/// Where to listen for other hosts, best first. Throws `failure` if the job spans hosts and there
/// is none, or if the user's list is a mistake.
std::vector<local_address> outward_addresses(const job& ranks, const settings& config,
                                             const std::vector<local_address>& all);

}  // namespace parley::detail::tcp
