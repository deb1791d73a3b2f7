#pragma once

#include <exception>
#include <memory>
#include <type_traits>
#include <utility>

#include "parley/detail/runnable.hpp"
#include "parley/detail/storage.hpp"

namespace parley::detail {

/// The producer's end of a future that user code makes ready. Use it without the lane. Its future
/// is `hold::owning`.
class pledge : public pooled {
 public:
  /// `scope` stays held until the pledge is destroyed. Throws `errc::closed`.
  explicit pledge(activity* scope = nullptr);
  pledge(const pledge&) = delete;
  pledge& operator=(const pledge&) = delete;

  /// Makes the future ready, with `errc::broken_promise` if there is no outcome.
  ~pledge();

  /// For the future. Call it once, before anything else.
  [[nodiscard]] operation* claim() noexcept;

  /// Lets the future be cancelled until `commit`. Call it before another thread has either end.
  void allow_cancelling() noexcept;

  /// Returns false if the future was cancelled.
  [[nodiscard]] bool commit() noexcept;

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
  class pledged;

  std::shared_ptr<lane> home_;
  pledged* operation_;  // null once cancelled; until `commit` the lane guards it, and `hold_`
  activity_hold hold_;
  bool is_claimed_ = false;
  errc failure_ = errc::broken_promise;
  envelope received_;
  std::unique_ptr<attachment> value_;
  std::exception_ptr exception_;
};

}  // namespace parley::detail
