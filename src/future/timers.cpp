// Operations that end when a time has passed.
#include <optional>

#include "core/refusals.hpp"
#include "parley/component/lane.hpp"
#include "parley/timer.hpp"

namespace parley {
namespace detail {
namespace {

class timed_operation : public operation, private alarms::listener {
 public:
  using operation::operation;

  void set_alarm(clock::time_point when) { alarm_ = home->timers().set(when, *this); }

 protected:
  virtual void expire(errc cause) noexcept = 0;

  void end(errc outcome) noexcept {
    if (alarm_) home->timers().remove(*alarm_);
    home->complete(*this, outcome);
  }

 private:
  void on_alarm(errc cause) noexcept final {
    alarm_.reset();
    expire(cause);
  }

  std::optional<alarms::entry> alarm_;
};

class delay_operation final : public timed_operation {
 public:
  using timed_operation::timed_operation;

  bool cancel() noexcept override {
    end(errc::cancelled);
    return true;
  }

  [[nodiscard]] bool can_be_left() const noexcept override { return true; }

 private:
  void expire(errc cause) noexcept override { end(cause); }
};

/// Its destructor drops the source, by that one's own rule.
class limited_operation final : public timed_operation, private observer {
 public:
  using timed_operation::timed_operation;

  void follow(future_base&& source) noexcept {
    source_ = std::move(source);
    if (source_.settled()) return on_complete(*source_.state());
    source_.state()->follower = this;
  }

  bool cancel() noexcept override { return source_.state()->cancel(); }

  bool abandon() noexcept override {
    leave(errc::cancelled);
    return true;
  }

  [[nodiscard]] bool can_be_left() const noexcept override { return source_.can_be_left(); }

 private:
  void leave(errc outcome) noexcept {
    source_.state()->follower = nullptr;
    end(outcome);
  }

  void expire(errc cause) noexcept override {
    if (cause != errc{}) return;
    operation& source = *source_.state();
    source.follower = nullptr;  // or `cancel` could end this operation while it is in use
    const bool is_cancelled = source.cancel();
    if (source_.can_be_left()) return end(errc::timed_out);
    is_overdue_ = is_cancelled;
    source.follower = this;
  }

  void on_complete(operation& source) noexcept override {
    if (is_overdue_) return end(errc::timed_out);
    received = source.received;
    attached = std::move(source.attached);
    exception = std::move(source.exception);
    end(source.failure);
  }

  future_base source_;
  bool is_overdue_ = false;
};

}  // namespace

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
