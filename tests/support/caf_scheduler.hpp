#pragma once

#include <caf/actor_system.hpp>
#include <caf/config.hpp>

#if CAF_MAJOR_VERSION >= 1
#include <caf/detail/test_coordinator.hpp>
#else
#include <caf/scheduler/test_coordinator.hpp>
#endif

// CAF's scheduler "testing". The shared library of 1.x exports none of its functions.
namespace parley::test {

#if CAF_MAJOR_VERSION >= 1

inline auto& jobs_of(caf::actor_system& system) {
  return static_cast<caf::detail::test_coordinator&>(system.scheduler()).jobs;
}

inline void run_first_job(caf::actor_system& system) {
  caf::resumable* const job = jobs_of(system).front();
  jobs_of(system).pop_front();
  job->resume(&system.scheduler(), 1) == caf::resumable::resume_later
      ? jobs_of(system).push_front(job)
      : intrusive_ptr_release(job);
}

inline void advance_time(caf::actor_system& system, caf::timespan time) {
  auto& clock = static_cast<caf::detail::test_actor_clock&>(system.clock());
  clock.current_time += time;
  while (!clock.actions.empty() && clock.actions.begin()->first <= clock.current_time)
    clock.actions.extract(clock.actions.begin()).mapped().run();
}

#else

inline auto& scheduler_of(caf::actor_system& system) {
  return static_cast<caf::scheduler::test_coordinator&>(system.scheduler());
}

inline auto& jobs_of(caf::actor_system& system) { return scheduler_of(system).jobs; }

inline void run_first_job(caf::actor_system& system) { scheduler_of(system).run_once(); }

inline void advance_time(caf::actor_system& system, caf::timespan time) {
  scheduler_of(system).advance_time(time);
}

#endif

}  // namespace parley::test
