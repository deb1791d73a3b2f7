#pragma once

#include "parley/other_jobs.hpp"

// Spawning and names, through PMIx. Each does what its namesake in `bootstrap` does.
namespace parley::detail::pmix {

void spawn_job(std::vector<experimental::program> programs, const std::string& parent_port);
std::string port_of_parent();

bool publish_name(const std::string& name, const std::string& port);
bool unpublish_name(const std::string& name);
std::optional<std::string> look_up_name(const std::string& name);

}  // namespace parley::detail::pmix
