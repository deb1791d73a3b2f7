#pragma once

#include <climits>

#include "collective/arguments.hpp"
#include "collective/collective.hpp"

// Starting a group's next collective. The lane is held and open. The operation is never null, and
// may be done already.
namespace parley::detail {

/// The tag of the collective with which a group ends. No other has it.
inline constexpr int retirement_tag = INT_MAX;

inline int next_tag(int& counter) noexcept {
  return std::exchange(counter, counter + 1 < retirement_tag ? counter + 1 : 0);
}

operation* start_collective(group_state& members, collective_call&& call);

template <class Body>
routine compare_calls_before(team all, Body body) {
  co_await compare_calls(all);
  if (!all.has_failed()) co_await body(all);
}

template <class Body>
operation* start_running(collective& run, Body body) {
  routine started;
  try {
    started = body(run.everyone());
  } catch (const std::bad_alloc&) {
    run.run_out_of_memory();
  }
  run.begin(std::move(started));
  return &run;
}

/// The same for a collective with an algorithm of its own: `body(team)` returns its `routine`.
template <class Body>
operation* start_in_turn(group_state& members, collective_call&& call, Body body) {
  return start_running(
      *new collective(members, std::move(call), next_tag(members.collectives_started)),
      [&](team all) { return members.tuning.check ? compare_calls_before(all, body) : body(all); });
}

/// The same for one that takes no turn, but belongs to the window that was made at the turn
/// `label`.
template <class Body>
operation* start_aside(group_state& members, collective_call&& call, int label, Body body) {
  auto* const run = new collective(members, std::move(call), label);
  run->switch_to(traffic::window, label);
  return start_running(*run, body);
}

}  // namespace parley::detail
