// Waiting for a future, and getting its failure.
#include <fmt/format.h>

#include "base/fork.hpp"
#include "parley/detail/future_base.hpp"
#include "reactor/lane.hpp"
#include "reactor/lane_set.hpp"
#include "reactor/outcome.hpp"
#include "reactor/peer_failure.hpp"
#include "reactor/stop_plan.hpp"

namespace parley::detail {
namespace {

using namespace std::chrono_literals;

// Other code may be due for ever, and a coroutine may catch its cancellation.
constexpr int rounds_for_unwinding = 16;

[[noreturn, gnu::cold, gnu::noinline]] void refuse_empty() { throw error(errc::no_state); }

void require_state(const future_base& future) {
  if (!future.valid()) refuse_empty();
}

[[gnu::cold, gnu::noinline]] void require_wait_without_user_code(const future_base& future) {
  require_free_thread("co_await the future, return it, or call then on it");
  if (future.needs_user_code()) {
    throw error(errc::would_block, "this future may need the code that hold_functions holds back");
  }
}

/// Throws if this thread must not wait for it.
lane::user_code manner_of_waiting(const future_base& future) {
  if (this_code.may_serve()) [[likely]] {
    return lane::user_code::runs;
  }
  require_wait_without_user_code(future);
  return lane::user_code::held_back;
}

}  // namespace

bool future_base::poll() const {
  require_state(*this);
  operation_->home->waiting().progress(needs_user_code() ? lane::user_code::runs
                                                         : lane::user_code::held_back);
  return operation_->done();
}

void future_base::wait() const {
  require_state(*this);
  operation_->home->wait(*operation_, manner_of_waiting(*this));
}

bool future_base::wait_for(std::chrono::duration<double> patience) const {
  require_state(*this);
  const auto manner = patience > 0s ? manner_of_waiting(*this) : lane::user_code::runs;
  const auto deadline = deadline_after(patience);
  lane& home = *operation_->home;
  home.waiting().progress(manner);
  return operation_->done() || home.wait(*operation_, manner, deadline);
}

bool future_base::cancel() const {
  require_state(*this);
  if (operation_ == nullptr || is_forked_child) return false;
  if (settled() && (!is_loser() || !has_effect())) return false;
  if (stop_plan::carry_out(*this, stop_cause::cancel) != stop_outcome::stopped) return false;
  // A coroutine puts back what its own futures have taken only as it unwinds, which has to come
  // before the caller's next receive.
  for (int round = 0; round < rounds_for_unwinding && needs_user_code() && !settled(); ++round) {
    for (lane* each : operation_->home->siblings().all()) each->continuations().run();
  }
  return true;
}

void future_base::throw_failure(operation& failed) {
  if (lane* const first = lane::main(); first != nullptr && first->siblings().has_new_losses() &&
                                        code_of(failed) == errc::rank_lost) {
    first->siblings().note_losses_seen();
  }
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
