#include <fmt/core.h>

#include "core/absence.hpp"
#include "parley/component/lane.hpp"
#include "parley/detail/future_base.hpp"

namespace parley::detail {
namespace {

using namespace std::chrono_literals;

// While an exception unwinds, the peer may never do its part. A transfer that needs only a poll
// or two should not end the job, though.
constexpr auto patience_while_unwinding = 200ms;
constexpr auto patience_after_a_rescue = 5min;

[[noreturn, gnu::cold, gnu::noinline]] void refuse_empty() { throw error(errc::no_state); }

void require_state(const future_base& future) {
  if (!future.valid()) refuse_empty();
}

void refuse_inside_continuation() {
  if (this_code.what != nullptr) {
    require_free_thread("co_await the future, return it, or call then on it");
  }
}

bool is_rescued(lane& home) {
  const lane::guard held(home);
  return home.rescue_unwinding && home.rescue_unwinding();
}

}  // namespace

bool future_base::poll() const {
  require_state(*this);
  operation_->home->progress(lane::user_code::held_back);
  return operation_->done();
}

void future_base::wait() const {
  require_state(*this);
  refuse_inside_continuation();
  operation_->home->wait(*operation_, lane::user_code::runs);
}

bool future_base::wait_for(std::chrono::duration<double> patience) const {
  require_state(*this);
  if (patience > 0s) refuse_inside_continuation();
  const auto deadline = deadline_after(patience);
  lane& home = *operation_->home;
  home.progress(lane::user_code::runs);
  return operation_->done() || home.wait(*operation_, lane::user_code::runs, deadline);
}

bool future_base::cancel() const {
  require_state(*this);
  if (settled()) return false;
  const lane::guard held(*operation_->home);
  return !operation_->done() && operation_->cancel();
}

void future_base::drop() noexcept { operation_->done() ? delete operation_ : drop_unfinished(); }

void future_base::drop_unfinished() noexcept {
  std::unique_ptr<operation> dropped(operation_);
  lane& home = *dropped->home;
  {
    const lane::guard held(home);
    if (dropped->done()) return;
    if (hold_ == hold::owning || !dropped->abandon()) {
      home.continuations().adopt(*dropped.release());
    }
  }
  if (!dropped) {
    // A program that only ever detaches must not pile up what has finished.
    home.continuations().sweep();
    return;
  }
  const auto deadline = std::uncaught_exceptions() > 0 ? clock::now() + patience_while_unwinding
                                                       : clock::time_point::max();
  if (dropped->done() || home.wait(*dropped, lane::user_code::held_back, deadline)) return;
  if (is_rescued(home) &&
      home.wait(*dropped, lane::user_code::held_back, clock::now() + patience_after_a_rescue)) {
    return;
  }
  home.plane().abort(1, {.code = "future.unwinding",
                         .reason = "an exception is destroying a buffer that a transfer still uses",
                         .remedy = "Catch the exception while the future lives, or move the buffer "
                                   "into the operation."});
}

void future_base::throw_failure(operation& failed) {
  if (failed.exception) std::rethrow_exception(std::exchange(failed.exception, nullptr));
  if (failed.failure == errc::truncated || failed.failure == errc::size_mismatch ||
      failed.failure == errc::out_of_memory) {
    const envelope& sent = failed.received;
    throw error(failed.failure, fmt::format("rank {} sent {} bytes with tag {}", sent.source,
                                            sent.bytes, sent.tag.value));
  }
  throw error_for(failed.failure);
}

}  // namespace parley::detail
