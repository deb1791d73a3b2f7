#pragma once

#include <chrono>
#include <concepts>
#include <memory>
#include <type_traits>
#include <utility>

#include "parley/detail/future_base.hpp"
#include "parley/detail/storage.hpp"

namespace parley {

template <class T>
class shared_future;

template <class T>
class task;

namespace detail {
template <class T, class Function>
class typed_continuation;

template <class T>
class future_awaiter;

struct nothing {};

/// What a future can hold without an operation.
template <class T>
using inline_value = std::conditional_t<std::is_arithmetic_v<T>, T, nothing>;

}  // namespace detail

/// The result of an operation that may still be running. It has one consumer: use it from one
/// thread at a time. Once it is ready, even with a failure, nothing touches the operation's buffer.
///
/// Dropping it detaches an operation that owns its buffer. With a borrowed buffer it cancels an
/// unmatched receive and otherwise waits; if an exception is unwinding and the operation does not
/// finish promptly, it ends the job. A failure that is dropped with its future ends the job too.
template <class T>
class [[nodiscard]] future {
 public:
  using value_type = T;  ///< What `get` returns.

  /// An empty future. Using it throws `errc::no_state`.
  future() = default;

  /// For Parley's own use.
  future(detail::operation* started, detail::hold kind) noexcept
      : base_(started, kind, !std::is_void_v<T>) {}
  /// Likewise.
  future(std::in_place_t /*unused*/, detail::inline_value<T> known) noexcept
      : base_(nullptr, detail::hold::owning, true), known_(known) {}

  /// Whether the future stands for an operation. `get`, `then` and moving leave it empty.
  [[nodiscard]] bool valid() const noexcept { return base_.valid(); }

  /// Whether `get` would return at once. It advances transfers, and never blocks. It runs the user
  /// code that is due only if the future may depend on some, as that of a `then` or a call does.
  [[nodiscard]] bool ready() const { return tell(base_.settled() || base_.poll()); }

  /// Waits at most `patience`, running user code meanwhile, and says whether it is ready. Inside
  /// a function, continuation or task, throws `errc::would_block` rather than wait.
  [[nodiscard]] bool wait_for(std::chrono::duration<double> patience) const {
    return tell(base_.settled() || base_.wait_for(patience));
  }

  /// Waits, running user code meanwhile, and returns the result or throws the failure. Inside a
  /// function, continuation or task, throws `errc::would_block` rather than wait, and stays valid.
  T get() {
    [[maybe_unused]] const auto finished = base_.consume();
    if constexpr (std::is_same_v<T, envelope>) {
      return finished->received;
    } else if constexpr (!std::is_void_v<T>) {
      if constexpr (std::is_arithmetic_v<T>) {
        if (!finished) return known_;
      }
      return static_cast<detail::result<T>&>(*finished->attached).take(finished->received);
    } else if (finished && finished->attached) {
      finished->attached->conclude();
    }
  }

  /// Leaves things as if the operation had never started, and fails it with `errc::cancelled`. That
  /// works for a receive, probe, lock, notification or timer that still waits, for a pool's task
  /// that has not started, and for what only waits for those. Otherwise it returns false, and
  /// changes nothing. For a coroutine or a `then` it also runs the user code that is due.
  bool cancel() { return base_.cancel(); }

  /// Consumes this future, and returns one for the result of `function`.
  ///
  /// `function` takes the value (nothing for `void`) and is skipped on failure, which passes on.
  /// Or it takes the ready `future<T>`, and always runs. What it throws, `get` rethrows; a future
  /// that it returns is awaited. Dropping the returned future withdraws a function that has not
  /// started, and drops this one.
  template <class Function>
  auto then(placement where, Function function) {
    using step = detail::typed_continuation<T, Function>;
    return future<typename step::value_type>(
        step::start(std::make_unique<step>(std::move(whole_base()), where, std::move(function))),
        detail::hold::borrowing);
  }

  /// The same, `on(application)`.
  template <class Function>
  auto then(Function function) {
    return then(placement{}, std::move(function));
  }

  /// Consumes this future, and returns one with a time limit. After `patience` the operation is
  /// cancelled, and the future fails with `errc::timed_out`. So does that of a promise, or of a
  /// call that has not started. An operation that cannot be undone goes on, and gives its result.
  future within(std::chrono::duration<double> patience) {
    if (base_.settled()) return std::move(*this);
    return {detail::limit_time(std::move(base_), patience), detail::hold::borrowing};
  }

  /// Consumes this future, and returns one that may be copied. See `parley/shared_future.hpp`.
  shared_future<T> share() { return shared_future<T>(std::move(*this)); }

  /// Consumes this future. The coroutine goes on where it was placed. See `parley/task.hpp`.
  auto operator co_await() { return detail::future_awaiter<T>(std::move(*this)); }

 private:
  friend struct detail::future_access;

  [[nodiscard]] bool tell(bool is_ready) const noexcept {
    // The program may now use its buffer or its lock without a `get`.
    if constexpr (std::is_void_v<T> || std::is_same_v<T, envelope>) {
      if (is_ready) base_.set_loser(false);
    }
    return base_.tell(is_ready);
  }

  /// The base, with any inline value moved into it.
  detail::future_base& whole_base() {
    if constexpr (std::is_arithmetic_v<T>) {
      if (base_.valid() && base_.state() == nullptr) {
        auto finished = std::make_unique<detail::operation>(nullptr);
        finished->attached = std::make_unique<detail::stored_value<T>>(T{known_});
        finished->finished.store(true, std::memory_order_relaxed);
        base_ = {finished.release(), detail::hold::owning, true};
      }
    }
    return base_;
  }

  detail::future_base base_;
  [[no_unique_address]] detail::inline_value<T> known_{};
};

namespace detail {

template <class T>
struct unwrapped {
  using type = T;
};

template <class T>
struct unwrapped<future<T>> {
  using type = T;
};

template <class T>
struct unwrapped<task<T>> {
  using type = T;
};

/// Whether a function that returns `T` gives its result later.
template <class T>
inline constexpr bool is_deferred = !std::is_same_v<typename unwrapped<T>::type, T>;

template <class T, class Function>
auto call_with(Function& function, future<T> source) {
  if constexpr (std::is_void_v<T> && std::invocable<Function&>) {
    source.get();
    return function();
  } else if constexpr (std::invocable<Function&, T>) {
    return function(source.get());
  } else {
    constexpr bool takes_future = std::invocable<Function&, future<T>>;
    static_assert(takes_future,
                  "the function given to then must take the future's value (nothing for void), or "
                  "the future<T> itself");
    if constexpr (takes_future) return function(std::move(source));
  }
}

template <class T, class Function>
class typed_continuation final : public continuation {
  using returned = decltype(call_with(std::declval<Function&>(), future<T>{}));

 public:
  using value_type = typename unwrapped<returned>::type;

  typed_continuation(future_base&& source, placement where, Function function)
      : continuation(std::move(source), where), function_(std::move(function)) {}

 private:
  future_base invoke(future_base source) override {
    future<T> input;
    future_access::base(input) = std::move(source);
    if constexpr (std::is_void_v<returned>) {
      call_with(function_, std::move(input));
    } else if constexpr (std::is_same_v<returned, envelope>) {
      received = call_with(function_, std::move(input));
    } else if constexpr (std::is_same_v<returned, value_type>) {
      attached = std::make_unique<stored_value<returned>>(call_with(function_, std::move(input)));
    } else {
      future<value_type> next = call_with(function_, std::move(input));
      if (!next.valid()) throw error(errc::no_state, "a continuation returned an empty future");
      return std::move(future_access::whole_base(next));
    }
    return {};
  }

  [[nodiscard]] code_name name() const noexcept override { return name_of_code(function_); }

  Function function_;
};

}  // namespace detail
}  // namespace parley
