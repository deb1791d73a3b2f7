#pragma once

#include <cstdint>
#include <string>

#include "parley/detail/methods.hpp"
#include "parley/homes.hpp"

namespace parley {

/// What `collection::balance` has done. It is the same on all ranks.
struct balance_result {
  std::uint64_t moved = 0;      ///< How many objects have changed their rank.
  double imbalance_before = 1;  ///< The largest load of a rank, over the mean.
  double imbalance_after = 1;   ///< The same, if each object's load stays as it was.
};

/// The object that has one key, wherever it lives. It is valid as long as its collection.
template <class Key, class T>
class object_ref {
 public:
  /// For Parley's own use.
  object_ref(const detail::object_store<Key, T>& store, Key key)
      : store_(&store), key_(std::move(key)) {}

  /// Runs `Method` with no reply, as `function::post` does. A missing key or an exception ends the
  /// job.
  template <auto Method, class... Given>
  [[gnu::always_inline]] void post(Given&&... given) const {
    using method = detail::method_action<Key, T, Method>;
    detail::as_arguments<typename method::parameters>::apply(
        [this](const auto&... each) {
          store_->template post<method>(key_, detail::hash_of(key_), each...);
        },
        std::forward<Given>(given)...);
  }

  /// Runs `Method`, and gives its result. It fails with `errc::no_such_key`, or as
  /// `function::call`.
  template <auto Method, class... Given>
  auto call(Given&&... given) const {
    using method = detail::method_action<Key, T, Method>;
    return detail::as_arguments<typename method::parameters>::apply(
        [this](const auto&... each) {
          return store_->template call<method>(key_, detail::hash_of(key_), each...);
        },
        std::forward<Given>(given)...);
  }

  /// Where it lives, or would be inserted, until the next `balance` or `restore`.
  [[nodiscard]] int rank() const { return store_->rank_of(key_, detail::hash_of(key_)); }

 private:
  const detail::object_store<Key, T>* store_;
  Key key_;
};

/// What any rank and any thread can do to a collection. A copy refers to it, and does not own it.
///
/// All that one thread sends for one key runs in order. While `balance`, a checkpoint or a restore
/// is under way, these throw `errc::object_busy`, except inside the group's methods and functions.
template <class Key, class T>
class collection_ref {
 public:
  /// The object with that key.
  object_ref<Key, T> operator[](Key key) const { return {*store_, std::move(key)}; }

  /// Copies `object` to the rank of its key, with no reply. A key that is taken ends the job.
  void insert(detail::key_argument<Key> key, const T& object) const {
    store_->template post<detail::inserting<Key, T, true>>(key, detail::hash_of(key), object);
  }

  /// The same, and says whether the key was free. If not, nothing changes.
  future<bool> try_insert(detail::key_argument<Key> key, const T& object) const {
    return store_->template call<detail::inserting<Key, T, false>>(key, detail::hash_of(key),
                                                                   object);
  }

  /// Takes the key out, with no reply. The object is destroyed once its suspended methods have
  /// ended. A missing key ends the job.
  void erase(detail::key_argument<Key> key) const {
    store_->template post<detail::erasing<Key, T, true>>(key, detail::hash_of(key));
  }

  /// The same, and says whether the key was there.
  future<bool> try_erase(detail::key_argument<Key> key) const {
    return store_->template call<detail::erasing<Key, T, false>>(key, detail::hash_of(key));
  }

  /// Whether an object has that key.
  future<bool> contains(detail::key_argument<Key> key) const {
    return store_->template call<detail::testing_key<store_type>>(key, detail::hash_of(key));
  }

  /// How many objects all ranks have. It is not collective.
  future<std::uint64_t> size() const {
    return store_->template call_on_all<detail::counting<store_type>>(std::identity{});
  }

  /// Posts `Method` to every object. One rank calls it.
  template <auto Method, class... Given>
  void broadcast(Given&&... given) const {
    using all = detail::broadcasting<Key, T, Method>;
    detail::as_arguments<typename all::parameters>::apply(
        [this](const auto&... each) { store_->template post_to_all<all>(each...); },
        std::forward<Given>(given)...);
  }

  /// Calls `Method` of every object, and combines the results in any order. It is not collective.
  /// With no objects it gives a default-constructed result.
  ///
  /// The operation is one of `parley::op`, or takes two results and has no state, as `std::plus<>`.
  template <auto Method, class Operation, class... Given>
  auto reduce(Operation /*operation*/, Given&&... given) const {
    using all = detail::reducing<Key, T, Method, Operation>;
    static_assert(std::is_empty_v<Operation>,
                  "the operation runs on other ranks, so it can capture nothing");
    static_assert(!detail::is_deferred<typename all::method::returned>,
                  "reduce cannot call a coroutine");
    const auto finish = [](typename all::result total) {
      return std::move(total).value_or(typename all::value{});
    };
    return detail::as_arguments<typename all::parameters>::apply(
        [&](const auto&... each) { return store_->template call_on_all<all>(finish, each...); },
        std::forward<Given>(given)...);
  }

 protected:
  /// For Parley's own use.
  using store_type = detail::object_store<Key, T>;
  /// Likewise.
  explicit collection_ref(store_type* store) noexcept : store_(store) {}

  store_type* store_;  ///< Likewise.
};

/// A method that has this as its first parameter learns its own key, and can use its collection.
/// Callers leave it out. It is valid until the method ends.
template <class Key, class T>
class self : public collection_ref<Key, T> {
 public:
  /// For Parley's own use.
  self(detail::object_store<Key, T>& store, const Key& key) noexcept
      : collection_ref<Key, T>(&store), key_(&key) {}

  /// That of the object whose method runs.
  [[nodiscard]] const Key& key() const noexcept { return *key_; }

 private:
  const Key* key_;
};

/// Objects with keys, spread over the ranks of a group. Each rank makes its part under one name, as
/// it would register a function, and the group's `quiesce` covers all work on them.
///
/// A key has an `operator==`. Keys, objects and arguments are types that a remote function can
/// take. An object runs one method at a time. A method may be a coroutine, and others may run while
/// it is suspended. Wait for `quiesce` before you destroy the collection.
template <class Key, class T>
class collection : public collection_ref<Key, T> {
  using store_type = detail::object_store<Key, T>;

 public:
  /// Methods run `where` they are placed; on a pool, those of different objects at the same time.
  /// Throws `errc::duplicate_function` if the group has a collection of that name.
  collection(const group& members, const std::string& name, placement where = {},
             homes<Key> first = {})
      : collection(store_type::template make<store_type>({}, members, "collection '" + name + "'",
                                                         where, std::move(first))) {}

  /// The same, `on(application)`.
  collection(const group& members, const std::string& name, homes<Key> first)
      : collection(members, name, {}, std::move(first)) {}

  /// Calls `visit(key, object)` for this rank's objects. Meanwhile no method runs on any of them.
  /// So a call to this collection throws `errc::would_block` there, and a post is kept for later.
  template <class Visit>
  void for_each_local(Visit visit) const {
    this->store_->for_each_local(std::move(visit));
  }

  /// How many objects this rank has.
  [[nodiscard]] std::size_t local_size() const { return this->store_->local_size(); }

  /// Waits as `quiesce` does, and moves objects so that the ranks' loads become even. Collective.
  ///
  /// An object's load is what its member `load()` returns, or else the time that its methods have
  /// taken since the last balance. It fails with `errc::object_busy` if a method stays suspended
  /// for a second while nothing else runs. After any failure but a lost rank, all objects are where
  /// they were.
  future<balance_result> balance() const { return this->store_->balance(); }

  /// For Parley's own use.
  [[nodiscard]] std::shared_ptr<detail::keyed_core> part() const {
    return owned_.get_deleter().kept;
  }

 private:
  using owner = std::unique_ptr<store_type, detail::keyed_closer>;

  explicit collection(owner made) noexcept
      : collection_ref<Key, T>(made.get()), owned_(std::move(made)) {}

  owner owned_;
};

}  // namespace parley
