#include "parley/group.hpp"

#include <fmt/core.h>

#include "group/barrier.hpp"
#include "group/group_state.hpp"

namespace parley {

using detail::group_state;
using detail::hold;
using detail::lane;
using detail::operation;

namespace {

[[gnu::cold]] operation* refuse(const error& cause) {
  auto* const refused = new operation(nullptr);
  refused->failure = static_cast<errc>(cause.code().value());
  refused->exception = std::make_exception_ptr(cause);
  refused->finished.store(true, std::memory_order_relaxed);
  return refused;
}

[[gnu::cold]] operation* refuse_rank(int rank, int size) {
  return refuse({errc::invalid_rank,
                 fmt::format("the group has ranks 0 to {}, and no rank {}", size - 1, rank)});
}

[[gnu::cold]] operation* refuse_tag(tag label) {
  return refuse({errc::invalid_tag, label == any_tag
                                        ? "a message cannot be sent with any_tag"
                                        : fmt::format("tag {} is negative", label.value)});
}

[[gnu::cold]] operation* refuse_closed() { return refuse(error(errc::closed)); }

enum class wildcards : bool { refused, allowed };

// Checks the arguments, and calls `start` with the lane held.
template <class Start>
operation* start_checked(const group_state& members, int peer, tag label, wildcards matching,
                         Start start) {
  const bool lenient = matching == wildcards::allowed;
  if ((peer < 0 || peer >= members.size) && !(lenient && peer == any_rank)) {
    return refuse_rank(peer, members.size);
  }
  if (label.value < 0 && !(lenient && label == any_tag)) return refuse_tag(label);
  const lane::guard held(*members.home);
  if (members.home->is_closed()) return refuse_closed();
  return start(detail::match_key{members.user_context, peer, label.value});
}

}  // namespace

group group_state::make_world(std::shared_ptr<lane> home, messaging& engine, const job& ranks) {
  return group(std::make_shared<group_state>(group_state{.home = std::move(home),
                                                         .engine = &engine,
                                                         .rank = ranks.rank,
                                                         .size = ranks.size,
                                                         .user_context = 0,
                                                         .collective_context = 1}));
}

group::group(std::shared_ptr<group_state> state) noexcept
    : state_(std::move(state)), rank_(state_->rank), size_(state_->size) {}

operation* group::start_send(int destination, std::span<const std::byte> data, tag label) const {
  return start_checked(*state_, destination, label, wildcards::refused,
                       [&](auto to) { return state_->engine->send(to, data); });
}

future<void> group::send_owned(int destination, detail::owned_bytes data, tag label) const {
  const auto send = [&](auto to) {
    operation* const started = state_->engine->send(to, data.bytes);
    if (started != nullptr) started->attached = std::move(data.keeper);
    return started;
  };
  return {start_checked(*state_, destination, label, wildcards::refused, send), hold::owning};
}

operation* group::start_receive(int source, std::span<std::byte> buffer, tag label) const {
  return start_checked(*state_, source, label, wildcards::allowed,
                       [&](auto from) { return state_->engine->receive(from, buffer); });
}

operation* group::start_receive(int source, std::unique_ptr<detail::attachment> storage,
                                tag label) const {
  return start_checked(*state_, source, label, wildcards::allowed, [&](auto from) {
    return state_->engine->receive(from, std::move(storage));
  });
}

future<envelope> group::probe(int source, tag label) const {
  return {start_checked(*state_, source, label, wildcards::allowed,
                        [&](auto from) { return state_->engine->probe(from); }),
          hold::borrowing};
}

future<void> group::barrier() const {
  const lane::guard held(*state_->home);
  return {state_->home->is_closed() ? refuse_closed() : detail::start_barrier(*state_),
          hold::owning};
}

}  // namespace parley
