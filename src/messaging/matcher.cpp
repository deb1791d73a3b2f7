#include "messaging/matcher.hpp"

#include <algorithm>
#include <new>

#include "reactor/peer_failure.hpp"
#include "reactor/stop_plan.hpp"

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

/// The payload of an announced message, which is fetched before a receive has matched it.
class matcher::early_fetch final : private observer {
 public:
  early_fetch(matcher& table, match_key key, std::size_t size)
      : bytes_(std::make_unique_for_overwrite<std::byte[]>(size)),
        fetcher_(new receive_operation(table.lane_, table, key, {bytes_.get(), size})) {
    fetcher_->follower = this;
  }

  [[nodiscard]] receive_operation& fetcher() const noexcept { return *fetcher_; }

  /// Completes `taker`, which has matched or is null, once the payload is here. Then deletes this.
  void hand_over(receive_operation* taker) noexcept {
    taker_ = taker;
    is_handed_over_ = true;
    if (fetcher_ == nullptr) end();
  }

 private:
  void on_complete(operation& fetcher) noexcept override {
    failure_ = fetcher.failure;
    fetcher_.reset();
    if (is_handed_over_) end();
  }

  void end() noexcept {
    const std::unique_ptr<early_fetch> self(this);
    if (taker_ == nullptr) return;
    if (failure_ != errc{}) return taker_->home->complete(*taker_, failure_);
    copy_bytes(taker_->room.data(), {bytes_.get(), taker_->room.size()});
    taker_->finish();
  }

  std::unique_ptr<std::byte[]> bytes_;
  std::unique_ptr<receive_operation> fetcher_;  // until it completes
  receive_operation* taker_ = nullptr;
  errc failure_{};
  bool is_handed_over_ = false;
};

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
  if (message->fetched != nullptr) message->fetched->hand_over(nullptr);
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

void matcher::on_announced(match_key key, std::size_t size, bytes_view ticket, bool lacks_credit) {
  traffic_.note_announced(key.peer, key.tag, size);
  receive_operation* const taker = take_receive(key);
  if (taker == nullptr) {
    if (!keep(key, size, ticket, true, lacks_credit)) release_sender(key, size, ticket);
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
  if (!message.announced) {
    bytes_held_ -= message.size + message_overhead;
  } else if (message.lacks_credit) {
    end_stall(message);
  }
}

void matcher::end_stall(unexpected& message) noexcept {
  message.lacks_credit = false;
  const auto found = stalled_.find(message.key.peer);
  if (--found->second == 0) stalled_.erase(found);
}

// Fetching completes no receive but its own, so the list stays as it is.
void matcher::fetch_stalled(const std::function<bool(int, std::size_t)>& pay) {
  for (unexpected* each = arrivals_.first; each != nullptr; each = each->in_arrivals.next) {
    if (!each->lacks_credit || !pay(each->key.peer, each->size)) continue;
    end_stall(*each);
    each->announced = false;
    bytes_held_ += each->size + message_overhead;
    each->fetched = new early_fetch(*this, each->key, each->size);
    fetch(each->fetched->fetcher(), each->key, each->size, each->stored());
    --matches_;  // the program has received nothing
  }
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
  taker.sequence_ = message->sequence;
  if (message->announced) {
    fetch(taker, message->key, message->size, message->stored());
  } else if (message->fetched != nullptr) [[unlikely]] {
    bind(taker, message->key, message->size);
    std::exchange(message->fetched, nullptr)->hand_over(&taker);
    owner_.release(message->key.peer, message->size);
  } else {
    deliver(taker, message->key, message->stored());
    if (!message->is_put_back) owner_.release(message->key.peer, message->size);
  }
  destroy(message);
  return true;
}

bool matcher::keep(match_key key, std::size_t size, bytes_view stored, bool announced,
                   bool lacks_credit) {
  if (has_bans_ && is_banned(key, announced)) return false;
  const std::size_t whole = sizeof(unexpected) + stored.size();
  auto* const message =
      new (whole <= largest_pooled ? pooled::operator new(whole) : ::operator new(whole))
          unexpected{.key = key,
                     .announced = announced,
                     .lacks_credit = lacks_credit,
                     .sent_tag = key.tag,
                     .size = size,
                     .stored_size = stored.size(),
                     .sequence = next_sequence_++};
  copy_bytes(message->stored().data(), stored);
  unexpected_.insert(*message);
  arrivals_.append<&unexpected::in_arrivals>(*message);
  greatest_depth_ = std::max(greatest_depth_, ++depth_);
  if (!announced) {
    bytes_held_ += size + message_overhead;
  } else if (lacks_credit) {
    ++stalled_[key.peer];
  }
  std::erase_if(probes_, [&](receive_operation* probing) {
    if (!accepts(probing->key, message->key)) return false;
    answer(*probing, *message);
    return true;
  });
  return true;
}

// The message takes the place that it would have had, so one sender's order holds.
void matcher::put_back(const receive_operation& undone) {
  const std::optional<int> source =
      undone.key.context == 0 ? undone.received.source : on_put_back(undone);
  if (!source) return;
  const match_key key{undone.key.context, *source, undone.received.tag.value};
  // An engine may have cut off the front of the room as it filled that.
  const std::size_t size = undone.received.bytes;
  const bytes_view payload{undone.room.data() + undone.room.size() - size, size};
  if (receive_operation* const taker = take_receive(key)) {
    taker->sequence_ = undone.sequence_;
    return deliver(*taker, key, payload);
  }
  if (!keep(key, size, payload, false)) return;
  unexpected& message = *arrivals_.last;
  message.is_put_back = true;
  message.sequence = undone.sequence_;
  const auto is_later = [&](const unexpected& other) { return other.sequence > message.sequence; };
  unexpected_.move_forward(message, is_later);
  arrivals_.erase<&unexpected::in_arrivals>(message);
  arrivals_.insert<&unexpected::in_arrivals>(message, is_later);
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
    } else if (!message.is_put_back) {
      owner_.release(message.key.peer, message.size);
    }
    destroy(&message);
  }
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
bool matcher::is_banned(match_key message, bool is_announced) {
  const auto found = bans_.find(message.context);
  if (found == bans_.end()) return false;
  auto& [what, cause, cut_off] = found->second;
  if (what == ban::waiting && is_announced) cut_off.insert(message.peer);
  return what == ban::all || cut_off.contains(message.peer);
}

bool matcher::turn_away(receive_operation& posted) noexcept {
  const errc cause = ban_on(posted.key);
  if (cause == errc{}) return false;
  lane_.complete(posted, cause);
  return true;
}

}  // namespace parley::detail
