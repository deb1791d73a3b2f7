#pragma once

#include <concepts>
#include <exception>
#include <memory>
#include <utility>

#include "parley/detail/promise_base.hpp"
#include "parley/future.hpp"

namespace parley {

/// Makes a future that the program completes, from any thread. Use it from one thread at a time.
/// If it is destroyed first, the future fails with `errc::broken_promise`.
template <class T>
class promise {
 public:
  /// A hang report names the line that has made it. Throws `errc::closed` if there is no runtime.
  promise(detail::source_place made_at = detail::source_place::here())
      : promise_(std::make_unique<detail::promise_base>(made_at)),
        future_(promise_->claim(), detail::hold::owning) {}
  /// Leaves the other without state.
  promise(promise&&) noexcept = default;
  /// The same, and breaks the promise that this was.
  promise& operator=(promise&&) noexcept = default;
  ~promise() { promise_.reset(); }

  /// A second call throws `errc::no_state`.
  future<T> get_future() {
    if (!future_.valid()) throw error(errc::no_state, "the promise has given away its future");
    return std::move(future_);
  }

  // After one of these, all throw `errc::no_state`.

  /// Makes the future ready.
  void set_value() requires std::is_void_v<T> {
    unfulfilled().succeed();
    promise_.reset();
  }

  /// Makes the future ready with `value`.
  template <std::convertible_to<T> Value = T>
  void set_value(Value&& value) {
    unfulfilled().template succeed<T>(std::forward<Value>(value));
    promise_.reset();
  }

  /// Makes the future fail with `cause`. A null one throws `errc::invalid_argument`.
  void set_exception(std::exception_ptr cause) {
    if (!cause) throw error(errc::invalid_argument, "the exception is null");
    unfulfilled().fail(std::move(cause));
    promise_.reset();
  }

 private:
  detail::promise_base& unfulfilled() {
    if (!promise_) throw error(errc::no_state, "the promise has been fulfilled, or moved from");
    return *promise_;
  }

  std::unique_ptr<detail::promise_base> promise_;
  future<T> future_;
};

namespace detail {

/// For a promise of the library's own, which is no news in a hang report.
inline constexpr source_place unreported;

}  // namespace detail

}  // namespace parley
