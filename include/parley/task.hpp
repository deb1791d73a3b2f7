#pragma once

#include <concepts>
#include <coroutine>
#include <memory>
#include <utility>

#include "parley/detail/promise_base.hpp"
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

  std::suspend_never initial_suspend(const char* coroutine = __builtin_FUNCTION()) noexcept {
    function = coroutine;
    return {};
  }

  static ending final_suspend() noexcept { return {}; }
  void unhandled_exception() const noexcept { outcome->fail(std::current_exception()); }

  void end(std::coroutine_handle<> self) noexcept {
    const std::unique_ptr<promise_base> last = std::move(outcome);
    self.destroy();
  }

  std::unique_ptr<promise_base> outcome = std::make_unique<promise_base>(activity_hold::current());
  const char* function = nullptr;
};

/// A coroutine's caller converts this to the task once the coroutine has first suspended, or ended.
template <class T>
class task_start {
 public:
  explicit task_start(promise_base& outcome) noexcept
      : claimed_(outcome.claim()), inside_(&outcome) {}
  operator task<T>() const noexcept { return task<T>(claimed_); }

 private:
  operation* claimed_;
  promise_base::running inside_;
};

template <class T>
struct task_promise : task_core {
  task_start<T> get_return_object() noexcept { return task_start<T>(*outcome); }

  template <std::convertible_to<T> Value = T>
  void return_value(Value&& value) {
    outcome->template succeed<T>(std::forward<Value>(value));
  }
};

template <>
struct task_promise<void> : task_core {
  task_start<void> get_return_object() noexcept { return task_start<void>(*outcome); }
  void return_void() const noexcept { outcome->succeed(); }
};

/// Resumes a coroutine of any type.
class resumption : public reaction {
 protected:
  ~resumption() = default;

  /// Returns false, and the coroutine goes on, if `awaited` is ready. It may be null.
  template <class Promise>
  bool suspend(std::coroutine_handle<Promise> waiting, const future_base* awaited,
               placement where) {
    if constexpr (std::derived_from<Promise, task_core>) task_ = &waiting.promise();
    if (awaited != nullptr && awaited->pending() == nullptr) {
      if (task_ != nullptr) task_->outcome->note_taken(*awaited);
      return false;
    }
    waiting_ = waiting;
    awaited_ = awaited;
    if (task_ != nullptr && awaited != nullptr) task_->outcome->begin_waiting(*awaited);
    start({&awaited, awaited != nullptr ? 1U : 0U}, where,
          task_ != nullptr ? task_->outcome->scope() : nullptr);
    return true;
  }

 private:
  void end_waiting() noexcept {
    if (task_ != nullptr && awaited_ != nullptr) task_->outcome->end_waiting(*awaited_);
  }

  void react() noexcept final {
    end_waiting();
    const promise_base::running inside(task_ != nullptr ? task_->outcome.get() : nullptr);
    waiting_.resume();
  }

  [[nodiscard]] code_name name() const noexcept final {
    return {.text = task_ != nullptr ? task_->function : "coroutine"};
  }

  // A coroutine of another type has an owner of its own.
  void discard() noexcept final {
    if (task_ == nullptr) return;
    end_waiting();
    task_->outcome->fail(errc::closed);
    task_->end(waiting_);
  }

  std::coroutine_handle<> waiting_;
  task_core* task_ = nullptr;
  const future_base* awaited_ = nullptr;
};

template <class T>
class future_awaiter final : private resumption {
 public:
  explicit future_awaiter(future<T>&& awaited) noexcept : source_(std::move(awaited)) {}

  // Only `await_suspend` gets the task, which must hear of a ready future too.
  static bool await_ready() noexcept { return false; }

  template <class Promise>
  bool await_suspend(std::coroutine_handle<Promise> waiting) {
    return suspend(waiting, &future_access::base(source_), current_placement());
  }

  T await_resume() { return source_.get(); }

 private:
  future<T> source_;
};

class placement_awaiter final : private resumption, public std::suspend_always {
 public:
  explicit placement_awaiter(placement where) noexcept : destination_(where) {}

  template <class Promise>
  void await_suspend(std::coroutine_handle<Promise> waiting) {
    suspend(waiting, nullptr, destination_);
  }

 private:
  placement destination_;
};

}  // namespace detail

/// What a coroutine returns: a future of its result.
///
/// The coroutine starts at once, on its caller's thread. After a `co_await` it goes on where that
/// code was placed, by default `on(application)`. It also goes on if its task is dropped, so what
/// it refers to must outlive it; a failure that nobody gets ends the job. One that is started
/// inside a function or a pool's task counts for that group's `quiesce`.
///
/// Cancelling the task, or a time limit on it, cancels what the coroutine awaits, so its `co_await`
/// throws `errc::cancelled`. That holds until it, or a coroutine or continuation that it has
/// started, has taken a value, a lock or the outcome of a call.
template <class T = void>
class [[nodiscard]] task : public future<T> {
 public:
  using promise_type = detail::task_promise<T>;  ///< For the compiler.

  task() = default;

 private:
  friend class detail::task_start<T>;
  explicit task(detail::operation* started) noexcept : future<T>(started, detail::hold::owning) {}
};

/// `co_await on(pool)` moves a coroutine there, behind the work that is waiting.
inline auto operator co_await(placement where) noexcept { return detail::placement_awaiter(where); }

}  // namespace parley
