// The collective calls of `group`.
#include <algorithm>

#include "base/shuffle.hpp"
#include "collective/formation.hpp"
#include "collective/shared_calls.hpp"
#include "collective/start.hpp"
#include "parley/binding.hpp"
#include "parley/recovery.hpp"

namespace parley {

using detail::collective_group;
using detail::group_state;
using detail::hold;
using detail::operation;
using detail::refuse;
using detail::refuse_rank;
using detail::refuse_tag;

namespace {

collective_group& state_of(const group& members) noexcept { return collective_group::of(members); }

// Null if `ranks` can be a group that has the caller in it.
operation* refuse_bad_list(const group_state& members, std::vector<int> ranks) {
  std::ranges::sort(ranks);
  for (const int rank : ranks) {
    if (rank < 0 || rank >= members.size) return refuse_rank(rank, members.size);
  }
  if (const auto twin = std::ranges::adjacent_find(ranks); twin != ranks.end()) {
    return refuse({errc::invalid_argument, fmt::format("rank {} is listed twice", *twin)});
  }
  if (std::ranges::binary_search(ranks, members.rank)) return nullptr;
  return refuse({errc::invalid_argument,
                 fmt::format("rank {} asks for a subgroup that it is not in", members.rank)});
}

}  // namespace

operation* group::start(detail::collective_call&& call) const {
  detail::shuffle::maybe_pause(detail::shuffle::point::collective);
  return state_->start_if_open(
      [&] { return detail::start_collective(state_of(*this), std::move(call)); });
}

future<void> group::barrier() const { return {start({.kind = kind::barrier}), hold::owning}; }

future<group> group::duplicate() const {
  return {state_->start_if_open([&] { return detail::start_duplicate(state_of(*this)); }),
          hold::owning};
}

future<group> group::duplicate(own_lane_t /*unused*/) const {
  const auto form = [&] { return state_->context->more_lanes.start_duplicate(*this); };
  return {state_->start_if_open(form), hold::owning};
}

future<group> group::split(int colour, int key) const {
  return {state_->start_if_open([&] { return detail::start_split(state_of(*this), colour, key); }),
          hold::owning};
}

future<group> group::split_by_host() const { return split(state_->members->host_of(rank_)); }

future<group> group::subgroup(std::vector<int> ranks, tag label) const {
  operation* const refused =
      label.value < 0 ? refuse_tag(label) : refuse_bad_list(state_of(*this), ranks);
  const auto form = [&] {
    return detail::start_subgroup(state_of(*this), std::move(ranks), label);
  };
  return {refused != nullptr ? refused : state_->start_if_open(form), hold::owning};
}

future<group> experimental::shrink(const group& members) {
  collective_group& state = state_of(members);
  return {state.start_if_open([&] { return detail::start_shrink(state); }), hold::owning};
}

experimental::pending experimental::start(const group& members, collective_call&& call) {
  detail::shuffle::maybe_pause(detail::shuffle::point::collective);
  collective_group& state = state_of(members);
  return pending(
      state.start_if_open([&] { return detail::start_collective(state, std::move(call)); }));
}

void experimental::run(const group& members, collective_call&& call) {
  detail::shuffle::maybe_pause(detail::shuffle::point::collective);
  collective_group& state = state_of(members);
  call.is_blocking = detail::this_code.may_serve();
  const bool is_driven = call.is_blocking && call.combine.is_user_code;
  if (is_driven && detail::try_short_user_reduction(state, call)) return;
  operation* const started =
      state.start_if_open([&] { return detail::start_collective(state, std::move(call)); });
  if (started == nullptr) return;
  detail::future_base result(started, hold::owning);
  // Only a refusal has no lane. Any other call with a user's operation takes the general engine.
  if (is_driven && started->home != nullptr) static_cast<detail::collective*>(started)->drive();
  result.consume();
}

}  // namespace parley
