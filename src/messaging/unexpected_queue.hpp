#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "base/block_cache.hpp"
#include "messaging/match_table.hpp"
#include "parley/component/bytes.hpp"
#include "parley/detail/operation.hpp"

namespace parley::detail {

class early_fetch;
struct wildcard_entries;

/// A message that no receive has taken yet. Its payload, or its ticket, follows it in memory.
struct unexpected_message {
  match_key key;
  bool announced = false;
  bool lacks_credit : 1 = false;
  bool is_on_device : 1 = false;
  bool is_uncharged = false;  ///< Its sender has the credit for it again, or needed none.
  bool is_hashed = false;
  int sent_tag;  ///< Also once it is claimed.
  std::size_t size;
  std::size_t stored_size;
  std::uint64_t sequence = 0;
  early_fetch* fetched = nullptr;  ///< Has the payload, in place of the ticket; owned.
  wildcard_entries* indexed = nullptr;
  intrusive_list<unexpected_message>::links in_bucket;
  intrusive_list<unexpected_message>::links in_arrivals;

  writable_bytes stored() noexcept { return {reinterpret_cast<std::byte*>(this + 1), stored_size}; }
};

/// A message under each key with wildcards that accepts it.
struct wildcard_entries : pooled {
  struct entry {
    match_key key;
    unexpected_message* message;
    intrusive_list<entry>::links in_bucket;
  };

  std::array<entry, 3> all;
};

/// Owns the unexpected messages, in the order of their arrival. The cost of finding one does not
/// depend on how many there are. They are hashed when a search has been long, and after a long one
/// with wildcards it keeps an index for such searches until it is empty.
class unexpected_queue {
 public:
  struct deleter {
    void operator()(unexpected_message* message) const noexcept { owner->destroy(message); }

    unexpected_queue* owner;
  };

  /// One that is not in the queue.
  using handle = std::unique_ptr<unexpected_message, deleter>;

  unexpected_queue() = default;
  unexpected_queue(const unexpected_queue&) = delete;
  unexpected_queue& operator=(const unexpected_queue&) = delete;
  ~unexpected_queue();

  /// Leaves the `stored_size` bytes to be filled.
  handle make(match_key key, std::size_t size, std::size_t stored_size) {
    const std::size_t whole = sizeof(unexpected_message) + stored_size;
    void* const block =
        whole <= largest_pooled ? block_cache::take(largest_pooled) : allocate(whole);
    return {new (block) unexpected_message{
                .key = key, .sent_tag = key.tag, .size = size, .stored_size = stored_size},
            {this}};
  }

  /// The others follow through `in_arrivals`.
  [[nodiscard]] unexpected_message* first() const noexcept { return arrivals_.first; }

  /// The oldest that `wanted` accepts.
  unexpected_message* find(match_key wanted) {
    if (first() == nullptr || accepts(wanted, first()->key)) return first();
    return has_wildcard(wanted) ? find_with_wildcards(wanted) : find_exactly(wanted);
  }

  unexpected_message& append(handle made) {
    unexpected_message& message = *made.release();
    arrivals_.append<&unexpected_message::in_arrivals>(message);
    if (first_unhashed_ == nullptr) first_unhashed_ = &message;
    if (index_) index(message);
    return message;
  }

  handle take(unexpected_message& message) noexcept {
    if (message.is_hashed) table_.erase(message);
    if (&message == first_unhashed_) first_unhashed_ = message.in_arrivals.next;
    arrivals_.erase<&unexpected_message::in_arrivals>(message);
    if (index_) unindex(message);
    return {&message, {this}};
  }

  void change_key(unexpected_message& message, match_key key);

  /// Moves it before those with a higher `sequence`.
  void move_forward(unexpected_message& message);

 private:
  // The pool would round a larger message up to more than its sender was charged.
  static constexpr std::size_t largest_pooled = message_overhead;

  void destroy(unexpected_message* message) noexcept {
    if (message->fetched != nullptr || sizeof *message + message->stored_size > largest_pooled) {
      return destroy_any(message);
    }
    block_cache::give_back(message, largest_pooled);
  }

  [[gnu::noinline]] void* allocate(std::size_t whole);
  void destroy_any(unexpected_message* message) noexcept;
  unexpected_message* find_exactly(match_key wanted);
  unexpected_message* find_with_wildcards(match_key wanted);
  void hash_all();
  [[gnu::noinline]] void index(unexpected_message& message);
  void unindex(unexpected_message& message) noexcept;

  intrusive_list<unexpected_message> arrivals_;
  unexpected_message* first_unhashed_ = nullptr;  // no later one is hashed either
  match_table<unexpected_message> table_;
  std::unique_ptr<match_table<wildcard_entries::entry>> index_;

  // Blocks of one size. `malloc` would give a backlog's pages back each time that it has drained.
  struct spare_block {
    spare_block* next;
  };
  spare_block* spares_ = nullptr;
  std::size_t spare_size_ = 0;
  std::size_t spare_bytes_ = 0;
};

}  // namespace parley::detail
