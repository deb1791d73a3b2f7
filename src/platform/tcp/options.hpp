#pragma once

#include <vector>

#include "parley/component/job.hpp"
#include "parley/component/settings.hpp"
#include "platform/tcp/connection_manager.hpp"

// The user's settings for TCP, which the transport and the keep-alive connections both obey.
namespace parley::detail::tcp {

std::vector<any_parameter> all_parameters();

connection_manager::options options_from(const settings& config);

/// Those that the user's list allows, best first.
std::vector<local_address> allowed_by(const settings& config, std::vector<local_address> all);

/// Where to listen for other hosts, best first. Throws `failure` if the job spans hosts and there
/// is none, or if the user's list is a mistake.
std::vector<local_address> outward_addresses(const job& ranks, const settings& config,
                                             const std::vector<local_address>& all);

/// One address for each outward interface that has a subnet of its own, best first. The kernel
/// would send all traffic of one subnet through one interface.
std::vector<local_address> separate_networks(const job& ranks, const settings& config,
                                             const std::vector<local_address>& all);

/// Those after the first that are as fast, and over which large messages are striped.
std::vector<local_address> further_rails(const job& ranks, const settings& config,
                                         const std::vector<local_address>& all);

}  // namespace parley::detail::tcp
