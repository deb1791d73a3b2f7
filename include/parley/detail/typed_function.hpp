#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <tuple>
#include <type_traits>
#include <utility>

#include "parley/detail/archives.hpp"
#include "parley/detail/function_core.hpp"
#include "parley/future.hpp"

// The parts of a remote function that depend on its types.
namespace parley::detail {

template <class T>
concept has_format = plain_value<T> || std::is_empty_v<T> ||
    (!std::is_pointer_v<T> && cereal::traits::is_output_serializable<T, output_archive>::value);

/// Asserts once for each type that it can be sent. Callers skip their code if not, so no errors
/// follow. Use it only in function bodies: a `serialize` may be declared after a `function` is.
template <class T, bool IsMade = plain_value<T> || std::is_default_constructible_v<T>>
struct sendable : std::bool_constant<has_format<T> && IsMade> {
  static constexpr bool is_written = has_format<T>;  // A concept in the assert would add notes.
  static_assert(is_written,
                "a remote function cannot send this type: give it a serialize member, or make it "
                "trivially copyable; in place of a pointer, send what it points to");
  static_assert(IsMade || !is_written,
                "the receiver cannot make this type: give it a default constructor");
};

template <bool IsMade>
struct sendable<void, IsMade> : std::true_type {};

namespace rival {
// Ambiguous with cereal's `load` for vectors, so a call compiles only if the user has a better one.
template <class Archive, class T, class Allocator>
void CEREAL_LOAD_FUNCTION_NAME(Archive&, std::vector<T, Allocator>&);

template <class T>
concept has_users_format = cereal::traits::is_specialized<T, input_archive>::value ||
    requires(input_archive& archive, T& value) {
  CEREAL_LOAD_FUNCTION_NAME(archive, value);
};
}  // namespace rival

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
      const auto add = [&](const auto& each) {
        if constexpr (requires { each.encode(out, index, may_borrow); }) {
          each.encode(out, index < first_inline ? index : most_pieces, may_borrow);
        } else {
          encode_value(out, each);
        }
        ++index;
      };
      if constexpr (all_sendable<Args...>) (add(given), ...);
      return use(out.result());
    }
  }

  static values decode(const invocation& given) {
    decoder in(given.arguments);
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

/// Receives the result of a call: the bytes of a value or of its elements, or cereal's.
template <class R>
class reply_storage final : public result<R> {
  static constexpr bool is_archived = !bitwise<R> && !is_flat<R>;

  using room = std::conditional_t<bitwise<R>, std::array<std::byte, sizeof(R)>,
                                  std::conditional_t<is_flat<R>, R, std::vector<std::byte>>>;

 public:
  explicit reply_storage(const function_core& called) {
    if constexpr (is_archived) function_ = called.name();
  }

  std::span<std::byte> make_room([[maybe_unused]] std::size_t bytes) override {
    if constexpr (!bitwise<R>) room_.resize(bytes / sizeof room_[0]);
    return bytes_of(room_);
  }

  R take(const envelope& /*received*/) override {
    if constexpr (bitwise<R>) {
      return load_plain<R>(room_.data());
    } else if constexpr (is_flat<R>) {
      return std::move(room_);
    } else {
      try {
        decoder in(room_);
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
  [[no_unique_address]] std::conditional_t<is_archived, std::string, nothing> function_;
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
    if constexpr (arguments::is_fixed) {
      // A copy, so that the compiler knows that the function does not change it.
      const responder reply = given.reply;
      const std::byte* const end = given.arguments.data() + given.arguments.size();
      for (const std::byte* next = given.arguments.data(); next != end; next += arguments::stride) {
        run_once(arguments::unpack(next), reply);
      }
    } else {
      run_once(arguments::decode(given), given.reply);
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

  /// A view is made of the stored value, a reference refers to it, and anything else takes it.
  template <class Arg>
  static decltype(auto) pass(stored_t<Arg>& value) {
    if constexpr (std::is_same_v<std::remove_cvref_t<Arg>, stored_t<Arg>>) {
      return std::forward<Arg>(value);
    } else {
      return std::remove_cvref_t<Arg>(value);
    }
  }

  static decltype(auto) invoke(Callable& callable, values& all, int from) {
    return std::apply(
        [&](stored_t<Args>&... each) -> decltype(auto) {
          if constexpr (std::invocable<Callable&, Args...>) {
            return callable(pass<Args>(each)...);
          } else {
            return callable(caller{from}, pass<Args>(each)...);
          }
        },
        all);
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
