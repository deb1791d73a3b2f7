// What becomes of an operation whose future is destroyed.
#include "reactor/dropped_future.hpp"

#include "base/fork.hpp"
#include "reactor/end_job.hpp"
#include "reactor/outcome.hpp"
#include "reactor/stop_plan.hpp"

namespace parley::detail {
namespace {

// While an exception unwinds, the peer may never do its part. A transfer that needs only a poll
// or two should not end the job, though.
constexpr std::chrono::milliseconds patience_while_unwinding{200};
constexpr std::chrono::minutes patience_after_a_rescue{5};

constexpr std::chrono::microseconds time_for_a_transfer{100};

bool is_unwinding() noexcept { return std::uncaught_exceptions() > 0; }

bool is_rescued(lane& home) {
  const lane::guard held(home);
  return home.rescue_unwinding && home.rescue_unwinding();
}

// The peer may need one of this rank's functions before it does its part.
void wait_out(operation& dropped) noexcept {
  lane& home = *dropped.home;
  constexpr auto held_back = lane::user_code::held_back;
  if (!is_unwinding()) {
    home.wait(dropped, this_code.may_serve() ? lane::user_code::runs : held_back);
    return;
  }
  if (home.wait(dropped, held_back, clock::now() + patience_while_unwinding)) return;
  if (is_rescued(home) && home.wait(dropped, held_back, clock::now() + patience_after_a_rescue)) {
    return;
  }
  end_job(home, {.code = "future.unwinding",
                 .reason = "an exception is destroying a buffer that a transfer still uses",
                 .remedy = "Catch the exception while the future lives, or move the buffer "
                           "into the operation."});
}

// A message that is on its way can be put back only once it is whole.
void undo_loser(const future_base& loser) noexcept {
  while (stop_plan::carry_out(loser, stop_cause::loser) == stop_outcome::soon) {
    operation& whole = *loser.state();
    lane& home = whole.done() ? *lane::main() : *whole.home;
    operation never(&home);
    home.wait(never, lane::user_code::held_back, clock::now() + time_for_a_transfer);
  }
}

bool is_harmless(const operation& failed) noexcept {
  switch (code_of(failed)) {
    case errc::cancelled:
    case errc::timed_out:
    case errc::broken_promise:
    case errc::rank_lost:
    case errc::rank_left: return true;
    // One that was refused at once is a mistake. Any other was under way when something ended.
    case errc::closed: return failed.home != nullptr;
    default: return false;
  }
}

}  // namespace

void report_dropped_failure(operation& failed) noexcept {
  const lane* const first = lane::main();
  if (first == nullptr || is_harmless(failed)) return;
  try {
    future_base::throw_failure(failed);
  } catch (...) {
    end_job(*first, {.code = "future.failure_dropped",
                     .reason = "an operation failed, and its future was dropped: " +
                               text_of(std::current_exception()),
                     .remedy = "to handle the failure, keep the future and get or await it"});
  }
}

void future_base::drop() noexcept {
  const bool is_plain = operation_->done() && operation_->failure == errc{} &&
                        !operation_->has_sources && !traits_.is_loser && !this_code.is_stopped;
  is_plain ? delete operation_ : drop_with_sources();
}

// A source goes before its owner, whose function may hold the buffer that the source borrows. The
// list stands in for a recursion that a long chain would overflow the stack with.
void future_base::drop_with_sources() noexcept {
  if (is_forked_child) return;  // the operation is its parent's
  // A coroutine that unwinds from a time limit gives up on all that it has started.
  if (this_code.is_stopped && is_unwinding()) traits_.is_loser = true;
  if (traits_.is_loser) undo_loser(*this);
  let_go();
  if (operation_ == nullptr || !operation_->has_sources) return destroy();

  std::vector<future_base> open;
  open.push_back(std::move(*this));
  while (!open.empty()) {
    future_base& last = open.back();
    if (last.operation_ == nullptr || !last.operation_->has_sources) {
      last.destroy();
      open.pop_back();
      continue;
    }
    const traits owner = last.traits_;
    operation& ended = *last.operation_;
    const std::size_t first_source = open.size();
    ended.give_up_sources(open);
    ended.has_sources = false;
    for (future_base& source : std::span(open).subspan(first_source)) {
      if (source.operation_ == nullptr) continue;
      source.traits_.is_loser |= owner.is_loser;
      source.traits_.is_excused |= owner.is_excused;
      if (source.traits_.is_loser && !source.operation_->has_sources) undo_loser(source);
      source.let_go();
    }
  }
}

// Afterwards the operation is done, or is the lane's and no longer this future's.
void future_base::let_go() noexcept {
  if (operation_->done()) return;
  lane& home = *operation_->home;
  {
    const lane::guard held(home);
    if (operation_->done()) return;
    if (traits_.kind == hold::owning || !operation_->abandon()) {
      operation& detached = *std::exchange(operation_, nullptr);
      traits_.is_excused || is_unwinding() ? home.continuations().adopt(detached)
                                           : home.continuations().adopt_and_check(detached);
    }
  }
  if (operation_ == nullptr) {
    // A program that only ever detaches must not pile up what has finished.
    home.continuations().sweep();
  } else if (!operation_->done()) {
    wait_out(*operation_);
  }
}

// The exception that is unwinding tells the program that something has failed.
void future_base::destroy() noexcept {
  const std::unique_ptr<operation> ended(std::exchange(operation_, nullptr));
  if (ended && ended->failure != errc{} && !traits_.is_excused && !is_unwinding()) {
    report_dropped_failure(*ended);
  }
}

}  // namespace parley::detail
