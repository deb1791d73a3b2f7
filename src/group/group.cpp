#include "parley/group.hpp"

#include <fmt/format.h>

#include <unistd.h>

#include "group/group_state.hpp"
#include "group/translation.hpp"
#include "parley/binding.hpp"
#include "parley/recovery.hpp"
#include "platform/mac.hpp"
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

// Only a message that has left counts as sent.
[[gnu::noinline]] operation* send_from_device(group_state& members, int destination, tag label,
                                              const detail::const_buffer_view& data,
                                              bool is_synchronous) {
  operation* const started = members.engine->devices().send(
      members.key_to(destination, detail::traffic::user, label.value), data, is_synchronous);
  if (started == nullptr || started->home != nullptr) ++members.sent;
  return started;
}

/// `Data` is a `bytes_view` or a `const_buffer_view`.
template <class Data>
[[gnu::always_inline]] inline operation* send_data(
    group_state& members, int destination, const Data& data, tag label,
    std::unique_ptr<detail::attachment>* keeper = nullptr) {
  const auto start = [&](detail::match_key to) -> operation* {
    if (detail::const_buffer_view(data).is_on_device()) [[unlikely]] {
      return send_from_device(members, destination, label, detail::const_buffer_view(data), false);
    }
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

template <class Room>
[[gnu::noinline]] operation* receive_into(group_state& members, int source, tag label, Room room) {
  return start_matching(members, source, label, detail::on_match::consumes,
                        [&](detail::matcher& matching, detail::match_key from) {
                          return matching.receive(from, std::move(room));
                        });
}

/// `key_for` turns the key of a user's message into that of the receive.
template <class KeyFor>
operation* receive_into_view(group_state& members, int source, tag label, detail::on_match effect,
                             const detail::buffer_view& room, KeyFor key_for) {
  if (!room.is_on_device()) {
    return start_matching(members, source, label, effect, [&](auto& matching, auto from) {
      return matching.receive(key_for(from), room);
    });
  }
  return start_checked(members, source, label, wildcards::allowed, [&](detail::match_key from) {
    if (from.peer != any_rank) from.peer = members.job_rank(from.peer);
    return members.engine->devices().receive(key_for(from), room, [&](auto& unposted) {
      if (!members.is_world()) detail::translate_source_later(members, unposted, effect);
    });
  });
}

operation* receive_into_view(group_state& members, int source, tag label,
                             const detail::buffer_view& room) {
  return receive_into_view(members, source, label, detail::on_match::consumes, room,
                           std::identity{});
}

// A small message is so little work that the generality above would double it. What follows does
// the commonest cases with next to no stack frame, and leaves all others to that.

/// Takes the lane by its bias, unless that fails or the lane has closed.
[[gnu::always_inline]] inline detail::biased_mutex::thread_flag* enter_quickly(
    lane& home) noexcept {
  detail::biased_mutex::thread_flag* const inside = home.gate().enter_biased();
  if (inside == nullptr || !home.is_closed()) [[likely]] {
    return inside;
  }
  detail::biased_mutex::leave_biased(*inside);
  return nullptr;
}

/// Posts what `make(matcher, key)` returns, or returns null. `source` and `label` are valid.
template <class Make>
[[gnu::always_inline]] inline operation* post_quickly(group_state& members, int source, tag label,
                                                      Make make) noexcept {
  detail::biased_mutex::thread_flag* const inside = enter_quickly(*members.home);
  if (inside == nullptr) return nullptr;
  detail::matcher& matching = members.engine->matching();
  detail::receive_operation* posted = nullptr;
  if (matching.is_clear()) [[likely]] {
    const bool is_world = members.is_world();
    if (!is_world && source != any_rank) source = members.job_rank(source);
    posted = &make(matching, detail::match_key{members.user_context, source, label.value});
    if (!is_world) detail::translate_source_later(members, *posted, detail::on_match::consumes);
    matching.enqueue(*posted);
  }
  detail::biased_mutex::leave_biased(*inside);
  return posted;
}

[[gnu::noinline]] operation* send_bytes(group_state& members, int destination,
                                        detail::bytes_view data, tag label) {
  return send_data(members, destination, data, label);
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
  group_state& members = *state_;
  const bool is_other = static_cast<unsigned>(destination) < static_cast<unsigned>(size_) &&
                        destination != rank_ && label.value >= 0;
  detail::biased_mutex::thread_flag* const inside =
      is_other ? enter_quickly(*members.home) : nullptr;
  if (inside == nullptr) [[unlikely]] {
    return send_bytes(members, destination, data, label);
  }
  const auto leave = [](auto* flag) { detail::biased_mutex::leave_biased(*flag); };
  const std::unique_ptr<detail::biased_mutex::thread_flag, decltype(leave)> held(inside);
  const detail::match_key to{0, destination, label.value};
  return members.engine->send(members.is_world() ? to : detail::translate_destination(members, to),
                              data);
}

operation* group::start_send(int destination, const detail::const_buffer_view& data, tag label,
                             std::unique_ptr<detail::attachment> keeper) const {
  return send_data(*state_, destination, data, label, &keeper);
}

operation* group::start_receive(int source, std::span<std::byte> buffer, tag label) const {
  if (source >= any_rank && source < size_ && (label.value >= 0 || label == any_tag) &&
      detail::block_cache::has_one(sizeof(detail::receive_operation))) [[likely]] {
    const auto make = [&](detail::matcher & matching, detail::match_key from) -> auto& {
      return matching.make_receive(from, buffer);
    };
    if (operation* const posted = post_quickly(*state_, source, label, make)) return posted;
  }
  return receive_into(*state_, source, label, buffer);
}

operation* group::start_receive(int source, const detail::buffer_view& buffer, tag label) const {
  return receive_into_view(*state_, source, label, buffer);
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

std::vector<process_id> processes_of(const group& members) {
  const group_state& state = group_state::of(members);
  const detail::job& ranks = state.ranks();
  const process_id first = detail::process_of(ranks, 0);
  std::vector<process_id> all;
  all.reserve(static_cast<std::size_t>(state.size));
  for (const int rank : state.members->job_ranks()) {
    all.push_back(ranks.is_joint() ? detail::process_of(ranks, rank)
                                   : first + static_cast<process_id>(rank));
  }
  return all;
}

pending send(const group& members, int destination, const const_buffer_view& data, tag label,
             std::unique_ptr<attachment> keeper) {
  return pending(send_data(group_state::of(members), destination, data, label, &keeper));
}

pending send_synchronously(const group& members, int destination, const const_buffer_view& data,
                           tag label) {
  group_state& state = group_state::of(members);
  return pending(start_checked(state, destination, label, wildcards::refused, [&](auto to) {
    if (data.is_on_device()) return send_from_device(state, destination, label, data, true);
    if (!state.is_world()) to = detail::translate_destination(state, to);
    return state.engine->send_synchronously(to, data);
  }));
}

pending receive(const group& members, int source, const buffer_view& buffer, tag label) {
  return pending(receive_into_view(group_state::of(members), source, label, buffer));
}

void pending::receive_again(const group& members, int source, detail::writable_bytes buffer,
                            tag label) {
  auto* const spent = static_cast<detail::receive_operation*>(base_.state());
  group_state& state = group_state::of(members);
  const auto renew = [&](detail::matcher & matching, detail::match_key from) -> auto& {
    spent->renew(*state.home, matching, from, buffer);
    return *spent;
  };
  if (spent == nullptr || post_quickly(state, source, label, renew) == nullptr) [[unlikely]] {
    receive_again_slowly(members, source, buffer, label);
  }
}

void pending::receive_again_slowly(const group& members, int source, detail::writable_bytes buffer,
                                   tag label) {
  auto* const spent = static_cast<detail::receive_operation*>(base_.state());
  group_state& state = group_state::of(members);
  const auto post = [&](detail::matcher& matching, detail::match_key from) {
    if (spent == nullptr) return matching.receive(from, buffer);
    spent->renew(*state.home, matching, from, buffer);
    return matching.post(*spent);
  };
  operation* const started = start_matching(state, source, label, detail::on_match::consumes, post);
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
  return pending(receive_into_view(
      group_state::of(members), source, tag{number}, detail::on_match::leaves, buffer,
      [&](detail::match_key from) { return detail::matcher::claimed_key(from.peer, number); }));
}

}  // namespace experimental
}  // namespace parley
