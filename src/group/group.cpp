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

/// `Data` is a `bytes_view` or a `const_buffer_view`.
template <class Data>
[[gnu::always_inline]] inline operation* send_data(
    group_state& members, int destination, const Data& data, tag label,
    std::unique_ptr<detail::attachment>* keeper = nullptr) {
  const auto start = [&](detail::match_key to) -> operation* {
    if (!members.is_world()) to = detail::translate_destination(members, to);
    if (destination == members.rank &&
        members.engine->try_send_to_self(to, detail::const_buffer_view(data))) [[unlikely]] {
      return nullptr;
    }
    operation* const started = members.engine->send(to, data);
    if (keeper != nullptr && started != nullptr) started->attached = std::move(*keeper);
    return started;
  };
  return start_checked(members, destination, label, wildcards::refused, start);
}

template <class Post>
[[gnu::always_inline]] inline operation* start_matching(group_state& members, int source, tag label,
                                                        detail::on_match effect, Post post) {
  return start_checked(members, source, label, wildcards::allowed, [&](detail::match_key from) {
    const bool is_world = members.is_world();
    if (!is_world && from.peer != any_rank) from.peer = members.job_rank(from.peer);
    detail::receive_operation* const posted = post(members.engine->matching(), from);
    if (!is_world) detail::translate_source(members, *posted, effect);
    return posted;
  });
}

template <class... Room>
[[gnu::always_inline]] inline operation* receive_into(group_state& members, int source, tag label,
                                                      Room&&... room) {
  return start_matching(members, source, label, detail::on_match::consumes,
                        [&](detail::matcher& matching, detail::match_key from) {
                          return matching.receive(from, std::forward<Room>(room)...);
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
    state->has_no_copies = true;
    if (state->open_receives == 0) state->drop();
  };
  return group({&made, drop_last_copy});
}

void group_state::drop() noexcept {
  --context->groups_in_use;
  is_dropped = true;
  for (const auto& each : context->services()) each->on_group_dropped(*this);
  release();
}

group::group(std::shared_ptr<group_state> state) noexcept
    : state_(std::move(state)), rank_(state_->rank), size_(state_->size) {}

operation* group::start_send(int destination, std::span<const std::byte> data, tag label) const {
  return send_data(*state_, destination, data, label);
}

operation* group::start_send(int destination, const detail::const_buffer_view& data, tag label,
                             std::unique_ptr<detail::attachment> keeper) const {
  return send_data(*state_, destination, data, label, &keeper);
}

operation* group::start_receive(int source, std::span<std::byte> buffer, tag label) const {
  return receive_into(*state_, source, label, buffer);
}

operation* group::start_receive(int source, const detail::buffer_view& buffer, tag label) const {
  return receive_into(*state_, source, label, buffer);
}

operation* group::start_receive(int source, std::unique_ptr<detail::attachment> storage,
                                tag label) const {
  return receive_into(*state_, source, label, std::move(storage));
}

future<envelope> group::probe(int source, tag label) const {
  return {start_matching(*state_, source, label, detail::on_match::leaves,
                         [](auto& matching, auto from) { return matching.probe(from); }),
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

pending send(const group& members, int destination, const const_buffer_view& data, tag label,
             std::unique_ptr<attachment> keeper) {
  return pending(send_data(group_state::of(members), destination, data, label, &keeper));
}

pending send_synchronously(const group& members, int destination, const const_buffer_view& data,
                           tag label) {
  group_state& state = group_state::of(members);
  return pending(start_checked(state, destination, label, wildcards::refused, [&](auto to) {
    if (!state.is_world()) to = detail::translate_destination(state, to);
    return state.engine->send_synchronously(to, data);
  }));
}

pending receive(const group& members, int source, const buffer_view& buffer, tag label) {
  return pending(receive_into(group_state::of(members), source, label, buffer));
}

void pending::receive_again(const group& members, int source, detail::writable_bytes buffer,
                            tag label) {
  operation* const spent = base_.state();
  operation* const started = receive_into(group_state::of(members), source, label, buffer, spent);
  if (started != spent) *this = pending(started);
}

pending claim(const group& members, int source, tag label, int number) {
  if (number < 0) return pending(refuse_tag(tag{number}));
  return pending(
      start_matching(group_state::of(members), source, label, detail::on_match::consumes,
                     [&](auto& matching, auto from) { return matching.probe(from, number); }));
}

// The claim has counted it as received.
pending receive_claimed(const group& members, int source, int number, const buffer_view& buffer) {
  return pending(start_matching(group_state::of(members), source, tag{number},
                                detail::on_match::leaves, [&](auto& matching, auto from) {
                                  return matching.receive(
                                      detail::matcher::claimed_key(from.peer, number), buffer);
                                }));
}

}  // namespace experimental
}  // namespace parley
