#pragma once

#include <concepts>
#include <coroutine>
#include <memory>
#include <utility>

#include "parley/detail/pledge.hpp"
#include "parley/future.hpp"
#include "parley/placement.hpp"

namespace parley {

namespace detail {

/// The part of a task's promise that does not depend on its type.
class task_core : public pooled {
 public:
  /// The future is ready only after the frame is gone, since that may hold borrowed buffers.
  struct ending : std::suspend_always {
    template <class Promise>
    void await_suspend(std::coroutine_handle<Promise> self) const noexcept {
      self.promise().end(self);
    }
  };

  static std::suspend_never initial_suspend() noexcept { return {}; }
  static ending final_suspend() noexcept { return {}; }
  void unhandled_exception() const noexcept { outcome->fail(std::current_exception()); }

  void end(std::coroutine_handle<> self) noexcept {
    const std::unique_ptr<pledge> last = std::move(outcome);
    self.destroy();
  }

  std::unique_ptr<pledge> outcome = std::make_unique<pledge>(activity_hold::current());
};

template <class T>
struct task_promise : task_core {
  task<T> get_return_object() noexcept { return task<T>(outcome->claim()); }

  template <std::convertible_to<T> Value = T>
  void return_value(Value&& value) {
    outcome->template succeed<T>(std::forward<Value>(value));
  }
};

template <>
struct task_promise<void> : task_core {
  task<void> get_return_object() noexcept;
  void return_void() const noexcept { outcome->succeed(); }
};

/// Resumes a coroutine of any type.
class resumption : public reaction {
 protected:
  ~resumption() = default;

  template <class Promise>
  void suspend(std::coroutine_handle<Promise> waiting, std::span<const future_base* const> sources,
               placement where) {
    waiting_ = waiting;
    if constexpr (std::derived_from<Promise, task_core>) task_ = &waiting.promise();
    start(sources, where, task_ != nullptr ? task_->outcome->scope() : nullptr);
  }

 private:
  void react() noexcept final { waiting_.resume(); }

  // A coroutine of another type has an owner of its own.
  void discard() noexcept final {
    if (task_ == nullptr) return;
    task_->outcome->fail(errc::closed);
    task_->end(waiting_);
  }

  std::coroutine_handle<> waiting_;
  task_core* task_ = nullptr;
};

template <class T>
class future_awaiter final : private resumption {
 public:
  explicit future_awaiter(future<T>&& awaited) noexcept : awaited_(std::move(awaited)) {}

  [[nodiscard]] bool await_ready() noexcept {
    return future_access::base(awaited_).pending() == nullptr;
  }

  template <class Promise>
  void await_suspend(std::coroutine_handle<Promise> waiting) {
    const future_base* const source = &future_access::base(awaited_);
    suspend(waiting, {&source, 1}, current_placement());
  }

  T await_resume() { return awaited_.get(); }

 private:
  future<T> awaited_;
};

class placement_awaiter final : private resumption, public std::suspend_always {
 public:
  explicit placement_awaiter(placement where) noexcept : destination_(where) {}

  template <class Promise>
  void await_suspend(std::coroutine_handle<Promise> waiting) {
    suspend(waiting, {}, destination_);
  }

 private:
  placement destination_;
};

}  // namespace detail

/// What a coroutine returns: a future of its result.
///
/// The coroutine starts at once, on its caller's thread. After a `co_await` it goes on where that
/// code was placed, by default `on(application)`. It also goes on if its task is dropped, so what
/// it refers to must outlive it; a failure that nobody gets is logged as a warning. One that is
/// started inside a function or a pool's task counts for that group's `quiesce`.
template <class T = void>
class [[nodiscard]] task : public future<T> {
 public:
  using promise_type = detail::task_promise<T>;  ///< For the compiler.

  task() = default;

 private:
  friend promise_type;
  explicit task(detail::operation* started) noexcept : future<T>(started, detail::hold::owning) {}
};

inline task<void> detail::task_promise<void>::get_return_object() noexcept {
  return task<void>(outcome->claim());
}

/// `co_await on(pool)` moves a coroutine there, behind the work that is waiting.
inline auto operator co_await(placement where) noexcept { return detail::placement_awaiter(where); }

}  // namespace parley
