#pragma once

#include "parley/detail/keyed_store.hpp"
#include "parley/task.hpp"

// The actions of a collection.
namespace parley {

template <class Key, class T>
class self;

namespace detail {

template <class Key, class T>
using object_store = keyed_store<Key, object_record<T>>;

template <class T>
inline constexpr bool is_self = false;
template <class Key, class T>
inline constexpr bool is_self<self<Key, T>> = true;

template <class Returned, class... Args>
struct method_shape {
  using returned = Returned;
  using parameters = type_list<Args...>;
  static constexpr bool takes_self = false;
};

template <class Returned, class First, class... Args>
requires is_self<std::remove_cvref_t<First>>
struct method_shape<Returned, First, Args...> : method_shape<Returned, Args...> {
  static constexpr bool takes_self = true;
};

// Only declared, for their types. They take `noexcept` ones too.
template <class Returned, class Class, class... Args>
method_shape<Returned, Args...> shape_of(Returned (Class::*)(Args...));
template <class Returned, class Class, class... Args>
method_shape<Returned, Args...> shape_of(Returned (Class::*)(Args...) const);

template <auto Method>
struct method_tag {};

/// The name in a `method_tag`, such as `account::add`.
std::string name_of_method(const std::type_info& tag);

/// Calls `use` with what the program has given, as the arguments of such `Parameters`.
template <class Parameters>
struct as_arguments;

template <class... Args>
struct as_arguments<type_list<Args...>> {
  static_assert((can_travel<Args> && ...),
                "a pointer means nothing on another rank; send what it points to");

  template <class Use>
  [[gnu::always_inline]] static auto apply(Use use, argument_t<Args>... given) {
    static_assert(all_sendable<Args...>);
    return use(given...);
  }
};

template <class Key, class T, auto Method>
struct method_action : decltype(shape_of(Method)) {
  using shape = decltype(shape_of(Method));
  using store_type = object_store<Key, T>;
  using entry = typename store_type::entry;
  using returned = typename shape::returned;
  using result = stored_t<typename unwrapped<returned>::type>;

  template <class Values>
  [[gnu::always_inline]] static void run(const typename store_type::site& at, Values& values) {
    run_on(at.store, at.shard, at.require(), at.hash, at.meter, at.reply, values);
  }

  template <class Values>
  [[gnu::always_inline]] static void run_on(store_type& store, unsigned shard, entry& target,
                                            std::uint64_t hash, method_meter& meter,
                                            const responder& reply, Values& values) {
    if constexpr (is_deferred<returned>) {
      const keyed_core::placement_keeper outer;
      const keyed_core::timing first_step(store, shard, hash, nullptr, target.value.load);
      ++target.value.suspended;
      static_cast<void>(see_through(store, shard, target, hash, reply, std::move(values)));
    } else if (--meter.countdown > 0) [[likely]] {
      answer(store, target, reply, values);
    } else {
      const keyed_core::timing timed(store, shard, hash, &meter, target.value.load);
      answer(store, target, reply, values);
    }
  }

  template <class Values>
  [[gnu::always_inline]] static decltype(auto) invoke(const self<Key, T>& context, entry& target,
                                                      Values& values) {
    return [&]<class... Args>(type_list<Args...> /*unused*/) -> decltype(auto) {
      return std::apply(
          [&](auto&... each) -> decltype(auto) {
            if constexpr (shape::takes_self) {
              return (target.value.object.*Method)(context, pass<Args>(each)...);
            } else {
              return (target.value.object.*Method)(pass<Args>(each)...);
            }
          },
          values);
    }(typename shape::parameters{});
  }

  [[gnu::cold]] static std::string name_for(const entry& target) {
    return name_of_method(typeid(method_tag<Method>)) + " of the key " + key_text(target.key);
  }

 private:
  template <class Values>
  [[gnu::always_inline]] static void answer(store_type& store, entry& target,
                                            const responder& reply, Values& values) {
    answer_with<result>(reply, [&]() -> returned {
      try {
        return invoke({store, target.key}, target, values);
      } catch (...) {
        keyed_core::refuse_for_exception(name_for(target));
      }
    });
  }

  // It goes on although its task is dropped. The entry stays for as long as it is counted.
  template <class Values>
  static task<> see_through(store_type& store, unsigned shard, entry& target, std::uint64_t hash,
                            responder reply, Values values) {
    const std::shared_ptr<keyed_core> kept = store.shared_from_this();
    if (!reply.is_deferred) reply.defer();
    try {
      const keyed_core::suspension counted(kept, shard, hash, target.value.load,
                                           [&target] { return name_for(target); });
      const self<Key, T> context(store, target.key);
      try {
        returned started = invoke(context, target, values);
        if constexpr (std::is_void_v<result>) {
          co_await started;
          answer_with<void>(reply, [] {});
        } else {
          result value = co_await started;
          answer_with<result>(reply, [&] { return std::move(value); });
        }
      } catch (...) {
        keyed_core::refuse_for_exception(name_for(target));
      }
    } catch (...) {
      reply.fail(std::current_exception());
    }
    if (--target.value.suspended == 0 && target.value.erased_from != 0)
      store.shard(shard).release(target.value.erased_from - 1);
  }
};

/// With `MustBeNew`, a key that is taken is an error.
template <class Key, class T, bool MustBeNew>
struct inserting {
  using parameters = type_list<T>;
  using result = bool;

  static void run(const typename object_store<Key, T>::site& at, std::tuple<T>& values) {
    const bool is_new =
        at.own
            .try_add(at.key, at.hash,
                     [&] { return object_record<T>{std::move(std::get<0>(values))}; })
            .second;
    if (MustBeNew && !is_new) at.refuse(errc::duplicate_key, "already has the key ", at.key);
    answer_with<bool>(at.reply, [is_new] { return is_new; });
  }
};

template <class Key, class T, bool MustExist>
struct erasing {
  using parameters = type_list<>;
  using result = bool;

  static void run(const typename object_store<Key, T>::site& at, std::tuple<>& /*values*/) {
    auto* const found = MustExist ? &at.require() : at.find();
    if (found != nullptr) {
      const std::uint32_t slot = at.own.unlink(at.key, at.hash);
      found->value.suspended == 0 ? at.own.release(slot)
                                  : void(found->value.erased_from = slot + 1);
    }
    answer_with<bool>(at.reply, [found] { return found != nullptr; });
  }
};

template <class Key, class T, auto Method>
struct broadcasting {
  using method = method_action<Key, T, Method>;
  using parameters = typename method::parameters;
  using result = nothing;

  template <class Values>
  static result run(object_store<Key, T>& store, unsigned shard, const responder& reply,
                    const Values& values) {
    static thread_local method_meter meter;
    store.shard(shard).for_each([&](auto& each) {
      Values own = values;
      try {
        method::run_on(store, shard, each, hash_of(each.key), meter, reply, own);
      } catch (...) {
        reply.fail(std::current_exception());
      }
    });
    return {};
  }
  static void merge(result& /*total*/, result /*part*/) noexcept {}
};

template <class Key, class T, auto Method, class Operation>
struct reducing {
  using method = method_action<Key, T, Method>;
  using parameters = typename method::parameters;
  using value = typename method::result;
  using result = std::optional<value>;

  template <class Values>
  static result run(object_store<Key, T>& store, unsigned shard, const responder& /*reply*/,
                    const Values& values) {
    result total;
    store.shard(shard).for_each([&](auto& each) {
      Values own = values;
      try {
        merge(total, result(method::invoke({store, each.key}, each, own)));
      } catch (...) {
        keyed_core::refuse_for_exception(method::name_for(each));
      }
    });
    return total;
  }

  static void merge(result& total, result part) {
    Operation combine{};
    if (part) total ? fold_into(*total, std::move(*part), combine) : void(total = std::move(part));
  }
};

}  // namespace detail
}  // namespace parley
