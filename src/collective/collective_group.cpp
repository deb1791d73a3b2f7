// The beginning and the end of a group's life.
#include "collective/collective_group.hpp"

#include <numeric>

#include "collective/choice.hpp"
#include "collective/shortcut.hpp"
#include "collective/start.hpp"

namespace parley::detail {
namespace {

// Each sum gives the messages that are under way a round trip's time to arrive.
constexpr int most_sums_to_retire = 64;

void discard_unreceived(collective_group& state) {
  std::uint32_t count = 0;
  state.engine->matching().discard([&](match_key key, bool /*is_announced*/) {
    const bool is_own = state.owns(key.context) && is_the_programs(traffic_in(key.context));
    count += is_own ? 1 : 0;
    return is_own;
  });
  state.received += count;
}

// The contexts can serve another group once no message can come on them. A sum is complete only
// when every rank is done with the group, and it says how many messages no rank has taken yet. Its
// second term shows whether all ranks have called the same collectives.
routine retire(team all) {
  collective_group& state = all.run->members();
  const std::uint32_t hash = state.calls.checksum();
  state.comparison->answer_claims(state);
  for (int sums = 0; sums < most_sums_to_retire; ++sums) {
    std::array<std::uint32_t, 2> sum{state.sent - state.received, hash};
    co_await allreduce(all, bytes_of(sum), bytes_of(sum));
    if (!all.has_failed() && sum[1] != hash * static_cast<std::uint32_t>(all.size)) {
      // No such message comes. The wait keeps the history until the mismatch is declared.
      state.comparison->claim_all_calls(state);
      all.receive(all.after(all.rank, 1), writable_bytes{});
      co_await all.settle();
    }
    if (all.has_failed()) {
      state.lease.forfeit();
      co_return;
    }
    if (sum[0] == 0) co_return;
    discard_unreceived(state);
  }
  // Some are slow, or a rank has discarded them uncounted as it ended its runtime.
  state.context->lost.abandon_contexts(state.user_context, errc::closed);
  state.lease.forfeit();
}

}  // namespace

group collective_group::make(const std::shared_ptr<lane_context>& lives_on,
                             std::shared_ptr<const member_list> list,
                             const collective_tuning& tuning, std::uint64_t id, context_lease own,
                             std::vector<std::uint32_t> contexts) {
  auto& made = *new collective_group(lives_on, std::move(list), std::move(own));
  made.id = id;
  made.contexts = std::move(contexts);
  made.tuning = tuning;
  made.shortcuts = short_ways_of(made);
  return adopt(made);
}

group collective_group::make_world(const std::shared_ptr<lane_context>& lives_on,
                                   const collective_algorithm* outside) {
  const job& ranks = lives_on->ranks;
  std::vector<int> everyone(static_cast<std::size_t>(ranks.size));
  std::iota(everyone.begin(), everyone.end(), 0);
  collective_tuning tuning = collective_tuning::from(lives_on->config, ranks);
  tuning.outside = outside;
  const lane::guard held(*lives_on->home);
  return make(lives_on, std::make_shared<member_list>(std::move(everyone), ranks), tuning);
}

void collective_group::end() noexcept {
  if (is_world() || std::exchange(is_retiring, true) || loss != errc{} || context->is_ending ||
      home->is_closed()) {
    context->unregister_group(*this);
    if (loss != errc{} && !is_world()) context->lost.abandon_contexts(user_context, loss);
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
