// A window's notifications.
#include <algorithm>

#include "reactor/peer_failure.hpp"
#include "reactor/stop_plan.hpp"
#include "window/composite.hpp"
#include "window/window_reference.hpp"

namespace parley::detail {

class window_state::notification_wait final : public operation {
 public:
  notification_wait(window_state& owner, int source, tag label)
      : operation(owner.members.home.get()), window_(owner), source_(source), label_(label) {
    attached = std::make_unique<stored_value<notification>>(notification{});
  }

  [[nodiscard]] bool accepts(const notification& arrived) const noexcept {
    return (source_ == any_rank || source_ == arrived.source) &&
           (label_ == any_tag || label_ == arrived.tag);
  }

  [[nodiscard]] wait_cause describe(int /*depth*/) const noexcept override {
    const int peer = source_ == any_rank ? any_rank : window_.get()->members.job_rank(source_);
    return {"notification", peer, label_.value};
  }

  [[nodiscard]] int source() const noexcept { return source_; }

  void take(const notification& arrived, std::uint64_t number) noexcept {
    static_cast<stored_value<notification>&>(*attached).value = taken_ = arrived;
    number_ = number;
    home->complete(*this);
  }

  bool cancel() noexcept override {
    window_.get()->notification_waits_.erase<&notification_wait::in_window>(*this);
    home->complete(*this, errc::cancelled);
    return true;
  }

  bool plan_stop(stop_plan& plan) noexcept override {
    if (window_state* const owner = done() ? window_.get() : nullptr) {
      plan.undo([this, owner] { owner->on_notification(taken_, number_); });
    }
    return plan.cancel_if_pending(*this);
  }

  intrusive_list<notification_wait>::links in_window;

 private:
  window_reference window_;
  int source_;
  tag label_;
  notification taken_;
  std::uint64_t number_ = 0;
};

operation* window_state::notify_after(operation* put, int rank, const access& wanted, tag label) {
  const window_notice said{.what = notice::put_is_complete,
                           .tag = label.value,
                           .offset = wanted.offset,
                           .count = wanted.bytes / element_size};
  operation* const flushing = flush(rank, completion::ordered);
  if (put == nullptr && flushing == nullptr) {
    tell(rank, said);
    return nullptr;
  }
  auto* const both = new composite(*members.home, {"put", members.job_rank(rank)},
                                   [this, rank, said](errc failure) {
                                     if (failure == errc{}) tell(rank, said);
                                     return failure;
                                   });
  both->await(put);
  both->await(flushing);
  return both->begin();
}

operation* window_state::receive_notification(int source, tag label) {
  auto* const waiting = new notification_wait(*this, source, label);
  const auto found = std::ranges::find_if(
      notifications_, [&](const auto& each) { return waiting->accepts(each.second); });
  if (found != notifications_.end()) {
    waiting->take(found->second, found->first);
    found == notifications_.begin() ? notifications_.pop_front()
                                    : void(notifications_.erase(found));
    return waiting;
  }
  errc cause = interruption() != errc{} ? interruption() : loss_at(source);
  if (source != any_rank && is_peer_failure(part_of(source).revocation)) {
    cause = part_of(source).revocation;
  }
  cause != errc{} ? members.home->complete(*waiting, cause)
                  : notification_waits_.append<&notification_wait::in_window>(*waiting);
  return waiting;
}

void window_state::on_notification(const notification& arrived, std::uint64_t number) {
  for (auto* each = notification_waits_.first; each != nullptr; each = each->in_window.next) {
    if (!each->accepts(arrived)) continue;
    notification_waits_.erase<&notification_wait::in_window>(*each);
    return each->take(arrived, number);
  }
  if (notifications_.empty() || notifications_.back().first < number) {
    notifications_.emplace_back(number, arrived);
  } else {
    const auto later = std::ranges::find_if(
        notifications_, [number](const auto& each) { return each.first > number; });
    notifications_.emplace(later, number, arrived);
  }
}

std::vector<int> window_state::awaited_notifiers() const {
  std::vector<int> sources;
  for (const notification_wait* each = notification_waits_.first; each != nullptr;
       each = each->in_window.next) {
    sources.push_back(each->source());
  }
  return sources;
}

// Completing one may start another, so all leave the list first.
void window_state::fail_notifications(std::optional<int> source, errc cause) {
  std::vector<notification_wait*> failing;
  for (auto* each = notification_waits_.first; each != nullptr; each = each->in_window.next) {
    if (!source || each->source() == *source) failing.push_back(each);
  }
  for (auto* each : failing) notification_waits_.erase<&notification_wait::in_window>(*each);
  for (auto* each : failing) members.home->complete(*each, cause);
}

}  // namespace parley::detail
