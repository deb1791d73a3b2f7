#include "messaging/unexpected_queue.hpp"

#include "base/block_cache.hpp"
#include "messaging/early_fetch.hpp"

namespace parley::detail {
namespace {

// The pool would round a larger message up to more than its sender was charged.
constexpr std::size_t largest_pooled = message_overhead;

constexpr std::size_t most_spare_bytes = std::size_t{1} << 20U;
constexpr int longest_wildcard_search = 16;

}  // namespace

unexpected_queue::~unexpected_queue() {
  while (first() != nullptr) take(*first());
  while (spares_ != nullptr) ::operator delete(std::exchange(spares_, spares_->next));
}

unexpected_queue::handle unexpected_queue::make(match_key key, std::size_t size,
                                                std::size_t stored_size) {
  const std::size_t whole = sizeof(unexpected_message) + stored_size;
  void* block = nullptr;
  if (whole <= largest_pooled) {
    block = block_cache::take(largest_pooled);
  } else if (whole == spare_size_ && spares_ != nullptr) {
    block = std::exchange(spares_, spares_->next);
    spare_bytes_ -= whole;
  } else {
    block = ::operator new(whole);
  }
  return {new (block) unexpected_message{
              .key = key, .sent_tag = key.tag, .size = size, .stored_size = stored_size},
          {this}};
}

void unexpected_queue::destroy(unexpected_message* message) noexcept {
  if (message->fetched != nullptr) message->fetched->hand_over(nullptr);
  const std::size_t whole = sizeof(unexpected_message) + message->stored_size;
  if (whole <= largest_pooled) return block_cache::give_back(message, largest_pooled);
  if (spares_ == nullptr) spare_size_ = whole;
  if (whole == spare_size_ && spare_bytes_ + whole <= most_spare_bytes) {
    spares_ = new (message) spare_block{spares_};
    spare_bytes_ += whole;
    return;
  }
  ::operator delete(message);
  if (whole == spare_size_) return;
  // Another size takes over as it displaces them.
  ::operator delete(std::exchange(spares_, spares_->next));
  spare_bytes_ -= spare_size_;
}

unexpected_message& unexpected_queue::append(handle made) {
  table_.insert(*made);
  unexpected_message& message = *made.release();
  arrivals_.append<&unexpected_message::in_arrivals>(message);
  if (index_) index(message);
  return message;
}

unexpected_queue::handle unexpected_queue::take(unexpected_message& message) noexcept {
  table_.erase(message);
  arrivals_.erase<&unexpected_message::in_arrivals>(message);
  if (index_) [[unlikely]] {
    unindex(message);
    if (first() == nullptr) index_.reset();
  }
  return {&message, {this}};
}

// No search with wildcards looks for the new key.
void unexpected_queue::change_key(unexpected_message& message, match_key key) {
  unindex(message);
  table_.erase(message);
  message.key = key;
  table_.insert(message);
}

void unexpected_queue::move_forward(unexpected_message& message) noexcept {
  const auto is_later = [&](const unexpected_message& other) {
    return other.sequence > message.sequence;
  };
  table_.move_forward(message, is_later);
  arrivals_.erase<&unexpected_message::in_arrivals>(message);
  arrivals_.insert<&unexpected_message::in_arrivals>(message, is_later);
  if (message.indexed == nullptr) return;
  for (wildcard_entries::entry& each : message.indexed->all) {
    index_->move_forward(each, [&](const auto& other) { return is_later(*other.message); });
  }
}

unexpected_message* unexpected_queue::find_with_wildcards(match_key wanted) {
  if (!index_) {
    unexpected_message* each = first();
    for (int steps = 0; steps < longest_wildcard_search; ++steps, each = each->in_arrivals.next) {
      if (each == nullptr || accepts(wanted, each->key)) return each;
    }
    index_ = std::make_unique<match_table<wildcard_entries::entry>>();
    for (each = first(); each != nullptr; each = each->in_arrivals.next) index(*each);
  }
  const wildcard_entries::entry* const found = index_->oldest(wanted);
  return found != nullptr ? found->message : nullptr;
}

void unexpected_queue::index(unexpected_message& message) {
  message.indexed = new wildcard_entries;
  auto* entry = message.indexed->all.data();
  for (const match_key pattern : wildcard_keys_for(message.key)) {
    *entry = {.key = pattern, .message = &message};
    index_->insert(*entry++);
  }
}

void unexpected_queue::unindex(unexpected_message& message) noexcept {
  const std::unique_ptr<wildcard_entries> entries(std::exchange(message.indexed, nullptr));
  if (!entries) return;
  for (wildcard_entries::entry& each : entries->all) index_->erase(each);
}

}  // namespace parley::detail
