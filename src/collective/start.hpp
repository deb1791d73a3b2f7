#pragma once

#include <climits>

#include "collective/arguments.hpp"
#include "collective/collective.hpp"

// Starting a group's next collective. The lane is held and open. The operation is never null, and
// may be done already.
namespace parley::detail {

inline int next_tag(int& counter) noexcept {
  return std::exchange(counter, counter + 1 < retirement_tag ? counter + 1 : 0);
}

/// Whether a message is of a collective that has a turn.
constexpr bool has_turn(traffic kind, int tag) noexcept {
  return tag != retirement_tag &&
         (kind == traffic::collective ||
          (kind == traffic::window && tag != window_label(static_cast<std::uint64_t>(tag))));
}

/// Ask `members.turns.is_full()` first: the answer may change to that for the next turn. The
/// other ranks compare `logged`.
[[gnu::always_inline]] inline turn take_turn(collective_group& members,
                                             const call_signature& called,
                                             const call_signature& logged) {
  const turn taken = members.calls.add(logged);
  members.note_call(taken.number, called);
  if (taken.number >= members.next_checkpoint) [[unlikely]] {
    members.comparison->checkpoint(members);
  }
  return taken;
}

[[gnu::always_inline]] inline turn take_turn(collective_group& members,
                                             const call_signature& called) {
  return take_turn(members, called, called);
}

/// Returns the label of its waves, which `start_aside` takes.
inline int take_turn_to_quiesce(collective_group& members) {
  return quiesce_label(take_turn(members, call_signature::of_kind(collective_kind::quiesce)));
}

/// For a collective in a group whose `loss` is set.
operation* refuse_collective(collective_group& members);

/// This alone returns null if the collective has succeeded at once, and has no keeper.
operation* start_collective(collective_group& members, collective_call&& call);

/// The same by the choices that any call can take.
operation* start_by_signature(collective_group& members, collective_call&& call);

// Parts of that, for a call in the general engine.

/// Runs an algorithm on a sound call whose buffers are runs of bytes.
using runner = routine (*)(team all);

routine run_builtin(team all);
routine run_by_messages(team all, runner on_runs = run_builtin);

/// Fails a call with bad arguments, and gives it buffers with which it can still take its steps.
/// Returns false if it cannot know those.
bool make_call_sound(team all);

/// Adds to the counters the bytes of a call that `is_pairwise_list`, which its signature lacks.
void count_list(const collective_group& members, const collective_call& call) noexcept;

/// Replaces the input by a packed copy.
void copy_input(team all);

/// `entry` may be null.
template <class Body>
routine run_after_preliminaries(team all, operation* entry, Body body) {
  all.run->track(entry);
  co_await all.settle();
  if (all.run->members().tuning.check) co_await compare_calls(all);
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
operation* start_in_turn(collective_group& members, collective_call&& call, call_signature called,
                         Body body) {
  const bool is_checked = members.tuning.check;
  // The steps of the check must match, whatever was called.
  const call_signature logged =
      is_checked ? call_signature::of_kind(collective_kind::barrier, call_signature::is_checked)
                 : called;
  const bool is_held = members.turns.is_full();
  const turn taken = take_turn(members, called, logged);
  auto* const run = new collective(members, std::move(call), taken.tag);
  operation* const entry = run->enter(taken.number, is_held);
  return start_running(*run, [&](team all) {
    return is_checked || is_held ? run_after_preliminaries(all, entry, body) : body(all);
  });
}

/// The same for one that takes no turn, but belongs to the window or the `quiesce` that has
/// `label`.
template <class Body>
operation* start_aside(collective_group& members, collective_call&& call, int label, Body body) {
  auto* const run = new collective(members, std::move(call), label);
  run->switch_to(traffic::window, label);
  if (run->is_fence() || has_turn(traffic::window, label)) run->enter_aside();
  return start_running(*run, body);
}

}  // namespace parley::detail
