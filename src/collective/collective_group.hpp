#pragma once

#include "collective/call_spans.hpp"
#include "collective/comparison.hpp"
#include "collective/shared_queue.hpp"
#include "collective/tuning.hpp"
#include "collective/turn_window.hpp"
#include "group/group_state.hpp"

namespace parley::detail {

/// A group's state with what its collectives need. Every group is one, since it takes a collective
/// to make a group and to end it.
struct collective_group final : group_state {
  using group_state::group_state;

  /// With the lane held. `contexts` are each rank's first.
  static group make(const std::shared_ptr<lane_context>& lives_on,
                    std::shared_ptr<const member_list> list, const collective_tuning& tuning,
                    std::uint64_t id = 0, context_lease own = {},
                    std::vector<std::uint32_t> contexts = {});

  /// Without the lane. `outside` may be null, and lives for as long as the lane is open.
  static group make_world(const std::shared_ptr<lane_context>& lives_on,
                          const collective_algorithm* outside);

  static collective_group& of(group_state& state) noexcept {
    return static_cast<collective_group&>(state);
  }
  static collective_group& of(const group& handle) noexcept { return of(group_state::of(handle)); }

  /// Counts and traces a collective that begins.
  [[gnu::always_inline]] void note_call(std::uint64_t number, const call_signature& called) {
    const std::uint64_t bytes = called.size != call_signature::any_size ? called.size : 0;
    counters::collective_calls& sum = counts_of(called.kind());
    ++sum.calls;
    sum.bytes += bytes;
    if (trace::is_on()) spans.begin(*this, number, called.kind(), bytes);
  }

  [[nodiscard]] counters::collective_calls& counts_of(collective_kind kind) const noexcept {
    return home->counts().collectives[static_cast<std::size_t>(kind)];
  }

  /// See `turn_window::leave`.
  void end_turn(std::uint64_t number, errc outcome) noexcept {
    spans.end(number);
    turns.leave(number, calls, outcome);
  }

  call_log calls;
  turn_window turns;
  std::uint64_t next_checkpoint = 0;  ///< The turn of which `comparison` wants to hear.
  std::uint64_t calls_at_last_failure = 0;
  int quiesce_waves = 0;  ///< That are running. They have a turn, but are not in `turns`.
  bool has_had_windows = false;
  int fences_running = 0;
  std::uint32_t fences_begun = 0;  ///< Of all its windows, their closes included. It wraps.
  int subgroups_started = 0;
  collective_tuning tuning{};
  short_ways shortcuts;
  std::unique_ptr<shared_queue> shared;  ///< Null until it has earned an area,
  std::uint32_t shared_use = 0;          ///< by this measure of its calls.
  call_comparison* comparison = &context->get<call_comparison>();
  call_spans spans;

 private:
  void end() noexcept override;
};

}  // namespace parley::detail
