#pragma once

#include <chrono>
#include <memory>
#include <utility>

#include "parley/detail/operation.hpp"
#include "parley/detail/runnable.hpp"

namespace parley::detail {

/// What dropping a future must do: nothing, stop or await the operation, or let it run on.
enum class hold : unsigned char { nothing, borrowing, owning };

/// The part of a future that does not depend on its type. A future that holds something but has no
/// operation succeeded at once.
class future_base {
 public:
  future_base() = default;
  future_base(operation* started, hold kind) noexcept : operation_(started), hold_(kind) {}
  future_base(future_base&& other) noexcept
      : operation_(std::exchange(other.operation_, nullptr)),
        hold_(std::exchange(other.hold_, hold::nothing)) {}
  future_base& operator=(future_base&& other) noexcept {
    future_base taken(std::move(other));
    std::swap(operation_, taken.operation_);
    std::swap(hold_, taken.hold_);
    return *this;
  }
  ~future_base() {
    if (operation_ != nullptr) drop();
  }

  [[nodiscard]] bool valid() const noexcept { return hold_ != hold::nothing; }
  [[nodiscard]] operation* state() const noexcept { return operation_; }
  [[nodiscard]] bool settled() const noexcept {
    return operation_ != nullptr ? operation_->done() : valid();
  }

  /// Null unless the operation is still running.
  [[nodiscard]] operation* pending() const noexcept {
    return operation_ != nullptr && !operation_->done() ? operation_ : nullptr;
  }

  /// Whether dropping it would return at once. Lane held.
  [[nodiscard]] bool can_be_left() const noexcept {
    return pending() == nullptr || hold_ == hold::owning || operation_->can_be_left();
  }

  /// Passes on the answer that the consumer is about to get.
  [[nodiscard]] bool tell(bool is_ready) const noexcept {
    if (is_ready && operation_ != nullptr && operation_->is_watched) operation_->on_seen();
    return is_ready;
  }

  /// From now on, dropping it lets the operation go on.
  void detach() noexcept { hold_ = hold::owning; }

  void wait() const;
  [[nodiscard]] bool poll() const;
  [[nodiscard]] bool wait_for(std::chrono::duration<double> patience) const;
  [[nodiscard]] bool cancel() const;

  /// Waits, empties the future and throws any failure. The result is null if there was no need
  /// for an operation.
  std::unique_ptr<operation> consume() {
    if (!settled()) wait();
    hold_ = hold::nothing;
    std::unique_ptr<operation> finished(std::exchange(operation_, nullptr));
    if (finished && finished->failure != errc{}) throw_failure(*finished);
    return finished;
  }

  [[noreturn]] static void throw_failure(operation& failed);

 private:
  void drop() noexcept;
  [[gnu::noinline]] void drop_unfinished() noexcept;

  operation* operation_ = nullptr;
  hold hold_ = hold::nothing;
};

/// Lets the library's templates into a future.
struct future_access {
  template <class Future>
  static future_base& base(Future& future) noexcept {
    return future.base_;
  }

  /// The same, with any inline value moved into it.
  template <class Future>
  static future_base& whole_base(Future& future) {
    return future.whole_base();
  }
};

/// The lane of a future that is running, or else the runtime's. Throws `no_state` or `closed`.
lane& lane_for(const future_base& source);

/// An operation with the outcome of `source`, or `errc::timed_out`. Takes `source` unless it
/// throws.
operation* limit_time(future_base&& source, std::chrono::duration<double> patience);

/// User code that runs when `source` is ready, and the operation that stands for its result.
class continuation : public operation, public runnable, private observer {
 public:
  /// Starts following the source, and returns the operation for the future of the result.
  static operation* start(std::unique_ptr<continuation> step);

  void run() noexcept final;
  void discard() noexcept final;

  bool cancel() noexcept final;
  bool abandon() noexcept final;
  [[nodiscard]] bool can_be_left() const noexcept final;

 protected:
  /// Takes `source` only if it can be continued; otherwise throws.
  explicit continuation(future_base&& source, placement where = {});

  /// Stores the result in this operation, or returns a future that will have it.
  virtual future_base invoke(future_base source) = 0;

 private:
  enum class stage : unsigned char { before, due, running, after };

  [[nodiscard]] operation* pending_source() const noexcept;
  void follow() noexcept;
  void on_complete(operation& source) noexcept final;
  void advance() noexcept;
  bool begin_running() noexcept;

  future_base source_;  // before the run, its input; after, the future that it returned
  placement where_;
  stage stage_ = stage::before;
  bool abandoned_ = false;
};

}  // namespace parley::detail
