#pragma once

#include <atomic>
#include <exception>
#include <memory>
#include <span>
#include <type_traits>
#include <utility>

#include "parley/detail/future_base.hpp"
#include "parley/detail/storage.hpp"

namespace parley::detail {

class task_family;

/// A line of the program. As a default argument, `here` is that of the caller.
struct source_place {
  static source_place here(const char* file = __builtin_FILE(),
                           int line = __builtin_LINE()) noexcept {
    return {file, line};
  }

  const char* file = nullptr;  ///< Null for the library's own.
  int line = 0;
};

/// The producer's end of a future that user code makes ready. Use it without the lane. Its future
/// is `hold::owning`.
class promise_base : public pooled {
 public:
  /// That of a promise, which a hang report names by its place. Throws `errc::closed`.
  explicit promise_base(source_place made_at);

  /// That of a coroutine or a task. `scope` stays held until the promise is destroyed.
  explicit promise_base(activity* scope);
  promise_base(const promise_base&) = delete;
  promise_base& operator=(const promise_base&) = delete;

  /// Makes the future ready, with `errc::broken_promise` if there is no outcome.
  ~promise_base();

  /// For the future. Call it once, before anything else.
  [[nodiscard]] operation* claim() noexcept;

  /// Lets the future be cancelled until `commit`, and with it the `inputs`, which it borrows until
  /// then. Call it before another thread has either end.
  void allow_cancelling(std::span<const future_base* const> inputs) noexcept;

  /// Returns false if the future was cancelled.
  [[nodiscard]] bool commit() noexcept;

  /// Between these two the producer does nothing but wait for `awaited`. Unless it has taken an
  /// outcome that has an effect, stopping its future then stops that one.
  void begin_waiting(const future_base& awaited) noexcept {
    // Releases `has_effect_` to the plan that takes the pointer.
    awaited_.store(&awaited, std::memory_order_release);
  }
  void end_waiting(const future_base& awaited) noexcept;

  /// For an outcome that needed no wait.
  void note_taken(const future_base& settled) noexcept {
    if (settled.has_effect()) note_effect();
  }

  /// While it lives, what the thread starts belongs to that coroutine, which may be null or end
  /// first.
  class running {
   public:
    explicit running(promise_base* coroutine) noexcept;
    running(const running&) = delete;
    running& operator=(const running&) = delete;
    ~running();

   private:
    promise_base* outer_;
  };

  /// Made at the first call.
  const std::shared_ptr<task_family>& family();

  [[nodiscard]] activity* scope() const noexcept { return hold_.get(); }

  // These record the outcome.

  void succeed() noexcept { failure_ = {}; }
  void fail(errc code) noexcept { failure_ = code; }

  void fail(std::exception_ptr cause) noexcept {
    exception_ = std::move(cause);
    failure_ = thrown;
  }

  template <class T>
  void succeed(T value) {
    if constexpr (std::is_same_v<T, envelope>) {
      received_ = value;
    } else {
      value_ = std::make_unique<stored_value<T>>(std::move(value));
    }
    succeed();
  }

 private:
  class promised;

  void note_effect() noexcept;

  std::shared_ptr<lane> home_;
  promised* operation_;  // null once stopped; while it can be, the lane guards it and `hold_`
  activity_hold hold_;
  std::shared_ptr<task_family> member_of_;
  std::shared_ptr<task_family> family_;  // guarded as `has_effect_` is
  std::span<const future_base* const> inputs_;
  std::atomic<const future_base*> awaited_{nullptr};  // also null while a plan looks at it
  std::size_t* open_at_place_ = nullptr;              // in the lane's `open_promises`
  bool is_claimed_ = false;
  bool has_effect_ = false;
  bool is_stopped_ = false;  // by the plan that last had `awaited_`
  errc failure_ = errc::broken_promise;
  envelope received_;
  std::unique_ptr<attachment> value_;
  std::exception_ptr exception_;
};

}  // namespace parley::detail
