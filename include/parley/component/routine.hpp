#pragma once

#include <concepts>
#include <coroutine>
#include <cstddef>
#include <utility>

#include "parley/detail/operation.hpp"

// The coroutines of which collectives are made. The step that completes last resumes one, on
// whichever thread holds the lane, so it advances in the background.
namespace parley::detail {

class collective;

/// Awaits all steps that have been started.
class [[nodiscard]] awaited_steps {
 public:
  explicit awaited_steps(collective& run) noexcept : run_(&run) {}
  [[nodiscard]] bool await_ready() const noexcept;
  void await_suspend(std::coroutine_handle<> waiting) const noexcept;
  void await_resume() const noexcept;

 private:
  collective* run_;
};

/// What names the collective that a `routine` belongs to.
template <class T>
concept part_of_collective = requires(const T& part) {
  { part.whole_run() } -> std::same_as<collective*>;
};

/// A running algorithm. Its first parameter gives its steps. It starts at once, and can be awaited
/// by another.
class [[nodiscard]] routine {
 public:
  struct promise_type;
  using handle = std::coroutine_handle<promise_type>;

  struct return_to_caller : std::suspend_always {
    [[nodiscard]] std::coroutine_handle<> await_suspend(handle ended) const noexcept {
      return ended.promise().threw ? std::noop_coroutine() : ended.promise().caller;
    }
  };

  struct promise_type {
    // NOLINTNEXTLINE(misc-new-delete-overloads): sized below
    static void* operator new(std::size_t size) { return pooled::operator new(size); }
    static void operator delete(void* frame, std::size_t size) noexcept {
      pooled::operator delete(frame, size);
    }

    template <part_of_collective Steps, class... Rest>
    explicit promise_type(const Steps& steps, const Rest&... /*unused*/) noexcept
        : run(steps.whole_run()) {}

    /// For a member function.
    template <class Owner, part_of_collective Steps, class... Rest>
    promise_type(const Owner& /*unused*/, const Steps& steps, const Rest&... /*unused*/) noexcept
        requires(!part_of_collective<Owner>)
        : run(steps.whole_run()) {}

    routine get_return_object() noexcept { return routine(handle::from_promise(*this)); }
    std::suspend_never initial_suspend() noexcept { return {}; }
    return_to_caller final_suspend() noexcept { return {}; }
    void return_void() noexcept {}

    /// The callers never resume, and the collective fails.
    void unhandled_exception() noexcept;

    collective* run;
    std::coroutine_handle<> caller = std::noop_coroutine();
    bool threw = false;
  };

  /// Has nothing to do.
  routine() = default;
  routine(routine&& other) noexcept : frame_(std::exchange(other.frame_, {})) {}
  routine& operator=(routine&& other) noexcept {
    std::swap(frame_, other.frame_);
    return *this;
  }
  ~routine() {
    if (frame_) frame_.destroy();
  }

  [[nodiscard]] bool await_ready() const noexcept {
    return !frame_ || (frame_.done() && !frame_.promise().threw);
  }
  void await_suspend(std::coroutine_handle<> caller) const noexcept {
    frame_.promise().caller = caller;
  }
  void await_resume() const noexcept {}

 private:
  explicit routine(handle frame) noexcept : frame_(frame) {}

  handle frame_;
};

}  // namespace parley::detail
