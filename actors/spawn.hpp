#pragma once

#include "messages.hpp"

// How each actor is made. All run until they are sent an exit message.
namespace parley::detail {

component_actor spawn_component(caf::actor_system& system, any_component hosted,
                                shared_setup setup);

/// It spawns an actor for each of `components` that is of its framework, and ends them with itself.
selector_actor spawn_selector(caf::actor_system& system, std::string_view framework,
                              const std::vector<any_component>& components,
                              membership_actor membership, shared_setup setup);

/// `patience` is for each step of the start.
membership_actor spawn_membership(caf::actor_system& system, std::shared_ptr<blocking_pool> pool,
                                  duration patience, job_ending ending);

/// These two block, one in the log sink and one in its sleep. So each has a thread of its own,
/// except under a test's scheduler.
enum class thread_choice : bool { shared, own };
logger_actor spawn_logger(caf::actor_system& system, settings config,
                          std::shared_ptr<const log_sink> sink, thread_choice where);

/// It ends when it is told to stop. `cpus` is a mask for its thread.
progress_actor spawn_progress(caf::actor_system& system, std::vector<std::uint64_t> cpus,
                              control& plane, thread_choice where);

/// A mailbox orders what its sender did before what its receiver does. The thread sanitizer cannot
/// see that inside CAF's library, so both sides call this where a message passes something on.
void order_messages() noexcept;

/// Replaces CAF's default handlers, which print to standard output.
void silence(caf::scheduled_actor& self);

}  // namespace parley::detail
