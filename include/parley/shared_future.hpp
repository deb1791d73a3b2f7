#pragma once

#include <atomic>
#include <exception>
#include <memory>
#include <mutex>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include "parley/future.hpp"
#include "parley/task.hpp"

namespace parley {

namespace detail {

template <class>
struct dependency;

/// Tells any number of consumers when one future is ready. The future outlives it.
class shared_state final : private observer {
 public:
  /// Throws `errc::no_state`.
  explicit shared_state(const future_base& source);
  shared_state(const shared_state&) = delete;
  shared_state& operator=(const shared_state&) = delete;
  ~shared_state();

  // Pairs with the release in `on_complete`, after which no other thread touches the shared state.
  [[nodiscard]] bool is_ready() const noexcept { return is_ready_.load(std::memory_order_acquire); }

  /// Becomes ready with the source, and never fails. `owner` keeps the shared state alive until
  /// then.
  future<void> signal(std::shared_ptr<void> owner);

 private:
  class listener;

  void on_complete(operation& source) noexcept override;

  std::atomic<bool> is_ready_{true};
  lane* home_ = nullptr;
  operation* source_ = nullptr;
  bool needs_user_code_ = false;
  std::vector<operation*> listeners_;  // the lane guards it
};

}  // namespace detail

/// A future with many consumers, made by `future::share`. Copies refer to the same result, and any
/// thread may use them. Destroying the last drops the future.
template <class T>
class shared_future {
 public:
  using value_type = T;  ///< What `get` refers to.

  /// An empty one. Using it throws `errc::no_state`.
  shared_future() = default;

  /// Whether it stands for an operation.
  [[nodiscard]] bool valid() const noexcept { return state_ != nullptr; }

  /// As `future::ready`.
  [[nodiscard]] bool ready() const { return signal().ready(); }

  /// As `future::wait_for`.
  [[nodiscard]] bool wait_for(std::chrono::duration<double> patience) const {
    return signal().wait_for(patience);
  }

  /// Returns a `const T&`, which lives as long as any copy.
  decltype(auto) get() const {
    signal().get();
    std::call_once(state_->taken, [this] { state_->take(); });
    if (state_->failure) std::rethrow_exception(state_->failure);
    if constexpr (!std::is_void_v<T>) return std::as_const(*state_->value);
  }

  /// `function` takes a `const T&`, or nothing for `void`, and is skipped on failure.
  template <class Function>
  auto then(placement where, Function function) const {
    return signal().then(where, [self = *this, function = std::move(function)]() mutable {
      if constexpr (std::is_void_v<T>) {
        self.get();
        return function();
      } else {
        constexpr bool takes_value = std::invocable<Function&, const T&>;
        static_assert(takes_value,
                      "the function given to a shared_future's then must take const T&");
        if constexpr (takes_value) return function(self.get());
      }
    });
  }

  /// The same, `on(application)`.
  template <class Function>
  auto then(Function function) const {
    return then(placement{}, std::move(function));
  }

  /// Gives what `get` does, and consumes nothing.
  auto operator co_await() const { return awaiter{*this, detail::future_awaiter<void>(signal())}; }

 private:
  friend class future<T>;
  template <class>
  friend struct detail::dependency;

  struct state {
    explicit state(future<T>&& given) : source(std::move(given)) {}

    void take() noexcept {
      try {
        if constexpr (std::is_void_v<T>) {
          source.get();
        } else {
          value.emplace(source.get());
        }
      } catch (...) {
        failure = std::current_exception();
      }
    }

    future<T> source;
    detail::shared_state shared_state{detail::future_access::base(source)};
    std::once_flag taken;
    std::optional<std::conditional_t<std::is_void_v<T>, detail::nothing, T>> value;
    std::exception_ptr failure;
  };

  struct awaiter {
    static bool await_ready() noexcept { return false; }

    template <class Promise>
    bool await_suspend(std::coroutine_handle<Promise> waiting) {
      return signalled.await_suspend(waiting);
    }

    decltype(auto) await_resume() {
      signalled.await_resume();  // a time limit may have stopped the wait
      return source.get();
    }

    shared_future source;
    detail::future_awaiter<void> signalled;
  };

  explicit shared_future(future<T>&& source) : state_(std::make_shared<state>(std::move(source))) {}

  [[nodiscard]] future<void> signal() const {
    if (!state_) throw error(errc::no_state);
    if (state_->shared_state.is_ready()) return {nullptr, detail::hold::owning};
    return state_->shared_state.signal(state_);
  }

  std::shared_ptr<state> state_;
};

}  // namespace parley
