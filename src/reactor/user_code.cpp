#include "reactor/user_code.hpp"

#include <fmt/format.h>

#include "base/fork.hpp"
#include "parley/hold_functions.hpp"
#include "reactor/lane_set.hpp"

namespace parley::detail {

[[gnu::tls_model("initial-exec")]] constinit thread_local running_code this_code;

placement current_placement() noexcept { return this_code.where; }

void executor::submit_from_afar(runnable& due, priority level) noexcept {
  home.post([this, &due, level] { submit(due, level); });
}

void require_free_thread(const char* remedy) {
  if (this_code.what == nullptr) return;
  if (this_code.function == nullptr) throw error(errc::would_block, remedy);
  throw error(errc::would_block,
              fmt::format("{} tried to wait; {}", title_of(*this_code.function), remedy));
}

std::string title_of(const std::string& function) {
  return function.ends_with('\'') ? function : fmt::format("function '{}'", function);
}

std::string text_of(const std::exception_ptr& cause) {
  try {
    std::rethrow_exception(cause);
  } catch (const std::exception& standard) {
    return standard.what();
  } catch (...) {
    return "an exception that is no std::exception";
  }
}

lane& lane_for(const future_base& source) {
  if (!source.valid()) throw error(errc::no_state);
  const operation* const running = source.pending();
  if (running != nullptr && !is_forked_child) return *running->home;
  // A loop of continuations stays on its lane, also where a step has ended at once.
  lane& first = lane::of_runtime();
  return this_code.step != nullptr ? *this_code.step->home : first;
}

void reaction::start(std::span<const future_base* const> sources, placement where,
                     activity* scope) {
  lane* home = nullptr;
  for (const future_base* each : sources) {
    lane& own = lane_for(*each);
    is_spread_ = is_spread_ || (home != nullptr && home != &own);
    home = &own;
  }
  if (home == nullptr) home = &lane::of_runtime();
  where_ = where;
  scope_ = scope;
  if (is_spread_) return start_spread(sources, *home);
  const lane::guard held(*home);
  for (const future_base* each : sources) {
    if (operation* const running = each->pending()) {
      running->follower = this;
      ++pending_;
    }
  }
  if (pending_ == 0) home->continuations().submit(*this, where_);
}

// It counts itself until it has followed all, so that it cannot run, and end them, before.
void reaction::start_spread(std::span<const future_base* const> sources, lane& last) {
  pending_ = 1;
  for (const future_base* each : sources) {
    operation* const running = each->pending();
    if (running == nullptr) continue;
    const lane::guard held(*running->home);
    if (running->done()) continue;
    running->follower = this;
    ++std::atomic_ref(pending_);
  }
  const lane::guard held(last);
  if (--std::atomic_ref(pending_) == 0) last.continuations().submit(*this, where_);
}

void reaction::on_complete(operation& source) noexcept {
  lane& held = *source.home;
  if ((is_spread_ ? --std::atomic_ref(pending_) : --pending_) == 0)
    held.continuations().submit(*this, where_);
}

void reaction::run() noexcept {
  this_code.scope = scope_;
  react();
}

}  // namespace parley::detail

namespace parley {

hold_functions::hold_functions() noexcept
    : was_held_(std::exchange(detail::this_code.is_held, true)) {}

hold_functions::~hold_functions() { detail::this_code.is_held = was_held_; }

}  // namespace parley
