#include "reactor/inbox.hpp"

#include <utility>

#include "base/fork.hpp"

namespace parley::detail {

void inbox::post(std::function<void()> action) noexcept {
  if (is_forked_child) return;
  const std::scoped_lock lock(mutex_);
  if (actions_.empty()) ring();
  actions_.push_back(std::move(action));
}

void inbox::on_ready(std::uint32_t /*epoll_events*/) {
  clear_event(bell_);
  has_rung_ = true;
}

bool inbox::deliver() {
  if (std::exchange(is_delivering_, true)) return false;
  bool has_delivered = false;
  do {
    has_rung_ = false;
    std::unique_lock lock(mutex_);
    const auto due = std::exchange(actions_, {});
    lock.unlock();
    for (const auto& action : due) action();
    has_delivered |= !due.empty();
  } while (has_rung_);
  is_delivering_ = false;
  return has_delivered;
}

}  // namespace parley::detail
