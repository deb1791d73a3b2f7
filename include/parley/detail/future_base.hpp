#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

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
  future_base(operation* started, hold kind, bool gives_value = false) noexcept
      : operation_(started), traits_{kind, gives_value} {}
  future_base(future_base&& other) noexcept
      : operation_(std::exchange(other.operation_, nullptr)),
        traits_(std::exchange(other.traits_, {})) {}
  future_base& operator=(future_base&& other) noexcept {
    future_base taken(std::move(other));
    std::swap(operation_, taken.operation_);
    std::swap(traits_, taken.traits_);
    return *this;
  }
  ~future_base() {
    if (operation_ != nullptr) drop();
  }

  [[nodiscard]] bool valid() const noexcept { return traits_.kind != hold::nothing; }
  [[nodiscard]] operation* state() const noexcept { return operation_; }
  [[nodiscard]] bool settled() const noexcept {
    return operation_ != nullptr ? operation_->done() : valid();
  }

  /// Null unless the operation is still running.
  [[nodiscard]] operation* pending() const noexcept {
    return operation_ != nullptr && !operation_->done() ? operation_ : nullptr;
  }

  /// Once it is settled: whether something is lost if its outcome is thrown away.
  [[nodiscard]] bool has_effect() const noexcept {
    if (operation_ == nullptr) return traits_.gives_value;
    return operation_->failure == errc{} && (traits_.gives_value || operation_->has_effect);
  }

  [[nodiscard]] bool needs_user_code() const noexcept {
    return operation_ != nullptr && operation_->needs_user_code;
  }

  /// Dropping a loser undoes its operation, if that can be done. Its consumer calls these.
  void set_loser(bool has_lost) const noexcept { traits_.is_loser = has_lost; }
  [[nodiscard]] bool is_loser() const noexcept { return traits_.is_loser; }

  /// Otherwise dropping it with a failure ends the job.
  void excuse_failure() const noexcept { traits_.is_excused = true; }

  /// Passes on the answer that the consumer is about to get.
  [[nodiscard]] bool tell(bool is_ready) const noexcept {
    if (is_ready && operation_ != nullptr && operation_->is_watched) operation_->on_seen();
    return is_ready;
  }

  /// From now on, dropping it lets the operation go on.
  void detach() noexcept { traits_.kind = hold::owning; }

  void wait() const;
  [[nodiscard]] bool poll() const;
  [[nodiscard]] bool wait_for(std::chrono::duration<double> patience) const;
  [[nodiscard]] bool cancel() const;

  /// Waits, empties the future and throws any failure. The result is null if there was no need
  /// for an operation.
  std::unique_ptr<operation> consume() {
    if (!settled()) wait();
    traits_ = {};
    std::unique_ptr<operation> finished(std::exchange(operation_, nullptr));
    if (finished && finished->failure != errc{}) throw_failure(*finished);
    return finished;
  }

  [[noreturn]] static void throw_failure(operation& failed);

 private:
  struct alignas(4) traits {
    hold kind = hold::nothing;
    bool gives_value = false;
    bool is_loser = false;
    bool is_excused = false;
  };

  void drop() noexcept;
  [[gnu::noinline]] void drop_with_sources() noexcept;
  void let_go() noexcept;
  void destroy() noexcept;

  operation* operation_ = nullptr;
  mutable traits traits_;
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

class task_family;

/// User code that runs when `source` is ready, and the operation that stands for its result.
class continuation : public operation, public runnable, private observer {
 public:
  /// Starts following the source, and returns the operation for the future of the result.
  static operation* start(std::unique_ptr<continuation> step);

  void run() noexcept final;
  void discard() noexcept final;

  bool abandon() noexcept final;
  bool plan_stop(stop_plan& plan) noexcept final;
  void give_up_sources(std::vector<future_base>& taken) noexcept final;
  [[nodiscard]] wait_cause describe(int depth) const noexcept final;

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
  void shorten_loop(std::vector<future_base>& spent) noexcept;

  future_base source_;  // before the run, its input; after, the future that it returned
  placement where_;
  std::shared_ptr<task_family> member_of_;
  continuation* returner_ = nullptr;  // that whose function has returned this one
  std::uint32_t generation_ = 0;      // one more than that of the continuation that made this one
  stage stage_ = stage::before;
  bool abandoned_ = false;
  bool has_taken_input_ = false;  // one with an effect, which cannot be given back
};

}  // namespace parley::detail
