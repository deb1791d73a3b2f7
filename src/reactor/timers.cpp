// Operations that end when a time has passed.
#include <algorithm>
#include <optional>

#include "parley/timer.hpp"
#include "reactor/lane.hpp"
#include "reactor/outcome.hpp"
#include "reactor/refusals.hpp"
#include "reactor/stop_plan.hpp"
#include "reactor/traced_wait.hpp"

namespace parley {
namespace detail {
namespace {

std::atomic<int> timers_of_functions{0};  // relaxed: it is read again and again, as a hint

class timed_operation : public operation, private alarms::listener {
 public:
  using operation::operation;

  void set_alarm(clock::time_point when) {
    alarm_ = home->timers().set(when, *this);
    if (this_code.function != nullptr && !std::exchange(is_of_a_function_, true))
      timers_of_functions.fetch_add(1, std::memory_order_relaxed);
  }

 protected:
  virtual void expire(errc cause) noexcept = 0;

  void end(errc outcome) noexcept {
    if (alarm_) home->timers().remove(*alarm_);
    if (std::exchange(is_of_a_function_, false))
      timers_of_functions.fetch_sub(1, std::memory_order_relaxed);
    complete_in_chain(*this, outcome);
  }

 private:
  void on_alarm(errc cause) noexcept final {
    alarm_.reset();
    expire(cause);
  }

  std::optional<alarms::entry> alarm_;
  bool is_of_a_function_ = false;
};

class delay_operation final : public timed_operation {
 public:
  using timed_operation::timed_operation;

  bool cancel() noexcept override {
    end(errc::cancelled);
    return true;
  }

  bool plan_stop(stop_plan& plan) noexcept override { return plan.cancel_if_pending(*this); }
  [[nodiscard]] wait_cause describe(int /*depth*/) const noexcept override { return {"timer"}; }

 private:
  void expire(errc cause) noexcept override { end(cause); }
};

/// Ends only when its source does. Once the time is up it tries to stop that, and keeps trying,
/// since a coroutine or a chain may come to a wait that can be cancelled.
class limited_operation final : public timed_operation, private observer {
 public:
  using timed_operation::timed_operation;

  void follow(future_base&& source) noexcept {
    source_ = std::move(source);
    has_sources = true;
    needs_user_code = source_.needs_user_code();
    if (source_.settled()) return on_complete(*source_.state());
    source_.state()->follower = this;
  }

  bool abandon() noexcept override {
    source_.state()->follower = nullptr;
    end(errc::cancelled);
    return true;
  }

  bool plan_stop(stop_plan& plan) noexcept override {
    plan.require(source_);
    plan.prepare([this] { is_overdue_ = false; });
    return true;
  }

  void give_up_sources(std::vector<future_base>& taken) noexcept override {
    taken.push_back(std::move(source_));
  }

  [[nodiscard]] wait_cause describe(int depth) const noexcept override {
    return cause_behind(source_, home, depth, "future");
  }

 private:
  static constexpr duration longest_pause = std::chrono::milliseconds{50};

  void expire(errc cause) noexcept override {
    if (cause != errc{}) return;
    operation& source = *source_.state();
    source.follower = nullptr;  // or its end could end this operation while that is in use
    const stop_outcome outcome = stop_plan::carry_out(source_, stop_cause::time_limit, *home);
    is_overdue_ |= outcome == stop_outcome::stopped || outcome == stop_outcome::requested;
    if (source.done()) return on_complete(source);
    source.follower = this;
    set_alarm(clock::now() + pause_);
    pause_ = std::min(2 * pause_, longest_pause);
  }

  void on_complete(operation& source) noexcept override {
    const bool has_timed_out = is_overdue_ && code_of(source) == errc::cancelled;
    end(has_timed_out ? errc::timed_out : move_outcome(source_, *this));
  }

  future_base source_;
  duration pause_ = std::chrono::microseconds{500};
  bool is_overdue_ = false;
};

}  // namespace

bool is_function_awaiting_a_timer() noexcept {
  return timers_of_functions.load(std::memory_order_relaxed) != 0;
}

operation* limit_time(future_base&& source, std::chrono::duration<double> patience) {
  lane& home = lane_for(source);
  auto limited = std::make_unique<limited_operation>(&home);
  const lane::guard held(home);
  limited->set_alarm(deadline_after(patience));
  limited->follow(std::move(source));
  return limited.release();
}

}  // namespace detail

future<void> after(std::chrono::duration<double> delay) {
  detail::lane* const home = detail::lane::main();
  if (home == nullptr) return {detail::refuse_closed(), detail::hold::owning};
  auto waiting = std::make_unique<detail::delay_operation>(home);
  const detail::lane::guard held(*home);
  waiting->set_alarm(detail::deadline_after(delay));
  return {waiting.release(), detail::hold::borrowing};
}

}  // namespace parley
