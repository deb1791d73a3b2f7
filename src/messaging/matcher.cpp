#include "messaging/matcher.hpp"

#include <algorithm>
#include <new>

#include "core/absence.hpp"

namespace parley::detail {
namespace {

// The pool would round a larger message up to more than its sender was charged.
constexpr std::size_t largest_pooled = 128;

bool accepts(match_key wanted, match_key message) noexcept {
  return wanted.context == message.context &&
         (wanted.peer == any_rank || wanted.peer == message.peer) &&
         (wanted.tag == any_tag.value || wanted.tag == message.tag);
}

}  // namespace

bool receive_operation::cancel() noexcept {
  if (matcher_ == nullptr) return false;
  matcher_->withdraw(*this, errc::cancelled);
  return true;
}

void receive_operation::record(trace::kind what) const noexcept {
  trace::add({.value = reinterpret_cast<std::intptr_t>(this),
              .bytes = received.bytes,
              .peer = received.source,
              .lane = static_cast<std::uint8_t>(home->number()),
              .what = what});
}

matcher::~matcher() {
  while (unexpected* const message = arrivals_.first) {
    arrivals_.erase<&unexpected::in_arrivals>(*message);
    destroy(message);
  }
}

void matcher::destroy(unexpected* message) noexcept {
  const std::size_t size = sizeof(unexpected) + message->stored_size;
  size <= largest_pooled ? pooled::operator delete(message, size) : ::operator delete(message);
}

operation* matcher::receive(match_key from, std::unique_ptr<attachment> storage) {
  auto* const posted = new receive_operation(lane_, *this, from, {});
  posted->attached = std::move(storage);
  return post(*posted);
}

operation* matcher::probe(match_key from, std::optional<int> number) {
  auto* const probing = new receive_operation(lane_, *this, from, {});
  if (number) probing->sequence_ = static_cast<std::uint64_t>(*number) + 1;
  if (unexpected* const message = find_unexpected(from)) {
    answer(*probing, *message);
  } else if (!turn_away(*probing)) {
    probes_.push_back(probing);
  }
  return probing;
}

void matcher::answer(receive_operation& probing, unexpected& message) noexcept {
  probing.received = {
      .source = message.key.peer, .tag = tag{message.key.tag}, .bytes = message.size};
  if (probing.sequence_ != 0) {
    unexpected_.erase(message);
    message.key = claimed_key(message.key.peer, static_cast<int>(probing.sequence_ - 1));
    unexpected_.insert(message);
  }
  lane_.complete(probing);
}

void matcher::on_announced(match_key key, std::size_t size, bytes_view ticket) {
  traffic_.note_announced(key.peer, key.tag, size);
  receive_operation* const taker = take_receive(key);
  if (taker == nullptr) {
    if (!keep(key, size, ticket, true)) release_sender(key, size, ticket);
    return;
  }
  fetch(*taker, key, size, ticket);
}

void matcher::fetch(receive_operation& taker, match_key key, std::size_t size, bytes_view ticket) {
  bind(taker, key, size);
  if (trace::is_on()) taker.record(trace::kind::fetch_begin);
  owner_.fetch(taker, ticket);
}

void matcher::unlist(unexpected& message) noexcept {
  unexpected_.erase(message);
  arrivals_.erase<&unexpected::in_arrivals>(message);
  --depth_;
}

void matcher::find_room(receive_operation& taker) noexcept {
  const std::size_t size = taker.received.bytes;
  try {
    if (taker.attached) taker.room = taker.attached->make_room(size);
    if (size > taker.room.size()) taker.failure = errc::truncated;
  } catch (const std::exception&) {
    taker.failure = errc::out_of_memory;
  }
  taker.room = taker.room.first(std::min(size, taker.room.size()));
}

receive_operation* matcher::take_with_wildcards(match_key key) noexcept {
  receive_operation* oldest = receives_.oldest(key);
  for (const match_key pattern :
       {match_key{key.context, any_rank, key.tag}, match_key{key.context, key.peer, any_tag.value},
        match_key{key.context, any_rank, any_tag.value}}) {
    receive_operation* const other = receives_.oldest(pattern);
    if (other != nullptr && (oldest == nullptr || other->sequence_ < oldest->sequence_)) {
      oldest = other;
    }
  }
  if (oldest != nullptr) unpost(*oldest);
  return oldest;
}

matcher::unexpected* matcher::find_unexpected(match_key wanted) noexcept {
  if (!has_wildcard(wanted)) return unexpected_.oldest(wanted);
  unexpected* message = arrivals_.first;
  while (message != nullptr && !accepts(wanted, message->key)) message = message->in_arrivals.next;
  return message;
}

bool matcher::take_unexpected(receive_operation& taker) {
  unexpected* const message = find_unexpected(taker.key);
  if (message == nullptr) return false;
  unlist(*message);
  message->key.tag = message->sent_tag;
  if (message->announced) {
    fetch(taker, message->key, message->size, message->stored());
  } else {
    deliver(taker, message->key, message->stored());
    owner_.release(message->key.peer, message->size);
  }
  destroy(message);
  return true;
}

bool matcher::keep(match_key key, std::size_t size, bytes_view stored, bool announced) {
  if (has_bans_ && is_banned(key, announced)) return false;
  const std::size_t whole = sizeof(unexpected) + stored.size();
  auto* const message =
      new (whole <= largest_pooled ? pooled::operator new(whole) : ::operator new(whole))
          unexpected{.key = key,
                     .announced = announced,
                     .sent_tag = key.tag,
                     .size = size,
                     .stored_size = stored.size()};
  copy_bytes(message->stored().data(), stored);
  unexpected_.insert(*message);
  arrivals_.append<&unexpected::in_arrivals>(*message);
  greatest_depth_ = std::max(greatest_depth_, ++depth_);
  std::erase_if(probes_, [&](receive_operation* probing) {
    if (!accepts(probing->key, message->key)) return false;
    answer(*probing, *message);
    return true;
  });
  return true;
}

void matcher::withdraw(receive_operation& waiting, errc cause) noexcept {
  if (std::erase(probes_, &waiting) == 0) unpost(waiting);
  lane_.complete(waiting, cause);
}

void matcher::close() {
  for (receive_operation* waiting : receives_.all()) withdraw(*waiting, errc::closed);
  while (!probes_.empty()) withdraw(*probes_.back(), errc::closed);
}

std::vector<receive_operation*> matcher::waiting() const {
  std::vector<receive_operation*> all = receives_.all();
  all.insert(all.end(), probes_.begin(), probes_.end());
  return all;
}

std::vector<match_key> matcher::unreceived() const {
  std::vector<match_key> keys;
  for (const unexpected* each = arrivals_.first; each != nullptr; each = each->in_arrivals.next) {
    keys.push_back(each->key);
  }
  return keys;
}

void matcher::release_sender(match_key key, std::size_t size, bytes_view ticket) {
  auto* const sink = new receive_operation(lane_, *this, key, {});
  lane_.continuations().adopt(*sink);
  fetch(*sink, key, size, ticket);
}

void matcher::discard(const std::function<bool(match_key, bool)>& is_unwanted) {
  for (unexpected* next = arrivals_.first; next != nullptr;) {
    unexpected& message = *std::exchange(next, next->in_arrivals.next);
    if (!is_unwanted(message.key, message.announced)) continue;
    unlist(message);
    if (message.announced) {
      release_sender(message.key, message.size, message.stored());
    } else {
      owner_.release(message.key.peer, message.size);
    }
    destroy(&message);
  }
}

void matcher::impose(std::uint32_t context, ban what, errc cause) {
  has_bans_ = true;
  imposed_ban& known = bans_.try_emplace(context, imposed_ban{what, cause}).first->second;
  known.what = std::max(known.what, what);
  discard([this](match_key key, bool is_announced) { return is_banned(key, is_announced); });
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
  const auto found = bans_.find(wanted.context);
  if (found == bans_.end()) return {};
  return found->second.what > ban::wildcards || wanted.peer == any_rank ? found->second.cause
                                                                        : errc{};
}

bool matcher::is_banned(match_key message, bool is_announced) const noexcept {
  const auto found = bans_.find(message.context);
  return found != bans_.end() && found->second.what >= (is_announced ? ban::waiting : ban::all);
}

bool matcher::turn_away(receive_operation& posted) noexcept {
  const errc cause = ban_on(posted.key);
  if (cause == errc{}) return false;
  posted.matcher_ = nullptr;
  lane_.complete(posted, cause);
  return true;
}

}  // namespace parley::detail
