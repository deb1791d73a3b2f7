#include "reactor/task_family.hpp"

#include "parley/detail/promise_base.hpp"
#include "reactor/stop_plan.hpp"

namespace parley::detail {
namespace {

// Saves most members the walk to the outermost family.
std::atomic<int> stopped_families{0};

}  // namespace

task_family::~task_family() {
  if (is_stopped_) --stopped_families;
}

std::shared_ptr<task_family> task_family::current() {
  return this_code.task != nullptr ? this_code.task->family() : nullptr;
}

void task_family::stop() noexcept {
  if (!is_stopped_.exchange(true)) ++stopped_families;
}

void task_family::note_effect() noexcept {
  if (has_effect_) return;
  has_effect_ = true;
  for (auto each = outer_.lock(); each && !each->has_effect_.exchange(true);)
    each = each->outer_.lock();
}

bool task_family::undo_if_stopped(std::shared_ptr<task_family>& membership,
                                  const future_base& awaited) noexcept {
  if (stopped_families == 0) return false;
  auto each = membership;
  while (each && !each->is_stopped_) each = each->outer_.lock();
  if (!each) return false;
  membership.reset();
  return stop_plan::carry_out(awaited, stop_cause::loser) == stop_outcome::stopped;
}

}  // namespace parley::detail
