#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <tuple>
#include <type_traits>
#include <utility>

#include "parley/detail/codec.hpp"
#include "parley/detail/function_core.hpp"
#include "parley/future.hpp"

// The parts of a remote function that depend on its types.
namespace parley::detail {

template <class T>
constexpr bool has_format() {
  if constexpr (plain_aggregate<T>) {
    return []<class... Members>(type_list<Members...> /*unused*/) {
      return ((!std::is_const_v<Members> && has_format<Members>()) && ...);
    }(member_types<T>{});
  } else if constexpr (plain_value<T> || std::is_empty_v<T> || std::is_pointer_v<T>) {
    return !std::is_pointer_v<T>;
  } else {
    return cereal::traits::is_output_serializable<T, output_archive>::value;
  }
}

/// Asserts once for each type that it can be sent. Callers skip their code if not, so no errors
/// follow. Use it only in function bodies: a `serialize` may be declared after a `function` is.
template <class T, bool IsMade = plain_value<T> || std::is_default_constructible_v<T>>
struct sendable : std::bool_constant<has_format<T>() && IsMade> {
  static constexpr bool is_written = has_format<T>();  // A call in the assert would add notes.
  static_assert(is_written,
                "a remote function cannot send this type: give it a serialize member, or make it "
                "trivially copyable; in place of a pointer, send what it points to");
  static_assert(IsMade || !is_written,
                "the receiver cannot make this type: give it a default constructor");
};

template <bool IsMade>
struct sendable<void, IsMade> : std::true_type {};

template <class T>
requires(!rival::has_users_format<std::vector<T>>) struct sendable<std::vector<T>, true>
    : sendable<T, std::is_default_constructible_v<T>> {
};

template <class... Types>
concept all_sendable = (sendable<stored_t<Types>>::value && ...);

/// The layout of the arguments `Args`.
template <class... Args>
struct argument_list {
  using values = std::tuple<stored_t<Args>...>;

  static constexpr std::size_t total_size = (std::size_t{0} + ... + sizeof(stored_t<Args>));

  /// Such arguments are simply copied one behind the other. None at all take a byte.
  static constexpr bool is_fixed = (bitwise<stored_t<Args>> && ...) && total_size <= 128;
  static constexpr std::size_t stride = is_fixed ? std::max<std::size_t>(total_size, 1) : 0;

  /// Like `sendable`, this is only for function bodies.
  static constexpr bool are_direct() { return (is_direct<stored_t<Args>>() && ...); }

  static std::array<std::byte, stride> pack(const stored_t<Args>&... given) noexcept {
    std::array<std::byte, stride> bytes{};
    [[maybe_unused]] std::byte* next = bytes.data();
    ((std::memcpy(next, std::addressof(given), sizeof given), next += sizeof given), ...);
    return bytes;
  }

  static values unpack([[maybe_unused]] const std::byte* next) noexcept {
    // Braces evaluate in order.
    return values{
        load_plain<stored_t<Args>>(std::exchange(next, next + sizeof(stored_t<Args>)))...};
  }

  /// Calls `use` with the `encoded` arguments. Those from `first_inline` on are never pieces.
  template <class Use>
  static auto encode(Use use, [[maybe_unused]] unsigned first_inline,
                     [[maybe_unused]] bool may_borrow, const argument_t<Args>&... given) {
    if constexpr (is_fixed) {
      return use(encoded{pack(given...)});
    } else {
      encoder out;
      unsigned index = 0;
      const auto add = [&]<class T>(std::type_identity<T> /*unused*/, const auto& each) {
        const unsigned own_index = index++;
        if constexpr (is_flat<T>) {
          if (own_index < first_inline && each.elements().size_bytes() >= least_piece_size) {
            return out.set_apart(own_index, each.as_piece(may_borrow));
          }
        }
        encode_value(out, each);
      };
      if constexpr (all_sendable<Args...>) (add(std::type_identity<stored_t<Args>>{}, given), ...);
      return use(out.framed());
    }
  }

  /// Writes their frame straight into the open batch, if that can be done.
  static bool try_append(const function_core& core, int rank,
                         const argument_t<Args>&... given) noexcept {
    const std::size_t size = (std::size_t{0} + ... + direct_codec::size_of(given));
    return size < least_piece_size &&
           core.try_append(rank, count_size(size) + size, [&](std::byte* to) {
             to = write_count(to, size);
             ((to = direct_codec::write(to, given)), ...);
           });
  }

  /// `bytes` are the contents of their frame.
  static values decode(bytes_view bytes, const invocation& given) {
    decoder in(bytes);
    unsigned apart = given.apart;
    auto piece = given.pieces.begin();
    const auto next = [&]<class T>(std::type_identity<T> /*unused*/) {
      const bool is_piece = (std::exchange(apart, apart >> 1U) & 1U) != 0;
      if constexpr (is_flat<T>) {
        if (is_piece) return static_cast<fitted_storage<T>&>(*(*piece++)->attached).take({}).data;
      }
      return decode_value<T>(in);
    };
    values all{next(std::type_identity<stored_t<Args>>{})...};
    in.require_end();
    return all;
  }

  static std::unique_ptr<attachment> storage_for([[maybe_unused]] unsigned index) {
    std::unique_ptr<attachment> made;
    [[maybe_unused]] const auto offer = [&]<class T>(std::type_identity<T> /*unused*/) {
      if constexpr (is_flat<T>) {
        if (index == 0) made = std::make_unique<fitted_storage<T>>();
      }
      --index;
    };
    (offer(std::type_identity<stored_t<Args>>{}), ...);
    return made;
  }
};

template <class T>
concept can_travel = !std::is_pointer_v<stored_t<T>> && !std::is_member_pointer_v<stored_t<T>> &&
                     !std::ranges::enable_view<stored_t<T>>;

/// Room for bytes, which needs no allocation if they are few.
class byte_room {
 public:
  // NOLINTNEXTLINE(modernize-use-equals-default): that would clear the buffer
  byte_room() noexcept {}

  void resize(std::size_t size) {
    if (size > few_.size()) many_ = std::make_unique_for_overwrite<std::byte[]>(size);
    size_ = size;
  }
  std::byte* begin() noexcept { return many_ ? many_.get() : few_.data(); }
  std::byte* end() noexcept { return begin() + size_; }

 private:
  std::unique_ptr<std::byte[]> many_;
  std::size_t size_ = 0;
  std::array<std::byte, 64> few_;
};

/// Receives the result of a call: the bytes of a value or of its elements, or its encoding.
template <class R>
class reply_storage final : public result<R> {
  static constexpr bool is_encoded = !bitwise<R> && !is_flat<R>;

  using room = std::conditional_t<bitwise<R>, std::array<std::byte, sizeof(R)>,
                                  std::conditional_t<is_flat<R>, R, byte_room>>;

 public:
  explicit reply_storage(const function_core& called) {
    if constexpr (is_encoded) function_ = called.name();
  }

  static std::unique_ptr<attachment> make(const function_core& called) {
    return std::make_unique<reply_storage>(called);
  }

  std::span<std::byte> make_room([[maybe_unused]] std::size_t bytes) override {
    if constexpr (!bitwise<R>) room_.resize(bytes / sizeof *room_.begin());
    return bytes_of(room_);
  }

  R take(const envelope& /*received*/) override {
    if constexpr (bitwise<R>) {
      return load_plain<R>(room_.data());
    } else if constexpr (is_flat<R>) {
      return std::move(room_);
    } else {
      try {
        decoder in(bytes_of(room_));
        R value = decode_value<R>(in);
        in.require_end();
        return value;
      } catch (const decoding_failure& failed) {
        throw_bad_result(function_, failed);
      }
    }
  }

 private:
  room room_;
  [[no_unique_address]] std::conditional_t<is_encoded, std::string, nothing> function_;
};

template <class R>
void send_result(const responder& reply, R value) {
  if constexpr (is_flat<R>) {
    if (bytes_of(value).size() >= least_piece_size) {
      owned_bytes piece = own(std::move(value));
      return reply.succeed({.pieces = {&piece, 1}});
    }
  }
  if constexpr (bitwise<R> || is_flat<R>) {
    reply.succeed({bytes_of(value)});
  } else {
    encoder out;
    encode_value(out, value);
    reply.succeed(out.result());
  }
}

/// Answers with what `produce` returns.
template <class R, class Produce>
void answer_with(const responder& reply, Produce produce) {
  if constexpr (std::is_void_v<R>) {
    produce();
    if (reply.token != 0) reply.succeed({});
  } else if (reply.token != 0) {
    send_result<R>(reply, R(produce()));
  } else {
    static_cast<void>(produce());
  }
}

/// Keeps a function and its arguments until the future that it returned is ready.
template <class R, class Values, class Future>
class late_answer final : public reaction {
 public:
  late_answer(std::shared_ptr<function_body> body, Values&& given, const responder& reply)
      : body_(std::move(body)), reply_(reply), values_(std::move(given)) {}

  Values& values() noexcept { return values_; }

  static void await(std::unique_ptr<late_answer> self, Future returned) {
    self->returned_ = std::move(returned);
    const future_base* const source = &future_access::base(self->returned_);
    if (source->pending() == nullptr) return self.release()->react();
    self->reply_.defer();
    self->start({&source, 1}, current_placement(), self->hold_.get());
    static_cast<void>(self.release());
  }

 private:
  void react() noexcept override {
    try {
      answer_with<R>(reply_, [this] { return returned_.get(); });
    } catch (...) {
      reply_.fail(std::current_exception());
    }
    delete this;
  }

  void discard() noexcept override { delete this; }

  std::shared_ptr<function_body> body_;
  activity_hold hold_{activity_hold::current()};
  responder reply_;
  Values values_;
  Future returned_;
};

/// A view or a string is made of what is held, a reference refers to it, and anything else takes
/// it.
template <class Arg, class Held>
decltype(auto) pass(Held& value) {
  if constexpr (std::is_same_v<std::remove_cvref_t<Arg>, Held>) {
    return std::forward<Arg>(value);
  } else {
    return std::remove_cvref_t<Arg>(value);
  }
}

template <class Callable, class R, class... Args>
class typed_body final : public function_body {
  using arguments = argument_list<Args...>;
  using values = typename arguments::values;

 public:
  typed_body(const group& members, Callable callable)
      : function_body(members, signature_of(typeid(R(stored_t<Args>...)), plain_sizes),
                      arguments::stride),
        callable_(std::move(callable)) {}

  void run(invocation& given) override {
    // A copy, so that the compiler knows that the function does not change it.
    const responder reply = given.reply;
    if constexpr (arguments::is_fixed) {
      run_each(given, [&](bytes_view one) { run_once(arguments::unpack(one.data()), reply); });
    } else {
      if constexpr (can_reuse_arguments()) {
        if (given.apart == 0) return run_reusing_arguments(given, reply);
      }
      run_each(given, [&](bytes_view one) { run_once(arguments::decode(one, given), reply); });
    }
  }

  [[nodiscard]] std::unique_ptr<attachment> storage_for(unsigned index) const override {
    return arguments::storage_for(index);
  }

 private:
  template <class T>
  static constexpr std::size_t size_if_plain() {
    if constexpr (is_flat<T>) {
      return sizeof(typename T::value_type);
    } else if constexpr (bitwise<T>) {
      return sizeof(T);
    } else {
      return 0;
    }
  }

  static constexpr std::size_t plain_sizes =
      (size_if_plain<R>() + ... + size_if_plain<stored_t<Args>>());

  template <class... Held>
  static decltype(auto) invoke(Callable& callable, std::tuple<Held...>& all, int from) {
    return std::apply(
        [&](Held&... each) -> decltype(auto) {
          if constexpr (std::invocable<Callable&, Args...>) {
            return callable(pass<Args>(each)...);
          } else {
            return callable(caller{from}, pass<Args>(each)...);
          }
        },
        all);
  }

  /// Calls `step` with the bytes of each post, or of the call.
  template <class Step>
  void run_each(invocation& given, Step step) {
    const std::byte* next = given.arguments.data();
    const std::byte* const end = next + given.arguments.size();
    do {
      const argument_frame one = arguments::is_fixed
                                     ? argument_frame{{next, arguments::stride}, arguments::stride}
                                     : first_frame({next, end});
      if (one.size == 0) decoder::throw_truncated();
      next += one.size;
      try {
        step(one.contents);
      } catch (...) {
        given.reply.fail(std::current_exception());
      }
    } while (next != end && !has_ended.load(std::memory_order_relaxed));
    given.arguments = {next, end};
  }

  // Nothing that the function returns may refer to them.
  static constexpr bool can_reuse_arguments() {
    using returned = decltype(invoke(std::declval<Callable&>(), std::declval<values&>(), 0));
    return std::is_same_v<returned, R> && arguments::are_direct();
  }

  template <class Arg>
  using reused = std::conditional_t<std::is_same_v<Arg, std::string> ||
                                        std::is_same_v<std::remove_cvref_t<Arg>, std::string_view>,
                                    std::string_view, stored_t<Arg>>;

  void run_reusing_arguments(invocation& given, const responder& reply) {
    std::tuple<reused<Args>...> all{blank<reused<Args>>()...};
    run_each(given, [&](bytes_view one) {
      decoder in(one);
      std::apply([&in](auto&... each) { (direct_codec::read(in, each), ...); }, all);
      in.require_end();
      answer_with<R>(reply, [&]() -> R { return invoke(callable_, all, reply.caller); });
    });
  }

  void run_once(values&& all, const responder& reply) {
    using returned = decltype(invoke(callable_, all, 0));
    if constexpr (is_deferred<returned>) {
      using late = late_answer<R, values, returned>;
      auto waiting = std::make_unique<late>(shared_from_this(), std::move(all), reply);
      returned started = invoke(callable_, waiting->values(), reply.caller);
      late::await(std::move(waiting), std::move(started));
    } else {
      answer_with<R>(reply, [&]() -> returned { return invoke(callable_, all, reply.caller); });
    }
  }

  Callable callable_;
};

template <class R, class... Args, class Callable>
std::shared_ptr<function_body> make_body(const group& members, Callable&& callable) {
  // Only a caller makes the result, and there may be none.
  if constexpr (all_sendable<Args...> && sendable<stored_t<R>, true>::value) {
    return std::make_shared<typed_body<Callable, R, Args...>>(members,
                                                              std::forward<Callable>(callable));
  }
  return nullptr;
}

template <class Signature>
struct remote_signature;

template <class R, class... Args>
struct remote_signature<std::function<R(Args...)>> {
  using type = stored_t<typename unwrapped<R>::type>(Args...);
};

template <class R, class... Args>
struct remote_signature<std::function<R(caller, Args...)>>
    : remote_signature<std::function<R(Args...)>> {};

/// The signature that callers see.
template <class Callable>
using signature_for =
    typename remote_signature<decltype(std::function{std::declval<Callable>()})>::type;

}  // namespace parley::detail
