#include "messaging/unexpected_queue.hpp"

#include "messaging/early_fetch.hpp"

namespace parley::detail {
namespace {

constexpr std::size_t most_spare_bytes = std::size_t{1} << 20U;

}  // namespace

unexpected_queue::~unexpected_queue() {
  while (first() != nullptr) take(*first());
  while (spares_ != nullptr) ::operator delete(std::exchange(spares_, spares_->next));
}

void* unexpected_queue::allocate(std::size_t whole) {
  if (whole != spare_size_ || spares_ == nullptr) return ::operator new(whole);
  spare_bytes_ -= whole;
  return std::exchange(spares_, spares_->next);
}

void unexpected_queue::destroy_any(unexpected_message* message) noexcept {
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

// No other message has the new key, and no search with wildcards looks for it.
void unexpected_queue::change_key(unexpected_message& message, match_key key) {
  unindex(message);
  if (message.is_hashed) table_.erase(message);
  message.key = key;
  if (message.is_hashed) table_.insert(message);
}

void unexpected_queue::move_forward(unexpected_message& message) {
  hash_all();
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

void unexpected_queue::hash_all() {
  for (; first_unhashed_ != nullptr; first_unhashed_ = first_unhashed_->in_arrivals.next) {
    table_.insert(*first_unhashed_);
    first_unhashed_->is_hashed = true;
  }
}

unexpected_message* unexpected_queue::find_exactly(match_key wanted) {
  if (unexpected_message* const found = table_.empty() ? nullptr : table_.oldest(wanted))
    return found;
  unexpected_message* each = first_unhashed_;
  for (int steps = 0; steps < longest_linear_search; ++steps, each = each->in_arrivals.next) {
    if (each == nullptr || each->key == wanted) return each;
  }
  hash_all();
  return table_.oldest(wanted);
}

unexpected_message* unexpected_queue::find_with_wildcards(match_key wanted) {
  if (!index_) {
    unexpected_message* each = first();
    for (int steps = 0; steps < longest_linear_search; ++steps, each = each->in_arrivals.next) {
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
  if (entries) {
    for (wildcard_entries::entry& each : entries->all) index_->erase(each);
  }
  if (first() == nullptr) index_.reset();
}

}  // namespace parley::detail
