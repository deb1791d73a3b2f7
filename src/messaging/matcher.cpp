#include "messaging/matcher.hpp"

#include <algorithm>
#include <new>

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

operation* matcher::probe(match_key from) {
  auto* const probing = new receive_operation(lane_, *this, from, {});
  if (const unexpected* const message = find_unexpected(from)) {
    answer(*probing, *message);
  } else {
    probes_.push_back(probing);
  }
  return probing;
}

void matcher::answer(receive_operation& probing, const unexpected& message) noexcept {
  probing.received = {
      .source = message.key.peer, .tag = tag{message.key.tag}, .bytes = message.size};
  lane_.complete(probing);
}

void matcher::on_announced(match_key key, std::size_t size, bytes_view ticket) {
  receive_operation* const taker = take_receive(key);
  if (taker == nullptr) return keep(key, size, ticket, true);
  bind(*taker, key, size);
  owner_.fetch(*taker, ticket);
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
  unexpected_.erase(*message);
  arrivals_.erase<&unexpected::in_arrivals>(*message);
  if (message->announced) {
    bind(taker, message->key, message->size);
    owner_.fetch(taker, message->stored());
  } else {
    deliver(taker, message->key, message->stored());
    owner_.release(message->key.peer, message->size);
  }
  destroy(message);
  return true;
}

void matcher::keep(match_key key, std::size_t size, bytes_view stored, bool announced) {
  const std::size_t whole = sizeof(unexpected) + stored.size();
  auto* const message = new (whole <= largest_pooled ? pooled::operator new(whole)
                                                     : ::operator new(whole))
      unexpected{.key = key, .announced = announced, .size = size, .stored_size = stored.size()};
  copy_bytes(message->stored().data(), stored);
  unexpected_.insert(*message);
  arrivals_.append<&unexpected::in_arrivals>(*message);
  std::erase_if(probes_, [&](receive_operation* probing) {
    if (!accepts(probing->key, key)) return false;
    answer(*probing, *message);
    return true;
  });
}

void matcher::withdraw(receive_operation& waiting, errc cause) noexcept {
  if (std::erase(probes_, &waiting) == 0) unpost(waiting);
  lane_.complete(waiting, cause);
}

void matcher::close() {
  for (receive_operation* waiting : receives_.all()) withdraw(*waiting, errc::closed);
  while (!probes_.empty()) withdraw(*probes_.back(), errc::closed);
}

}  // namespace parley::detail
