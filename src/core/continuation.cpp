#include "core/stand_in.hpp"
#include "parley/component/lane.hpp"
#include "parley/detail/future_base.hpp"
#include "trace/recorder.hpp"

namespace parley::detail {

continuation::continuation(future_base&& source, placement where)
    : operation(&lane_for(source)), source_(std::move(source)), where_(where) {}

operation* continuation::start(std::unique_ptr<continuation> step) {
  const lane::guard held(*step->home);
  step->follow();
  return step.release();
}

// While the continuation runs, `source_` belongs to that thread.
operation* continuation::pending_source() const noexcept {
  return stage_ == stage::running ? nullptr : source_.pending();
}

void continuation::follow() noexcept {
  if (operation* const source = pending_source()) {
    source->follower = this;
  } else {
    advance();
  }
}

void continuation::on_complete(operation& /*source*/) noexcept { advance(); }

void continuation::advance() noexcept {
  if (stage_ == stage::before) {
    stage_ = stage::due;
    home->submit(*this, where_);
  } else if (operation* const returned = source_.state()) {
    received = returned->received;
    attached = std::move(returned->attached);
    exception = std::move(returned->exception);
    home->complete(*this, returned->failure);
  } else {
    home->complete(*this, exception ? thrown : errc{});
  }
}

bool continuation::begin_running() noexcept {
  const lane::guard held(*home);
  if (!abandoned_) {
    stage_ = stage::running;
    return true;
  }
  home->complete(*this, errc::cancelled);
  return false;
}

void continuation::discard() noexcept {
  const lane::guard held(*home);
  home->complete(*this, errc::closed);
}

void continuation::run() noexcept {
  if (!begin_running()) return;
  future_base returned;
  try {
    const trace::scope traced(trace::kind::task, "continuation");
    returned = invoke(std::move(source_));
    if (is_elsewhere(returned, *home)) returned = move_to(*home, std::move(returned));
  } catch (...) {
    exception = std::current_exception();
  }
  const lane::guard held(*home);
  source_ = std::move(returned);
  stage_ = stage::after;
  if (abandoned_) {
    home->complete(*this, errc::cancelled);
  } else {
    follow();
  }
}

bool continuation::cancel() noexcept {
  operation* const source = pending_source();
  return source != nullptr && source->cancel();
}

bool continuation::can_be_left() const noexcept {
  return stage_ != stage::running && source_.can_be_left();
}

// The source is left to the destructor, which drops it by its own rule. Only the application's
// queue can give a continuation back; in any other it waits for its turn, and then does nothing.
bool continuation::abandon() noexcept {
  if (stage_ == stage::running || (stage_ == stage::due && !home->continuations().erase(*this))) {
    abandoned_ = true;
    return stage_ == stage::running && this_code.what != static_cast<runnable*>(this);
  }
  if (operation* const source = pending_source()) source->follower = nullptr;
  home->complete(*this, errc::cancelled);
  return true;
}

}  // namespace parley::detail
