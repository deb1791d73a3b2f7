#pragma once

#include "platform/topology.hpp"
#include "progress/parameters.hpp"

namespace parley::detail {

/// The CPUs that `progress.placement` gives an actor. Throws `failure` if the machine has none
/// such.
inline cpu_bits place_actor(const settings& config, const placement_question& asked) {
  const std::string& wanted = config[progress_parameters::placement];
  return wanted == "any" ? asked.ranks.cpus : topology_module(config).place(wanted, asked);
}

}  // namespace parley::detail
