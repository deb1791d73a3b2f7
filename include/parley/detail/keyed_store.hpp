#pragma once

#include <cmath>
#include <deque>
#include <mutex>
#include <optional>

#include "parley/detail/keyed_core.hpp"
#include "parley/detail/keyed_table.hpp"
#include "parley/detail/keys.hpp"
#include "parley/detail/typed_function.hpp"
#include "parley/homes.hpp"
#include "parley/when.hpp"

// The parts of a collection or a container that depend on its types.
//
// An action for one key is a type with `parameters`, a `type_list`, with `result`, and with
// `run(site, values)`, which answers. One for all keys has `merge` too, and its `run(shard,
// values)` returns a part of the result.
namespace parley::detail {

template <class T>
struct object_record {
  T object;
  float load = 0;                 ///< The seconds that its methods have taken since a balance.
  std::uint32_t suspended = 0;    ///< Its methods that have not ended.
  std::uint32_t erased_from = 0;  ///< One more than its slot, if it only waits for those.
};

template <class Held>
struct held_traits {
  using type = Held;
  static Held& value(Held& held) noexcept { return held; }
};

template <class T>
struct held_traits<object_record<T>> {
  using type = T;
  static T& value(object_record<T>& held) noexcept { return held.object; }
};

template <class Given>
inline constexpr bool goes_direct = is_direct<Given>();
template <class Container>
inline constexpr bool goes_direct<flat_argument<Container>> = is_direct<Container>();

template <class... Args>
using stored_values = std::tuple<stored_t<Args>...>;

template <class... Args>
stored_values<Args...> read_values([[maybe_unused]] decoder& in, type_list<Args...> /*unused*/) {
  return stored_values<Args...>{decode_value<stored_t<Args>>(in)...};  // braces evaluate in order
}

template <class Key, class Held>
class keyed_store : public keyed_core {
 public:
  using key_type = Key;
  using value_type = typename held_traits<Held>::type;
  using table = keyed_table<Key, Held>;
  using entry = typename table::entry;

  /// Where an action runs.
  struct site {
    [[nodiscard]] entry* find() const { return known != nullptr ? known : own.find(key, hash); }

    [[nodiscard]] entry& require() const {
      entry* const found = find();
      if (found == nullptr) refuse(errc::no_such_key, "has no key ", key);
      return *found;
    }

    [[noreturn, gnu::cold, gnu::noinline]] static void refuse(errc code, const char* text,
                                                              const key_view<Key>& which) {
      throw refused_request(code, text + key_text(which));
    }

    keyed_store& store;
    table& own;
    unsigned shard;
    const responder& reply;
    method_meter& meter;
    const key_view<Key>& key;
    std::uint64_t hash;
    entry* known = nullptr;
  };

  keyed_store(const group& all, const std::string& its_title, placement where, homes<Key> first)
      : keyed_core(all, its_title, describe_homes(first), where),
        shards_(shard_count),
        homes_(std::move(first)) {}

  /// Nothing arrives before `prepare` has returned. It may be empty.
  template <class Store, class... Arguments>
  static std::unique_ptr<Store, keyed_closer> make(const std::function<void(Store&)>& prepare,
                                                   Arguments&&... arguments) {
    static_assert(std::equality_comparable<Key>, "a key needs an operator==");
    static_assert(all_sendable<Key, value_type>);
    const auto made = std::make_shared<Store>(std::forward<Arguments>(arguments)...);
    if (is_hash_finer_than_equality<Key>()) {
      throw error(errc::invalid_argument,
                  made->title +
                      " has a key whose operator== ignores a member or its letter case; specialise "
                      "std::hash to ignore that too");
    }
    if (prepare) prepare(*made);
    made->open(actions);
    return {made.get(), {made}};
  }

  [[nodiscard, gnu::always_inline]] int rank_of(key_argument<Key> key, std::uint64_t hash) const {
    const auto* const moved = away_.find(key, hash);
    return moved != nullptr ? moved->value : home_of(key, hash);
  }

  template <class Action, class... Given>
  [[gnu::always_inline]] void post(key_argument<Key> key, std::uint64_t hash,
                                   const Given&... given) const {
    const int rank = rank_of(key, hash);
    if (is_watchful()) [[unlikely]] {
      note_sending(hash, rank, false);
    }
    post_to<Action>(rank, static_cast<argument_t<Key>>(key), given...);
  }

  template <class Action, class... Given>
  future<typename Action::result> call(key_argument<Key> key, std::uint64_t hash,
                                       const Given&... given) const {
    const int rank = rank_of(key, hash);
    if (is_watchful()) note_sending(hash, rank, true);
    return call_on<Action>(rank, static_cast<argument_t<Key>>(key), given...);
  }

  template <class Action, class... Given>
  void post_to_all(const Given&... given) const {
    note_sending(0, every_rank, false);
    for (int rank = 0; rank < members.size(); ++rank) post_to<Action>(rank, given...);
  }

  /// Gives what `finish` makes of the merged results.
  template <class Action, class Finish, class... Given>
  auto call_on_all(Finish finish, const Given&... given) const {
    note_sending(0, every_rank, true);
    std::vector<future<typename Action::result>> parts;
    parts.reserve(static_cast<std::size_t>(members.size()));
    for (int rank = 0; rank < members.size(); ++rank)
      parts.push_back(call_on<Action>(rank, given...));
    return join(quorum::all, dependencies_on(std::move(parts)), [finish](auto& all) {
      // One failure stands for all.
      for (auto& each : all) future_access::base(each.source).excuse_failure();
      typename Action::result total{};
      for (auto& each : all) Action::merge(total, each.source.get());
      return finish(std::move(total));
    });
  }

  template <class Visit>
  void for_each_local(Visit visit) const {
    const walk alone(*this);
    for_each(
        [&](entry& each) { visit(std::as_const(each.key), held_traits<Held>::value(each.value)); });
  }

  [[nodiscard]] std::size_t local_size() const {
    const walk alone(*this);
    return count();
  }

  [[nodiscard]] table& shard(unsigned number) noexcept { return shards_[number]; }

  [[nodiscard]] std::string type() const override {
    if (std::is_same_v<Held, nothing>) return saved_type<Key>();
    return saved_type<Key>() + " -> " + saved_type<value_type>();
  }

 private:
  static constexpr bool has_objects = !std::is_same_v<value_type, Held>;
  static constexpr std::size_t lookahead = 32;  // keys whose memory is fetched at once
  static constexpr std::size_t number_size = sizeof(std::uint32_t);

  // Sending.

  [[nodiscard, gnu::always_inline]] int home_of(key_argument<Key> key, std::uint64_t hash) const {
    if (homes_) return ask_for_home(key);
    return static_cast<int>((hash & UINT32_MAX) * static_cast<unsigned>(members.size()) >> 32U);
  }

  [[nodiscard, gnu::noinline]] int ask_for_home(key_argument<Key> key) const {
    int rank = 0;
    try {
      rank = homes_(static_cast<const Key&>(Key(key)), members.size());
    } catch (const error& failed) {
      throw error(
          static_cast<errc>(failed.code().value()),
          title + " has no place for the key " + key_text(key) + ", being placed " + placing);
    }
    if (rank >= 0 && rank < members.size()) return rank;
    throw error(errc::invalid_rank, title + " would place the key " + key_text(key) + " on rank " +
                                        std::to_string(rank));
  }

  template <class Action, class... Given>
  [[gnu::always_inline]] void post_to(int rank, const Given&... given) const {
    if constexpr ((goes_direct<Given> && ...)) {
      const std::size_t size = (number_size + ... + direct_codec::size_of(given));
      const std::uint32_t number = number_of<Action>;
      const auto write = [&](std::byte* to) {
        to = direct_codec::write(write_count(to, size), number);
        ((to = direct_codec::write(to, given)), ...);
      };
      if (size < least_piece_size && function_.try_append(rank, count_size(size) + size, write))
          [[likely]] {
        return;
      }
    }
    post_slowly<Action, Given...>(rank, given...);
  }

  template <class Action, class... Given>
  [[gnu::noinline]] void post_slowly(
      int rank, std::conditional_t<std::is_scalar_v<Given>, Given, const Given&>... given) const {
    encoder out;
    const encoded frame = encode<Action>(out, given...);
    const auto write = [&frame](std::byte* to) { copy_bytes(to, frame.bytes); };
    if (!function_.try_append(rank, frame.bytes.size(), write)) function_.post(rank, frame);
  }

  template <class Action, class... Given>
  future<typename Action::result> call_on(int rank, const Given&... given) const {
    using result = typename Action::result;
    function_core::result_factory storage = nullptr;
    if constexpr (!std::is_void_v<result> && all_sendable<result>)
      storage = reply_storage<result>::make;
    encoder out;
    return {function_.call(rank, encode<Action>(out, given...), storage), hold::owning};
  }

  template <class Action, class... Given>
  static encoded encode(encoder& out, const Given&... given) {
    encode_value(out, number_of<Action>);
    (encode_value(out, given), ...);
    return out.framed();
  }

  // Receiving.

  static key_view<Key> read_key(decoder& in) {
    if constexpr (std::is_same_v<Key, std::string>) {
      return as_text(in.take(in.read_count(1)));
    } else {
      return decode_value<Key>(in);
    }
  }

  static std::uint64_t hash_of_first(bytes_view bytes) {
    decoder in(bytes);
    return hash_of(read_key(in));
  }

  /// Takes the first of `frames` if it is of that action, and gives what follows its number.
  [[gnu::always_inline]] static bool take_frame(bytes_view& frames, std::uint32_t number,
                                                bytes_view& rest) noexcept {
    const argument_frame first = first_frame(frames);
    if (first.contents.size() < number_size ||
        load_plain<std::uint32_t>(first.contents.data()) != number)
      return false;
    frames = frames.subspan(first.size);
    rest = first.contents.subspan(number_size);
    return true;
  }

  /// Has the memory for some frames fetched at once, and returns how many.
  static int prefetch(const table& own, bytes_view frames, std::uint32_t number) {
    std::array<std::uint64_t, lookahead> hashes;
    std::size_t count = 0;
    for (bytes_view one; count < hashes.size() && take_frame(frames, number, one); ++count)
      own.prefetch_cell(hashes[count] = hash_of_first(one));
    for (std::size_t index = 0; index < count; ++index) own.prefetch_entry(hashes[index]);
    return static_cast<int>(count);
  }

  template <class Action>
  static bytes_view run_for_keys(keyed_core& owner, unsigned shard, bytes_view frames,
                                 const responder& given) {
    auto& self = static_cast<keyed_store&>(owner);
    table& own = self.shards_[shard];
    const responder reply = given;  // so that the compiler knows that no method changes it
    const std::uint32_t number = number_of<Action>;
    method_meter& meter = self.meter(shard, action_of<Action>.place);
    constexpr bool is_cheap_to_read = bitwise<Key> || std::is_same_v<Key, std::string>;
    int fetched = is_cheap_to_read && own.outgrows_cache() ? 0 : INT32_MAX;
    entry* last = nullptr;
    std::uint64_t hash = 0;
    for (bytes_view one;;) {
      if (--fetched < 0) fetched = prefetch(own, frames, number) - 1;
      if (!take_frame(frames, number, one)) return frames;
      try {
        decoder in(one);
        const key_view<Key> key = read_key(in);
        auto values = read_values(in, typename Action::parameters{});
        in.require_end();
        if (last == nullptr || !(last->key == key)) {
          hash = hash_of(key);
          // A method's own erasures are posts, so its entry outlasts this loop.
          if constexpr (requires { Action::takes_self; }) last = own.find(key, hash);
        }
        Action::run(site{self, own, shard, reply, meter, key, hash, last}, values);
      } catch (...) {
        reply.fail(std::current_exception());
      }
    }
  }

  /// Answers once the last shard has let go of it.
  template <class Action>
  struct gathering {
    explicit gathering(const responder& to) : reply(to) {}
    ~gathering() {
      try {
        if (failure) std::rethrow_exception(failure);
        if (reply.token != 0) send_result(reply, std::move(total));
      } catch (...) {
        reply.fail(std::current_exception());
      }
    }

    responder reply;
    std::mutex mutex;  // guards the rest
    typename Action::result total = {};
    std::exception_ptr failure;
  };

  template <class Action>
  static bytes_view run_for_all(keyed_core& owner, unsigned /*shard*/, bytes_view frames,
                                const responder& reply) {
    bytes_view one;
    take_frame(frames, number_of<Action>, one);
    decoder in(one);
    auto given = read_values(in, typename Action::parameters{});
    const auto values = std::make_shared<const decltype(given)>(std::move(given));
    const auto all = std::make_shared<gathering<Action>>(reply);
    owner.on_each_shard(all->reply,
                        [all, values, self = static_cast<keyed_store*>(&owner)](unsigned shard) {
                          try {
                            auto part = Action::run(*self, shard, all->reply, *values);
                            const std::scoped_lock lock(all->mutex);
                            Action::merge(all->total, std::move(part));
                          } catch (...) {
                            const std::scoped_lock lock(all->mutex);
                            all->failure = std::current_exception();
                          }
                        });
    return frames;
  }

  template <class Action>
  static constexpr action describe() {
    if constexpr (requires { &Action::merge; }) {
      return {run_for_all<Action>, nullptr};
    } else {
      return {run_for_keys<Action>, hash_of_first};
    }
  }

  // Whatever the program can send, it has listed before `main`. So a rank can run a method that it
  // never names itself.
  static inline constinit const action* actions = nullptr;
  template <class Action>
  static inline constinit action action_of = describe<Action>();
  template <class Action>
  static inline const std::uint32_t number_of = enlist(actions, action_of<Action>, typeid(Action));

  // Moving and saving.

  template <class Visit>
  void for_each(Visit visit) const {
    for (const table& each : shards_) each.for_each(visit);
  }

  [[nodiscard]] std::size_t count() const noexcept {
    std::size_t total = 0;
    for (const table& each : shards_) total += each.size();
    return total;
  }

  /// Names the key in whatever `work` throws.
  template <class Work>
  static void about(const Key& key, Work work) try {
    work();
  } catch (const std::exception& failed) {
    throw std::runtime_error("the key " + key_text(key) + ": " + failed.what());
  }

  static void write(encoder& out, entry& one) {
    about(one.key, [&] { write_record(out, one.key, held_traits<Held>::value(one.value)); });
  }

  void save(encoder& out, const std::function<void()>& added) override {
    for_each([&](entry& each) {
      write(out, each);
      added();
    });
  }

  [[nodiscard]] int home_of_record(bytes_view record) const override {
    decoder in(record);
    const key_view<Key> key = read_key(in);
    return home_of(key, hash_of(key));
  }

  [[nodiscard]] std::string key_of_record(bytes_view record) const override {
    decoder in(record);
    return key_text(read_key(in));
  }

  void stage(bytes_view record) override {
    decoder in(record);
    const Key key = decode_value<Key>(in);
    const std::uint64_t hash = hash_of(key);
    staged_.resize(shard_count);
    about(key, [&] {
      if (!staged_[shard_of(hash)]
               .try_add(key, hash, [&] { return Held{decode_value<value_type>(in)}; })
               .second)
        throw std::runtime_error("it is there twice");
      in.require_end();
    });
  }

  void end_staging(bool is_kept) override {
    if (is_kept) {
      staged_.resize(shard_count);
      shards_.swap(staged_);
      away_ = {};
    }
    staged_.clear();
    arrivals_.clear();
  }

  void survey(std::vector<float>& loads, std::vector<std::uint64_t>* hashes) override {
    if constexpr (has_objects) {
      loads.reserve(count());
      for_each([&](entry& each) {
        if (hashes != nullptr) hashes->push_back(hash_of(each.key));
        if constexpr (requires(const value_type& object) { double{0} + object.load(); }) {
          about(each.key, [&] {
            loads.push_back(static_cast<float>(std::as_const(each.value.object).load()));
            if (!std::isfinite(loads.back()) || loads.back() < 0)
              throw std::runtime_error("its load is " + std::to_string(loads.back()));
          });
        } else {
          loads.push_back(each.value.load);
        }
      });
    }
  }

  void take_arrival(bytes_view record) override {
    decoder in(record);
    const Key key = decode_value<Key>(in);
    about(key, [&] {
      arrivals_.push_back({key, Held{decode_value<value_type>(in)}});
      in.require_end();
    });
  }

  void pack_leavers(const std::vector<int>& destinations, std::vector<encoder>& out) override {
    auto next = destinations.begin();
    for_each([&](entry& each) {
      if (const int rank = *next++; rank != members.rank())
        write(out[static_cast<std::size_t>(rank)], each);
    });
  }

  void finish_moves(const std::vector<int>& destinations, encoder& away) override {
    if constexpr (has_objects) {
      const auto note_if_away = [&](const Key& key, std::uint64_t hash) {
        if (home_of(key, hash) != members.rank()) encode_value(away, key);
      };
      const bool was_any_away = away_.size() != 0;
      auto coming = destinations.begin();
      auto next = coming;
      for (table& own : shards_) {
        own.for_each(
            [&](entry& each) {
              if (*coming++ != members.rank()) own.prefetch_cell(hash_of(each.key));
            },
            [&](entry& each) {
              each.value.load = 0;
              if (*next++ != members.rank())
                return own.release(own.unlink(each.key, hash_of(each.key)));
              if (was_any_away) note_if_away(each.key, hash_of(each.key));
            });
      }
      for (std::size_t index = 0; index < arrivals_.size(); ++index) {
        if (index + lookahead < arrivals_.size()) {
          const std::uint64_t later = hash_of(arrivals_[index + lookahead].key);
          shards_[shard_of(later)].prefetch_cell(later);
        }
        entry& each = arrivals_[index];
        const std::uint64_t hash = hash_of(each.key);
        note_if_away(each.key, hash);
        shards_[shard_of(hash)].try_add(std::move(each.key), hash,
                                        [&] { return std::move(each.value); });
      }
      arrivals_.clear();
    }
  }

  void learn_locations(const std::vector<std::string>& away) override {
    away_ = {};
    std::vector<key_view<Key>> keys;
    for (int rank = 0; rank < members.size(); ++rank) {
      for (decoder in(bytes_of(away[static_cast<std::size_t>(rank)])); !in.is_at_end();
           keys.clear()) {
        while (keys.size() < lookahead && !in.is_at_end())
          away_.prefetch_cell(hash_of(keys.emplace_back(read_key(in))));
        for (const key_view<Key>& key : keys)
          away_.try_add(key, hash_of(key), [rank] { return rank; });
      }
    }
  }

  std::vector<table> shards_;
  std::vector<table> staged_;
  std::deque<entry> arrivals_;
  keyed_table<Key, int> away_;  // where the objects live that have moved; the same on all ranks
  homes<Key> homes_;
};

// Actions that collections and containers share.

template <class Store>
struct counting {
  using parameters = type_list<>;
  using result = std::uint64_t;

  static result run(Store& store, unsigned shard, const responder& /*reply*/,
                    const std::tuple<>& /*values*/) {
    return store.shard(shard).size();
  }
  static void merge(result& total, result part) noexcept { total += part; }
};

template <class Store>
struct testing_key {
  using parameters = type_list<>;
  using result = bool;

  static void run(const typename Store::site& at, std::tuple<>& /*values*/) {
    answer_with<bool>(at.reply, [&] { return at.find() != nullptr; });
  }
};

}  // namespace parley::detail
