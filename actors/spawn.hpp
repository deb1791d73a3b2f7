#pragma once

#include "core/registry.hpp"
#include "diagnostics/outlet.hpp"
#include "messages.hpp"
#include "progress/rota.hpp"
#include "rank_setup.hpp"

// How each actor is made. All run until they are sent an exit message.
namespace parley::detail {

component_actor spawn_component(caf::actor_system& system, any_component hosted,
                                shared_setup setup);

/// It spawns an actor for each of `components` that is of its framework, and ends them with itself.
selector_actor spawn_selector(caf::actor_system& system, std::string_view framework,
                              const std::vector<any_component>& components,
                              membership_actor membership, shared_setup setup);

/// `patience` is for each step of the start.
membership_actor spawn_membership(caf::actor_system& system, std::shared_ptr<errands> helpers,
                                  duration patience, job_ending ending);

logger_actor spawn_logger(caf::actor_system& system, settings config,
                          std::shared_ptr<const outlet> destination);

/// It has a thread of its own, and ends when it is told to stop.
progress_actor spawn_progress(caf::actor_system& system, rota& duties, control& plane);

/// Replaces CAF's default handlers, which print to standard output.
void silence(caf::scheduled_actor& self);

}  // namespace parley::detail
