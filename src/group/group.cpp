#include "parley/group.hpp"

#include <fmt/core.h>

#include <unistd.h>

#include "group/group_state.hpp"
#include "group/translation.hpp"
#include "parley/binding.hpp"
#include "parley/recovery.hpp"
#include "reactor/lane_set.hpp"
#include "reactor/refusals.hpp"

namespace parley {

using detail::group_state;
using detail::hold;
using detail::lane;
using detail::operation;
using detail::refuse_rank;
using detail::refuse_tag;

namespace {

enum class wildcards : bool { refused, allowed };

// Calls `start` with the lane held and open, if the arguments are good. It takes the key that they
// would have in the world.
template <class Start>
[[gnu::always_inline]] inline operation* start_checked(const group_state& members, int peer,
                                                       tag label, wildcards matching, Start start) {
  const bool lenient = matching == wildcards::allowed;
  if ((peer < 0 || peer >= members.size) && !(lenient && peer == any_rank)) {
    return refuse_rank(peer, members.size);
  }
  if (label.value < 0 && !(lenient && label == any_tag)) return refuse_tag(label);
  return members.start_if_open([&] {
    return start(detail::match_key{members.user_context, peer, label.value});
  });
}

template <auto Send = &detail::messaging::send>
operation* send_bytes(group_state& members, int destination, detail::bytes_view data, tag label,
                      std::unique_ptr<detail::attachment>* keeper = nullptr) {
  return start_checked(members, destination, label, wildcards::refused, [&](detail::match_key to) {
    if (!members.is_world()) [[unlikely]] {
      to = detail::translate_destination(members, to);
    }
    operation* const started = (members.engine->*Send)(to, data);
    if (keeper != nullptr && started != nullptr) started->attached = std::move(*keeper);
    return started;
  });
}

template <class Post>
operation* start_matching(const std::shared_ptr<group_state>& members, int source, tag label,
                          detail::on_match effect, Post post) {
  return start_checked(*members, source, label, wildcards::allowed, [&](detail::match_key from) {
    if (members->is_world()) [[likely]] {
      return post(from);
    }
    if (from.peer != any_rank) from.peer = members->job_rank(from.peer);
    return detail::translate_source(members, *post(from), effect);
  });
}

operation* receive_into(const std::shared_ptr<group_state>& members, int source,
                        std::unique_ptr<detail::attachment> storage, tag label) {
  return start_matching(members, source, label, detail::on_match::consumes, [&](auto from) {
    return members->engine->receive(from, std::move(storage));
  });
}

}  // namespace

group group_state::adopt(group_state& made) {
  made.context->register_group(made);
  const auto drop_last_copy = [](group_state* state) noexcept {
    if (state->context->owner != ::getpid())
      return;  // a forked child must not speak for its parent
    const std::shared_ptr<lane> kept = state->home;
    const lane::guard held(*kept);
    --state->context->groups_in_use;
    state->is_dropped = true;
    for (const auto& each : state->context->services()) each->on_group_dropped(*state);
    state->release();
  };
  return group({&made, drop_last_copy});
}

group::group(std::shared_ptr<group_state> state) noexcept
    : state_(std::move(state)), rank_(state_->rank), size_(state_->size) {}

operation* group::start_send(int destination, std::span<const std::byte> data, tag label) const {
  return send_bytes(*state_, destination, data, label);
}

future<void> group::send_owned(int destination, detail::owned_bytes data, tag label) const {
  return {send_bytes(*state_, destination, data.bytes, label, &data.keeper), hold::owning};
}

operation* group::start_receive(int source, std::span<std::byte> buffer, tag label) const {
  return start_matching(state_, source, label, detail::on_match::consumes,
                        [&](auto from) { return state_->engine->receive(from, buffer); });
}

operation* group::start_receive(int source, std::unique_ptr<detail::attachment> storage,
                                tag label) const {
  return receive_into(state_, source, std::move(storage), label);
}

future<envelope> group::probe(int source, tag label) const {
  return {start_matching(state_, source, label, detail::on_match::leaves,
                         [&](auto from) { return state_->engine->matching().probe(from); }),
          hold::borrowing};
}

std::vector<int> experimental::lost_ranks(const group& members) {
  const group_state& state = group_state::of(members);
  const lane::guard held(*state.home);
  state.home->polling().mail().deliver();  // nobody may be polling
  state.home->siblings().note_losses_seen();
  return state.context->lost.among(state);
}

namespace experimental {

std::vector<int> world_ranks(const group& members) {
  return group_state::of(members).members->job_ranks();
}

pending send(const group& members, int destination, detail::bytes_view data, tag label,
             std::unique_ptr<attachment> keeper) {
  return pending(send_bytes(group_state::of(members), destination, data, label, &keeper));
}

pending send_synchronously(const group& members, int destination, detail::bytes_view data,
                           tag label, std::unique_ptr<attachment> keeper) {
  return pending(send_bytes<&detail::messaging::send_synchronously>(
      group_state::of(members), destination, data, label, &keeper));
}

pending receive(const group& members, int source, std::unique_ptr<attachment> storage, tag label) {
  return pending(receive_into(group_state::shared_by(members), source, std::move(storage), label));
}

pending claim(const group& members, int source, tag label, int number) {
  if (number < 0) return pending(refuse_tag(tag{number}));
  const auto& state = group_state::shared_by(members);
  return pending(start_matching(state, source, label, detail::on_match::consumes, [&](auto from) {
    return state->engine->matching().probe(from, number);
  }));
}

pending receive_claimed(const group& members, int source, int number, detail::writable_bytes buffer,
                        std::unique_ptr<attachment> storage) {
  const auto& state = group_state::shared_by(members);
  // The claim has counted it as received.
  return pending(
      start_matching(state, source, tag{number}, detail::on_match::leaves, [&](auto from) {
        const detail::match_key claimed = detail::matcher::claimed_key(from.peer, number);
        return storage ? state->engine->receive(claimed, std::move(storage))
                       : state->engine->receive(claimed, buffer);
      }));
}

}  // namespace experimental
}  // namespace parley
