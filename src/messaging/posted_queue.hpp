#pragma once

#include <cstdint>
#include <vector>

#include "messaging/match_table.hpp"
#include "messaging/receive_operation.hpp"

namespace parley::detail {

/// The receives that have not matched, which it does not own. Messages mostly come in the order of
/// their receives, so those wait in a list, and are hashed only when a search along it is long. All
/// that are hashed are older than all in the list.
class posted_queue {
 public:
  [[nodiscard]] bool empty() const noexcept { return recent_.first == nullptr && table_.empty(); }

  void append(receive_operation& posted) noexcept {
    recent_.append<&receive_operation::in_bucket>(posted);
  }

  /// Takes the oldest of all, if it accepts `message` and is not hashed.
  [[gnu::always_inline]] receive_operation* take_first(match_key message) noexcept {
    receive_operation* const first = recent_.first;
    if (first == nullptr || !table_.empty() || !accepts(first->key, message)) return nullptr;
    recent_.pop_first<&receive_operation::in_bucket>();
    return first;
  }

  /// The oldest that accepts `message`.
  receive_operation* find(match_key message) {
    if (receive_operation* const found = table_.empty() ? nullptr : find_hashed(message))
      return found;
    receive_operation* each = recent_.first;
    for (int steps = 0; steps < longest_linear_search; ++steps, each = each->in_bucket.next) {
      if (each == nullptr || accepts(each->key, message)) return each;
    }
    hash_all();
    return find_hashed(message);
  }

  void erase(receive_operation& posted) noexcept {
    if (!posted.is_hashed_) return recent_.erase<&receive_operation::in_bucket>(posted);
    posted.is_hashed_ = false;
    table_.erase(posted);
    hashed_wildcards_ -= has_wildcard(posted.key) ? 1 : 0;
  }

  [[nodiscard]] std::vector<receive_operation*> all() const {
    std::vector<receive_operation*> found = table_.all();
    for (auto* each = recent_.first; each != nullptr; each = each->in_bucket.next) {
      found.push_back(each);
    }
    return found;
  }

 private:
  [[gnu::noinline]] receive_operation* find_hashed(match_key message) noexcept {
    receive_operation* oldest = table_.oldest(message);
    if (hashed_wildcards_ == 0) return oldest;
    for (const match_key pattern : wildcard_keys_for(message)) {
      receive_operation* const other = table_.oldest(pattern);
      if (other != nullptr && (oldest == nullptr || other->sequence_ < oldest->sequence_)) {
        oldest = other;
      }
    }
    return oldest;
  }

  [[gnu::noinline]] void hash_all() {
    while (receive_operation* const each = recent_.first) {
      recent_.pop_first<&receive_operation::in_bucket>();
      each->sequence_ = next_sequence_++;
      each->is_hashed_ = true;
      table_.insert(*each);
      hashed_wildcards_ += has_wildcard(each->key) ? 1 : 0;
    }
  }

  intrusive_list<receive_operation> recent_;
  match_table<receive_operation> table_;  // under their keys as given, wildcards included
  std::uint64_t next_sequence_ = 0;
  int hashed_wildcards_ = 0;
};

}  // namespace parley::detail
