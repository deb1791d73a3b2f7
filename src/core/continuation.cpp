#include "core/lane.hpp"
#include "parley/detail/future_base.hpp"

namespace parley::detail {
namespace {

// Marks a failure whose `exception` says the rest; nobody sees the value.
constexpr errc thrown{-1};

lane* lane_for(const future_base& source) {
  if (!source.valid()) throw error(errc::no_state);
  lane* const home = source.settled() ? lane::main() : source.state()->home;
  if (home == nullptr) throw error(errc::closed);
  return home;
}

}  // namespace

continuation::continuation(future_base&& source)
    : operation(lane_for(source)), source_(std::move(source)) {}

operation* continuation::start(std::unique_ptr<continuation> step) {
  const lane::guard held(*step->home);
  step->follow();
  return step.release();
}

// While the continuation is due, `source_` belongs to the thread that runs it.
operation* continuation::pending_source() const noexcept {
  return stage_ == stage::due || !source_.valid() || source_.settled() ? nullptr : source_.state();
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
    home->continuations().push(*this);
  } else if (operation* const returned = source_.state()) {
    received = returned->received;
    attached = std::move(returned->attached);
    exception = std::move(returned->exception);
    home->complete(*this, returned->failure);
  } else {
    home->complete(*this, exception ? thrown : errc{});
  }
}

void continuation::run() noexcept {
  future_base returned;
  try {
    returned = invoke(std::move(source_));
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

// The source is left to the destructor, which drops it by its own rule.
bool continuation::abandon() noexcept {
  if (stage_ == stage::due && !home->continuations().erase(*this)) {
    abandoned_ = true;
    return continuation_queue::current() != this;
  }
  if (operation* const source = pending_source()) source->follower = nullptr;
  home->complete(*this, errc::cancelled);
  return true;
}

}  // namespace parley::detail
