#include "messaging/matcher.hpp"

#include <algorithm>
#include <cstring>

#include "messaging/early_fetch.hpp"
#include "reactor/peer_failure.hpp"
#include "reactor/stop_plan.hpp"

namespace parley::detail {

bool receive_operation::cancel() noexcept {
  if (has_matched_) return false;
  matcher_->withdraw(*this, errc::cancelled);
  return true;
}

bool receive_operation::plan_stop(stop_plan& plan) noexcept {
  if (!has_matched_) return plan.cancel_if_pending(*this);
  if (!done()) return plan.refuse(stop_outcome::soon);
  plan.undo([this] { matcher_->put_back(*this); });
  return true;
}

wait_cause receive_operation::describe(int /*depth*/) const noexcept {
  if (has_matched_) return {"receive", received.source, received.tag.value};
  const bool is_probe = std::ranges::count(matcher_->probes_, this) != 0;
  return {is_probe ? "probe" : "receive", key.peer, key.tag};
}

void receive_operation::record(trace::kind what) const noexcept {
  trace::add({.value = reinterpret_cast<std::intptr_t>(this),
              .bytes = received.bytes,
              .peer = received.source,
              .lane = static_cast<std::uint8_t>(home->number()),
              .what = what});
}

receive_operation* matcher::receive(match_key from, const buffer_view& buffer) {
  if (buffer.is_one_run()) return receive(from, buffer.run());
  return post(*new strided_receive(lane_, *this, from, buffer));
}

receive_operation* matcher::receive(match_key from, std::unique_ptr<attachment> storage) {
  auto* const posted = new receive_operation(lane_, *this, from, {});
  posted->attached = std::move(storage);
  return post(*posted);
}

receive_operation* matcher::probe(match_key from, std::optional<int> number) {
  auto* const probing = new receive_operation(lane_, *this, from, {});
  if (number) probing->sequence_ = static_cast<std::uint64_t>(*number) + 1;
  if (unexpected_message* const message = unexpected_.find(from)) {
    answer(*probing, *message);
    probing->finish();
  } else if (!turn_away(*probing)) {
    probes_.push_back(probing);
  }
  return probing;
}

void matcher::answer(receive_operation& probing, unexpected_message& message) {
  probing.received = {
      .source = message.key.peer, .tag = tag{message.key.tag}, .bytes = message.size};
  if (probing.sequence_ == 0) return;
  unexpected_.change_key(message,
                         claimed_key(message.key.peer, static_cast<int>(probing.sequence_ - 1)));
}

[[gnu::flatten]] bool matcher::keep_copy(match_key key, bytes_view payload) {
  return keep(copy_of(key, const_buffer_view(payload)));
}

receive_operation* matcher::on_eager_start(match_key key, std::size_t size,
                                           unexpected_queue::handle& kept) {
  traffic_.note_eager(key.peer, key.tag, size);
  receive_operation* const taker = take_receive(key);
  taker != nullptr ? bind(*taker, key, size) : void(kept = unexpected_.make(key, size, size));
  return taker;
}

bool matcher::on_eager_end(unexpected_queue::handle whole) {
  receive_operation* const taker = take_receive(whole->key);
  if (taker == nullptr) return !keep(std::move(whole));
  deliver(*taker, whole->key, whole->stored());
  return true;
}

bool matcher::on_own(match_key key, const const_buffer_view& data, bool may_keep) {
  receive_operation* const taker = take_receive(key);
  if (taker == nullptr && !may_keep) return false;
  traffic_.note_send(key.peer, key.tag, data.size);
  traffic_.note_eager(key.peer, key.tag, data.size);
  if (taker == nullptr) {
    unexpected_queue::handle copy = copy_of(key, data);
    copy->is_uncharged = true;
    keep(std::move(copy));
    return true;
  }
  bind(*taker, key, data.size);
  if (!data.is_one_run() || !taker->room.is_one_run()) {
    copy_between(taker->room, data.first(taker->room.size));
  } else if (taker->room.size != 0) {
    std::memmove(taker->room.origin, data.origin, taker->room.size);
  }
  taker->finish();
  return true;
}

void matcher::on_announced(match_key key, std::size_t size, bytes_view ticket, delay why) {
  traffic_.note_announced(key.peer, key.tag, size);
  const bool is_on_device = why == delay::on_device;
  if (receive_operation* const taker = take_receive(key)) {
    return fetch(*taker, key, size, ticket, is_on_device);
  }
  unexpected_queue::handle made = copy_of(key, const_buffer_view(ticket));
  made->size = size;
  made->announced = true;
  made->lacks_credit = why == delay::lacks_credit;
  made->is_on_device = is_on_device;
  if (!keep(std::move(made))) release_sender(key, size, ticket, is_on_device);
}

void matcher::fetch(receive_operation& taker, match_key key, std::size_t size, bytes_view ticket,
                    bool is_on_device) {
  if (is_on_device) taker.expect_device();
  bind(taker, key, size);
  if (trace::is_on()) taker.record(trace::kind::fetch_begin);
  is_on_device ? devices->fetch(taker, ticket) : owner_.fetch(taker, ticket);
}

[[gnu::always_inline]] inline unexpected_queue::handle matcher::unlist(
    unexpected_message& message) noexcept {
  --depth_;
  if (!message.announced) {
    bytes_held_ -= message.size + message_overhead;
  } else if (message.lacks_credit) {
    end_stall(message);
  }
  return unexpected_.take(message);
}

void matcher::end_stall(unexpected_message& message) noexcept {
  message.lacks_credit = false;
  const auto found = stalled_.find(message.key.peer);
  if (--found->second == 0) stalled_.erase(found);
}

// Fetching completes no receive but its own, so the list stays as it is.
void matcher::fetch_early(unexpected_message& message) {
  message.announced = false;
  bytes_held_ += message.size + message_overhead;
  message.fetched = new early_fetch(lane_, *this, message.key, message.size);
  fetch(message.fetched->fetcher(), message.key, message.size, message.stored(),
        message.is_on_device);
  --matches_;  // the program has received nothing
}

void matcher::fetch_from_devices(const std::function<bool(int, bytes_view)>& is_due) {
  for (auto* each = unexpected_.first(); each != nullptr; each = each->in_arrivals.next) {
    if (!each->announced || !each->is_on_device || !is_due(each->key.peer, each->stored()))
      continue;
    each->is_uncharged = true;
    fetch_early(*each);
  }
}

void matcher::fetch_stalled(int peer, std::int64_t& credit) {
  if (!is_stalled(peer)) return;
  for (auto* each = unexpected_.first(); each != nullptr && credit > 0;
       each = each->in_arrivals.next) {
    if (!each->lacks_credit || each->key.peer != peer) continue;
    end_stall(*each);
    credit -= static_cast<std::int64_t>(each->size + message_overhead);
    fetch_early(*each);
    if (!is_stalled(peer)) return;
  }
}

void matcher::find_room(receive_operation& taker) noexcept {
  const std::size_t size = taker.received.bytes;
  try {
    taker.room =
        taker.attached ? buffer_view(taker.attached->make_room(size)) : taker.larger_room(size);
    if (size > taker.room.size) taker.failure = errc::truncated;
  } catch (const std::exception&) {
    taker.failure = errc::out_of_memory;
  }
  taker.room.size = std::min(size, taker.room.size);
}

bool matcher::take_unexpected(receive_operation& taker) {
  unexpected_message* const found = unexpected_.find(taker.key);
  if (found == nullptr) return false;
  const unexpected_queue::handle message = unlist(*found);
  message->key.tag = message->sent_tag;
  taker.sequence_ = message->sequence;
  if (message->announced) {
    fetch(taker, message->key, message->size, message->stored(), message->is_on_device);
    return true;
  }
  if (message->fetched != nullptr) [[unlikely]] {
    bind(taker, message->key, message->size);
    std::exchange(message->fetched, nullptr)->hand_over(&taker);
  } else {
    deliver(taker, message->key, message->stored());
  }
  if (!message->is_uncharged) owner_.release(message->key.peer, message->size);
  return true;
}

unexpected_queue::handle matcher::copy_of(match_key key, const const_buffer_view& data) {
  unexpected_queue::handle made = unexpected_.make(key, data.size, data.size);
  data.is_one_run() ? copy_bytes(made->stored().data(), data.run()) : data.pack(0, made->stored());
  return made;
}

// With an `arrival`, the message takes the place that it had then.
bool matcher::keep(unexpected_queue::handle made, std::optional<std::uint64_t> arrival) {
  if (has_bans_ && is_banned(made->key, made->announced)) return false;
  unexpected_message& message = unexpected_.append(std::move(made));
  message.sequence = arrival ? *arrival : next_sequence_++;
  if (arrival) unexpected_.move_forward(message);
  greatest_depth_ = std::max(greatest_depth_, ++depth_);
  if (!message.announced) {
    bytes_held_ += message.size + message_overhead;
  } else if (message.lacks_credit) {
    ++stalled_[message.key.peer];
  }
  if (!probes_.empty()) answer_probes(message);
  return true;
}

// The end of a probe may lead to a receive of the message, so all see it first.
[[gnu::noinline]] void matcher::answer_probes(unexpected_message& message) {
  intrusive_list<receive_operation> answered;
  std::erase_if(probes_, [&](receive_operation* probing) {
    if (!accepts(probing->key, message.key)) return false;
    answer(*probing, message);
    answered.append<&receive_operation::in_bucket>(*probing);
    return true;
  });
  for (receive_operation* next = answered.first; next != nullptr;) {
    std::exchange(next, next->in_bucket.next)->finish();
  }
}

// The message takes the place that it would have had, so one sender's order holds.
void matcher::put_back(const receive_operation& undone) {
  const std::optional<int> source =
      undone.key.context == 0 ? undone.received.source : on_put_back(undone);
  if (!source) return;
  const match_key key{undone.key.context, *source, undone.received.tag.value};
  const buffer_view& room = undone.room;
  unexpected_queue::handle copy =
      room.is_on_device() ? unexpected_.make(key, room.size, room.size) : copy_of(key, room);
  if (room.is_on_device()) devices->read(copy->stored(), room);
  if (receive_operation* const taker = take_receive(key)) {
    taker->sequence_ = undone.sequence_;
    return deliver(*taker, key, copy->stored());
  }
  copy->is_uncharged = true;
  keep(std::move(copy), undone.sequence_);
}

void matcher::withdraw(receive_operation& waiting, errc cause) noexcept {
  if (std::erase(probes_, &waiting) == 0) receives_.erase(waiting);
  waiting.fail(cause);
}

// A receive that ends may end a group, which withdraws and posts others.
void matcher::close() {
  for (std::vector all = waiting(); !all.empty(); all = waiting()) {
    const std::uint64_t visit = ban_visits_;
    for (receive_operation* each : all) {
      withdraw(*each, errc::closed);
      if (visit != ban_visits_) break;
    }
  }
}

std::vector<receive_operation*> matcher::waiting() const {
  std::vector<receive_operation*> all = receives_.all();
  all.insert(all.end(), probes_.begin(), probes_.end());
  return all;
}

std::vector<match_key> matcher::unreceived() const {
  std::vector<match_key> keys;
  for (const auto* each = unexpected_.first(); each != nullptr; each = each->in_arrivals.next) {
    keys.push_back(each->key);
  }
  return keys;
}

void matcher::release_sender(match_key key, std::size_t size, bytes_view ticket,
                             bool is_on_device) {
  auto* const sink = new receive_operation(lane_, *this, key, {});
  lane_.continuations().adopt(*sink);
  fetch(*sink, key, size, ticket, is_on_device);
}

void matcher::discard(const std::function<bool(match_key, bool)>& is_unwanted) {
  for (unexpected_message* next = unexpected_.first(); next != nullptr;) {
    unexpected_message& found = *std::exchange(next, next->in_arrivals.next);
    if (!is_unwanted(found.key, found.announced)) continue;
    const unexpected_queue::handle message = unlist(found);
    if (message->announced) {
      release_sender(message->key, message->size, message->stored(), message->is_on_device);
    } else if (!message->is_uncharged) {
      owner_.release(message->key.peer, message->size);
    }
  }
}

bool matcher::retract(match_key key, std::uint64_t name) {
  for (unexpected_message* each = unexpected_.first(); each != nullptr;
       each = each->in_arrivals.next) {
    if (each->key != key || !each->announced) continue;
    const auto number = *decode<std::uint32_t>(each->stored().first(sizeof(std::uint32_t)));
    if (name != (each->is_on_device ? name_on_device(number) : number)) continue;
    const unexpected_queue::handle message = unlist(*each);
    release_sender(key, message->size, message->stored(), message->is_on_device);
    return true;
  }
  return false;
}

void matcher::impose(std::uint32_t context, ban what, errc cause) {
  has_bans_ = true;
  imposed_ban& known = bans_.try_emplace(context, imposed_ban{what, cause}).first->second;
  known.what = std::max(known.what, what);
  // What an earlier call has left came before the cut.
  std::set<int> cut_off = std::exchange(known.cut_off, {});
  discard([&](match_key key, bool is_announced) {
    return key.context == context && is_banned(key, is_announced);
  });
  known.cut_off.merge(cut_off);
  withdraw_banned();
}

void matcher::interrupt(std::set<std::uint32_t> contexts, errc cause) {
  has_bans_ = true;
  interrupted_ = std::move(contexts);
  interruption_ = cause;
  withdraw_banned();
}

void matcher::lose(int peer) {
  has_bans_ = true;
  lost_.insert(peer);
  withdraw_banned();
}

// A receive that ends may end a group, which imposes bans of its own. That inner visit does the
// rest.
void matcher::withdraw_banned() {
  const std::uint64_t visit = ++ban_visits_;
  for (receive_operation* each : waiting()) {
    if (const errc cause = ban_on(each->key); cause != errc{}) withdraw(*each, cause);
    if (visit != ban_visits_) return;
  }
}

errc matcher::ban_on(match_key wanted) const noexcept {
  if (lost_.contains(wanted.peer)) return loss_of(wanted.peer);
  if (interrupted_.contains(wanted.context)) return interruption_;
  const auto found = bans_.find(wanted.context);
  if (found == bans_.end()) return {};
  return found->second.what > ban::wildcards || wanted.peer == any_rank ? found->second.cause
                                                                        : errc{};
}

// A message that followed a discarded one would be taken for that.
[[gnu::noinline]] bool matcher::is_banned(match_key message, bool is_announced) {
  const auto found = bans_.find(message.context);
  if (found == bans_.end()) return false;
  auto& [what, cause, cut_off] = found->second;
  if (what == ban::waiting && is_announced) cut_off.insert(message.peer);
  return what == ban::all || cut_off.contains(message.peer);
}

bool matcher::turn_away(receive_operation& posted) noexcept {
  const errc cause = ban_on(posted.key);
  if (cause == errc{}) return false;
  posted.fail(cause);
  return true;
}

}  // namespace parley::detail
