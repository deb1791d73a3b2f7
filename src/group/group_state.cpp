// The beginning and the end of a group's life.
#include "group/group_state.hpp"

#include <unistd.h>

#include <numeric>

#include "call/service.hpp"
#include "collective/choice.hpp"
#include "collective/shortcut.hpp"
#include "collective/start.hpp"
#include "group/losses.hpp"

namespace parley::detail {
namespace {

// The contexts can serve another group once no message can come on them. The sum is complete only
// when every rank is done with the group, and it says how many messages are still to be discarded.
// Its last term shows whether all ranks have called the same collectives.
routine retire(team all) {
  group_state& state = all.run->members();
  const std::uint32_t hash = state.calls.checksum();
  state.sent.resize(static_cast<std::size_t>(all.size));
  state.sent.push_back(hash);
  state.family->comparison.answer_claims(state);
  const writable_bytes counts = bytes_of(state.sent);
  co_await allreduce(all, counts, counts);
  if (!all.has_failed() && state.sent.back() != hash * static_cast<std::uint32_t>(all.size)) {
    // No such message comes. The wait keeps the history until the mismatch is declared.
    state.family->comparison.claim_all_calls(state);
    all.receive(all.after(all.rank, 1), {});
    co_await all.settle();
  }
  if (all.has_failed()) {
    state.lease.forfeit();
    co_return;
  }
  for (; state.received != state.sent[static_cast<std::size_t>(all.rank)]; ++state.received) {
    all.run->track(
        state.engine->receive({state.user_context, any_rank, any_tag.value}, writable_bytes{}));
    co_await all.settle();
  }
}

void drop_last_copy(group_state* state) noexcept {
  if (state->family->owner != ::getpid()) return;  // a forked child must not speak for its parent
  const std::shared_ptr<lane> home = state->home;
  const lane::guard held(*home);
  --state->family->groups_in_use;
  state->family->calls->on_dropped(*state);
  state->release();
}

}  // namespace

group group_state::make_world(const std::shared_ptr<group_family>& family) {
  const job& ranks = family->ranks;
  std::vector<int> everyone(static_cast<std::size_t>(ranks.size));
  std::iota(everyone.begin(), everyone.end(), 0);
  const lane::guard held(*family->home);
  return adopt(std::make_unique<group_state>(
      group_state{.home = family->home,
                  .engine = family->engine,
                  .rank = ranks.rank,
                  .size = ranks.size,
                  .tuning = collective_tuning::from(family->config, ranks),
                  .members = std::make_shared<member_list>(std::move(everyone), ranks),
                  .family = family}));
}

group group_state::adopt(std::unique_ptr<group_state> made) {
  made->family->lost->examine(*made);
  made->shortcuts = short_ways_of(*made);
  made->family->calls->enrol(*made);
  made->family->comparison.take_over(*made);
  ++made->family->groups_in_use;
  return group({made.release(), drop_last_copy});
}

void group_state::end() noexcept {
  if (is_world() || std::exchange(is_retiring, true) || loss != errc{} || family->is_ending ||
      home->is_closed()) {
    family->calls->strike_off(*this);
    if (loss != errc{} && !is_world()) family->lost->abandon_contexts(user_context, loss);
    delete this;
    return;
  }
  lease.give_up_place();
  // NOLINTNEXTLINE(bugprone-unhandled-exception-at-new): the other ranks would wait for ever
  auto* const run = new collective(
      *this,
      {.kind = collective_kind::allreduce,
       .element_size = sizeof received,
       .combine = builtin_reduction(builtin::sum, number_kind::unsigned_integer, sizeof received)},
      retirement_tag);
  run->begin(retire(run->everyone()));  // which may delete this
  if (run->done()) {
    delete run;
  } else {
    run->home->continuations().adopt(*run);
  }
}

}  // namespace parley::detail
