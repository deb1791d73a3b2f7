#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "parley/detail/container_store.hpp"

namespace parley {

/// What all containers have. Their values never move, and otherwise they work as a `collection`:
/// each rank makes its part under one name, any thread may use it, and `quiesce` covers its
/// updates. Nothing here is collective.
///
/// Operations, visitors and orders run on other ranks, so they are types with no state: one of
/// `parley::op`, `std::plus<>`, or a lambda that captures nothing.
template <class Key, class Value>
class distributed_container {
 public:
  /// How many keys all ranks have.
  future<std::uint64_t> size() const {
    store_->flush();
    return store_->template call_on_all<detail::counting<plain_store>>(std::identity{});
  }

  /// Whether it has that key.
  future<bool> contains(detail::key_argument<Key> key) const {
    return store_->template call_in_order<detail::testing_key<plain_store>>(key);
  }

  /// The rank that holds that key.
  [[nodiscard]] int rank_of(detail::key_argument<Key> key) const {
    return store_->rank_of(key, detail::hash_of(key));
  }

  /// How many keys this rank has.
  [[nodiscard]] std::size_t local_size() const { return store_->local_size(); }

  /// Calls `visit(key, value)` for this rank's keys, or `visit(key)` in a set. What arrives for
  /// this container meanwhile waits, so `visit` may update it, but cannot ask it: that throws
  /// `errc::would_block`.
  template <class Visit>
  void for_each_local(Visit visit) const {
    if constexpr (std::is_same_v<Value, detail::nothing>) {
      store_->for_each_local([&](const Key& key, detail::nothing /*unused*/) { visit(key); });
    } else {
      store_->for_each_local(std::move(visit));
    }
  }

  /// The `count` keys whose values come first in that order, with those values. Of equal values,
  /// the lower key comes first.
  template <class Order = std::greater<>>
  future<std::vector<std::pair<Key, Value>>> top(std::uint64_t count, Order /*order*/ = {}) const
      requires(!std::is_same_v<Value, detail::nothing>) {
    static_assert(std::is_empty_v<Order>,
                  "the order runs on other ranks, so it can capture nothing");
    store_->flush();
    return store_->template call_on_all<detail::ranking<Key, Value, Order>>(
        [](auto best) { return std::move(best.second); }, count);
  }

  /// For Parley's own use.
  [[nodiscard]] std::shared_ptr<detail::keyed_core> part() const {
    return store_.get_deleter().kept;
  }

 protected:
  /// \cond
  using plain_store = detail::keyed_store<Key, Value>;

  distributed_container(
      const char* kind, const group& members, const std::string& name, placement where,
      homes<Key> first,
      const std::function<void(detail::container_store<Key, Value>&)>& prepare = {})
      : store_(plain_store::template make<detail::container_store<Key, Value>>(
            prepare, members, kind + (" '" + name + "'"), where, std::move(first))) {}

  template <class Visitor, class... Given>
  auto start_visit(auto is_call, detail::key_argument<Key> key, Given&&... given) const {
    static_assert(std::is_empty_v<Visitor>,
                  "the visitor runs on another rank, so it can capture nothing: give it arguments");
    using action = detail::visiting<Key, Value, Visitor, detail::visit_argument<Given>...>;
    return detail::as_arguments<typename action::parameters>::apply(
        [&](const auto&... each) {
          if constexpr (decltype(is_call)::value) {
            return store_->template call_in_order<action>(key, each...);
          } else {
            store_->template post_in_order<action>(key, each...);
          }
        },
        std::forward<Given>(given)...);
  }

  std::unique_ptr<detail::container_store<Key, Value>, detail::keyed_closer> store_;
  /// \endcond
};

/// Values by their keys.
template <class Key, class Value>
class distributed_map : public distributed_container<Key, Value> {
 public:
  /// Updates run `where` they are placed. Throws `errc::duplicate_function` if the name is taken.
  distributed_map(const group& members, const std::string& name, placement where = {},
                  homes<Key> first = {})
      : distributed_container<Key, Value>("map", members, name, where, std::move(first)) {}

  /// Adds the key, unless it is there.
  void insert(detail::key_argument<Key> key, detail::argument_t<Value> value) const {
    this->store_->template post_in_order<detail::storing<Key, Value, false>>(key, value);
  }

  /// Adds the key, or replaces its value.
  void insert_or_assign(detail::key_argument<Key> key, detail::argument_t<Value> value) const {
    this->store_->template post_in_order<detail::storing<Key, Value, true>>(key, value);
  }

  /// Takes the key out, if it is there.
  void erase(detail::key_argument<Key> key) const {
    this->store_->template post_in_order<detail::removing<Key, Value>>(key);
  }

  /// Adds the key, or combines `value` with its value. The operation must be associative and
  /// commutative, since updates of one key combine before they leave this rank.
  template <class Operation>
  void reduce(detail::key_argument<Key> key, Value value, Operation /*operation*/) const {
    this->store_->template reduce<Operation>(key, std::move(value));
  }

  /// Runs `visitor(key, value, given...)` where the key lies. A missing key is added first, with a
  /// default-constructed value. An exception ends the job.
  template <class Visitor, class... Given>
  void visit(detail::key_argument<Key> key, Visitor /*visitor*/, Given&&... given) const {
    this->template start_visit<Visitor>(std::false_type{}, key, std::forward<Given>(given)...);
  }

  /// The same, with a future of the visitor's result or failure.
  template <class Visitor, class... Given>
  auto call(detail::key_argument<Key> key, Visitor /*visitor*/, Given&&... given) const {
    return this->template start_visit<Visitor>(std::true_type{}, key,
                                               std::forward<Given>(given)...);
  }

  /// A copy of the key's value, if it is there.
  future<std::optional<Value>> find(detail::key_argument<Key> key) const {
    return this->store_->template call_in_order<detail::finding_value<Key, Value, false>>(key);
  }
};

/// Keys alone.
template <class Key>
class distributed_set : public distributed_container<Key, detail::nothing> {
 public:
  /// As for `distributed_map`.
  distributed_set(const group& members, const std::string& name, placement where = {},
                  homes<Key> first = {})
      : distributed_container<Key, detail::nothing>("set", members, name, where, std::move(first)) {
  }

  /// Adds the key, unless it is there.
  void insert(detail::key_argument<Key> key) const {
    this->store_->template post_in_order<detail::adding_key<Key>>(key);
  }

  /// Takes the key out, if it is there.
  void erase(detail::key_argument<Key> key) const {
    this->store_->template post_in_order<detail::removing<Key, detail::nothing>>(key);
  }
};

/// How often each key has been added.
template <class Key>
class distributed_counter : public distributed_container<Key, std::int64_t> {
 public:
  /// As for `distributed_map`.
  distributed_counter(const group& members, const std::string& name, placement where = {},
                      homes<Key> first = {})
      : distributed_container<Key, std::int64_t>("counter", members, name, where,
                                                 std::move(first)) {}

  /// Adds to the key's count. Additions to one key combine before they leave this rank.
  void add(detail::key_argument<Key> key, std::int64_t amount = 1) const {
    this->store_->template reduce<std::remove_const_t<decltype(op::sum)>>(key, amount);
  }

  /// Takes the key out, if it is there.
  void erase(detail::key_argument<Key> key) const {
    this->store_->template post_in_order<detail::removing<Key, std::int64_t>>(key);
  }

  /// Zero for a key that is not there.
  future<std::int64_t> count(detail::key_argument<Key> key) const {
    return this->store_->template call_in_order<detail::finding_value<Key, std::int64_t, true>>(
        key);
  }
};

/// A fixed number of values, in equal blocks over the ranks. A bad index throws
/// `errc::out_of_range`.
template <class Value>
class distributed_array : public distributed_container<std::uint64_t, Value> {
  using index_type = std::uint64_t;

 public:
  /// All ranks give the same `length`. Each element begins as `initial`.
  distributed_array(const group& members, const std::string& name, index_type length,
                    const Value& initial = {}, placement where = {})
      : distributed_container<index_type, Value>(
            "array", members, name, where, in_blocks{length},
            [&](auto& store) { fill(store, length, initial); }) {}

  /// Replaces an element.
  void set(index_type index, detail::argument_t<Value> value) const {
    this->store_->template post_in_order<detail::storing<index_type, Value, true>>(index, value);
  }

  /// A copy of an element.
  future<Value> get(index_type index) const {
    return this->store_->template call_in_order<detail::finding_value<index_type, Value, true>>(
        index);
  }

  /// As for `distributed_map`.
  template <class Operation>
  void reduce(index_type index, Value value, Operation /*operation*/) const {
    this->store_->template reduce<Operation>(index, std::move(value));
  }

  /// Likewise.
  template <class Visitor, class... Given>
  void visit(index_type index, Visitor /*visitor*/, Given&&... given) const {
    this->template start_visit<Visitor>(std::false_type{}, index, std::forward<Given>(given)...);
  }

  /// Likewise.
  template <class Visitor, class... Given>
  auto call(index_type index, Visitor /*visitor*/, Given&&... given) const {
    return this->template start_visit<Visitor>(std::true_type{}, index,
                                               std::forward<Given>(given)...);
  }

 private:
  static void fill(detail::container_store<index_type, Value>& store, index_type length,
                   const Value& initial) {
    store.type_suffix = ", " + std::to_string(length) + " times";
    const int rank = store.members.rank();
    const int ranks = store.members.size();
    for (index_type index = length / static_cast<unsigned>(ranks) * static_cast<unsigned>(rank);
         index < length; ++index) {
      const int home = in_blocks{length}(index, ranks);
      if (home > rank) break;
      const std::uint64_t hash = detail::hash_of(index);
      if (home == rank)
        store.shard(store.shard_of(hash)).try_add(index, hash, [&] { return initial; });
    }
  }
};

}  // namespace parley
