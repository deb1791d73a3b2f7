#pragma once

#include <algorithm>

#include "parley/detail/biased_mutex.hpp"
#include "parley/detail/methods.hpp"

// The actions of containers, and the combining of their updates.
namespace parley::detail {

template <class Key, class Value, bool Replaces>
struct storing {
  using parameters = type_list<Value>;
  using result = void;

  [[gnu::always_inline]] static void run(const typename keyed_store<Key, Value>::site& at,
                                         std::tuple<Value>& values) {
    Value& given = std::get<0>(values);
    const auto [place, is_new] = at.own.try_add(at.key, at.hash, [&] { return std::move(given); });
    if (Replaces && !is_new) place->value = std::move(given);
  }
};

template <class Key>
struct adding_key {
  using parameters = type_list<>;
  using result = void;

  [[gnu::always_inline]] static void run(const typename keyed_store<Key, nothing>::site& at,
                                         std::tuple<>& /*values*/) {
    at.own.try_add(at.key, at.hash, [] { return nothing{}; });
  }
};

template <class Key, class Value>
struct removing {
  using parameters = type_list<>;
  using result = void;

  static void run(const typename keyed_store<Key, Value>::site& at, std::tuple<>& /*values*/) {
    if (at.find() != nullptr) at.own.release(at.own.unlink(at.key, at.hash));
  }
};

/// With `MustExist` it gives the value itself.
template <class Key, class Value, bool MustExist>
struct finding_value {
  using parameters = type_list<>;
  using result = std::conditional_t<MustExist, Value, std::optional<Value>>;

  static void run(const typename keyed_store<Key, Value>::site& at, std::tuple<>& /*values*/) {
    const auto* const found = at.find();
    send_result<result>(at.reply, found != nullptr ? result(found->value) : result());
  }
};

template <class Key, class Value, class Operation>
struct folding {
  using parameters = type_list<Value>;
  using result = void;

  [[gnu::always_inline]] static void run(const typename keyed_store<Key, Value>::site& at,
                                         std::tuple<Value>& values) {
    Value& given = std::get<0>(values);
    const auto [place, is_new] = at.own.try_add(at.key, at.hash, [&] { return std::move(given); });
    try {
      Operation combine{};
      if (!is_new) fold_into(place->value, std::move(given), combine);
    } catch (...) {
      keyed_core::refuse_for_exception("the reduction of the key " + key_text(at.key));
    }
  }
};

template <class Key, class Value, class Visitor, class... Args>
struct visiting {
  using parameters = type_list<Args...>;
  using result = stored_t<std::invoke_result_t<Visitor, const Key&, Value&, Args...>>;

  static void run(const typename keyed_store<Key, Value>::site& at, std::tuple<Args...>& values) {
    auto& target = *at.own.try_add(at.key, at.hash, blank<Value>).first;
    answer_with<result>(at.reply, [&]() -> result {
      try {
        return std::apply(
            [&](Args&... each) {
              return Visitor{}(std::as_const(target.key), target.value, std::move(each)...);
            },
            values);
      } catch (...) {
        keyed_core::refuse_for_exception("a visit of the key " + key_text(at.key));
      }
    });
  }
};

/// What a visitor's argument travels as.
template <class Given>
using visit_argument =
    std::conditional_t<std::is_convertible_v<Given, const char*>, std::string, stored_t<Given>>;

template <class Key, class Value, class Order>
struct ranking {
  using parameters = type_list<std::uint64_t>;
  using item = std::pair<Key, Value>;
  using result = std::pair<std::uint64_t, std::vector<item>>;  // how many are wanted, and the best

  /// Equal values go by their keys, so that the result does not depend on the ranks.
  static bool goes_before(const Key& key, const Value& value, const Key& other_key,
                          const Value& other) {
    if (Order{}(value, other) || Order{}(other, value)) return Order{}(value, other);
    if constexpr (std::totally_ordered<Key>) {
      return key < other_key;
    } else {
      return hash_of(key) < hash_of(other_key);
    }
  }

  static result run(keyed_store<Key, Value>& store, unsigned shard, const responder& /*reply*/,
                    const std::tuple<std::uint64_t>& values) {
    using entry = typename keyed_store<Key, Value>::entry;
    const auto before = [](const entry* left, const entry* right) {
      return goes_before(left->key, left->value, right->key, right->value);
    };
    result best{std::get<0>(values), {}};
    std::vector<const entry*> heap;  // with the worst on top
    store.shard(shard).for_each([&](const entry& each) {
      if (heap.size() == best.first) {
        if (heap.empty() || !before(&each, heap.front())) return;
        std::pop_heap(heap.begin(), heap.end(), before);
        heap.pop_back();
      }
      heap.push_back(&each);
      std::push_heap(heap.begin(), heap.end(), before);
    });
    std::sort_heap(heap.begin(), heap.end(), before);
    for (const entry* each : heap) best.second.emplace_back(each->key, each->value);
    return best;
  }

  static void merge(result& total, result part) {
    auto& [wanted, all] = total;
    wanted = part.first;
    const auto middle = all.insert(all.end(), std::move_iterator(part.second.begin()),
                                   std::move_iterator(part.second.end()));
    std::inplace_merge(all.begin(), middle, all.end(), [](const item& left, const item& right) {
      return goes_before(left.first, left.second, right.first, right.second);
    });
    if (all.size() > wanted) all.resize(wanted);
  }
};

/// Keeps the latest keys' reductions in a small cache, where further ones combine with them. A line
/// leaves when another key needs its place, or when a thread next runs the application's work.
template <class Key, class Value>
class container_store final : public keyed_store<Key, Value> {
  using base = keyed_store<Key, Value>;

 public:
  using base::base;

  template <class Action, class... Given>
  [[gnu::always_inline]] void post_in_order(key_argument<Key> key, const Given&... given) {
    const std::uint64_t hash = hash_of(key);
    if (has_lines_.load(std::memory_order_relaxed)) [[unlikely]] {
      evict(hash);
    }
    this->template post<Action>(key, hash, given...);
  }

  template <class Action, class... Given>
  auto call_in_order(key_argument<Key> key, const Given&... given) {
    const std::uint64_t hash = hash_of(key);
    if (has_lines_.load(std::memory_order_relaxed)) evict(hash);
    return this->template call<Action>(key, hash, given...);
  }

  template <class Operation>
  [[gnu::always_inline]] void reduce(key_argument<Key> key, Value value) {
    static_assert(std::is_empty_v<Operation>,
                  "the operation runs on other ranks, so it can capture nothing");
    // Racing threads may lose a step of this count, which only decides about speed.
    if (const int left = uncombined_.load(std::memory_order_relaxed); left > 0) {
      uncombined_.store(left - 1, std::memory_order_relaxed);
      return post_in_order<folding<Key, Value, Operation>>(key, value);
    }
    combine<Operation>(key, std::move(value));
  }

  void flush() {
    if (!has_lines_.load(std::memory_order_relaxed)) return;
    for (;;) {
      std::optional<update> leaving;
      {
        const biased_mutex::guard held(&mutex_);
        if (filled_.empty()) return has_lines_.store(false, std::memory_order_relaxed);
        leaving = take(lines_[filled_.back()]);
        is_listed_[filled_.back()] = false;
        filled_.pop_back();
      }
      if (leaving) leaving->send(*this, *leaving);
    }
  }

  std::string type_suffix;  ///< What else a checkpoint must agree in.
  [[nodiscard]] std::string type() const override { return base::type() + type_suffix; }

 private:
  struct update {
    Key key = blank<Key>();
    Value value = blank<Value>();
    std::uint64_t hash = 0;
    void (*send)(container_store&, const update&) = nullptr;  ///< Null in an empty line.
  };

  static constexpr std::size_t line_count = 1U << 14U;

  // If fewer than one in eight of so many updates combine, the next sixteen times as many do not
  // try.
  static constexpr int trial_length = 1 << 16;

  static std::uint32_t line_of(std::uint64_t hash) noexcept { return (hash >> 32U) % line_count; }

  template <class Operation>
  static void send_update(container_store& self, const update& leaving) {
    self.template post<folding<Key, Value, Operation>>(leaving.key, leaving.hash, leaving.value);
  }

  template <class Operation>
  void combine(key_argument<Key> key, Value&& value) {
    const std::uint64_t hash = hash_of(key);
    if (this->is_watchful()) this->note_sending(hash, base::every_rank, false);
    std::optional<update> displaced;
    bool needs_flush = false;
    {
      const biased_mutex::guard held(&mutex_);
      if (lines_.empty()) [[unlikely]] {
        lines_.resize(line_count);
        is_listed_.resize(line_count);
      }
      update& line = lines_[line_of(hash)];
      if (++tried_ == trial_length) [[unlikely]] {
        if (misses_ > trial_length / 8 * 7)
          uncombined_.store(16 * trial_length, std::memory_order_relaxed);
        tried_ = misses_ = 0;
      }
      if (line.hash == hash && line.send == send_update<Operation> && line.key == key) {
        Operation operation{};
        return fold_into(line.value, std::move(value), operation);
      }
      ++misses_;
      static_cast<void>(this->rank_of(key, hash));  // a bad key fails now, and not as it leaves
      if (line.send != nullptr) {
        displaced = take(line);
      } else if (!is_listed_[line_of(hash)]) {
        is_listed_[line_of(hash)] = true;
        filled_.push_back(line_of(hash));
      }
      line.key = key;
      line.value = std::move(value);
      line.hash = hash;
      line.send = send_update<Operation>;
      has_lines_.store(true, std::memory_order_relaxed);
      needs_flush = !std::exchange(is_flush_due_, true);
    }
    if (needs_flush) flush_later();
    if (displaced) send_without_flushing(*displaced);
  }

  // A post that waits for credit runs the application's work. That is no reason to empty the cache.
  void send_without_flushing(const update& leaving) {
    struct marker {
      ~marker() {
        if (std::exchange(sending, outer) == nullptr) owner.flush_later();
      }
      container_store& owner;
      container_store* outer = std::exchange(sending, &owner);
    } const marked{*this};
    leaving.send(*this, leaving);
  }

  void flush_later() {
    this->run_later([this] {
      if (sending == this) return void(sending = nullptr);
      {
        const biased_mutex::guard held(&mutex_);
        is_flush_due_ = false;
      }
      flush();
    });
  }

  /// The line's update, if it has one. With the mutex held.
  std::optional<update> take(update& line) {
    if (line.send == nullptr) return std::nullopt;
    std::optional<update> taken = std::move(line);
    line.send = nullptr;  // NOLINT(bugprone-use-after-move): this marks it as empty
    return taken;
  }

  [[gnu::noinline]] void evict(std::uint64_t hash) {
    std::optional<update> leaving;
    {
      const biased_mutex::guard held(&mutex_);
      if (update& line = lines_[line_of(hash)]; line.hash == hash) leaving = take(line);
    }
    if (leaving) send_without_flushing(*leaving);
  }

  void before_closing() override { flush(); }

  static inline thread_local container_store* sending = nullptr;

  std::atomic<bool> has_lines_{false};  // a thread sees its own updates, and needs no others
  std::atomic<int> uncombined_{0};
  biased_mutex mutex_;  // guards the rest, and is never held while posting
  std::vector<update> lines_;
  std::vector<std::uint32_t> filled_;
  std::vector<bool> is_listed_;
  int tried_ = 0;
  int misses_ = 0;
  bool is_flush_due_ = false;
};

}  // namespace parley::detail
