// The operation behind `when_all` and `when_any`.
#include <algorithm>

#include "parley/when.hpp"
#include "reactor/lane.hpp"
#include "reactor/lane_proxy.hpp"
#include "reactor/outcome.hpp"
#include "reactor/refusals.hpp"
#include "reactor/stop_plan.hpp"
#include "reactor/traced_wait.hpp"

namespace parley::detail {
namespace {

class join_operation final : public operation, private observer {
 public:
  join_operation(lane* owner, std::span<const future_base* const> sources, quorum needed)
      : operation(owner), sources_(sources.begin(), sources.end()), needed_(needed) {
    for (const future_base* each : sources_) {
      needs_user_code = needs_user_code || each->needs_user_code();
      has_effect = has_effect || (each->settled() && each->has_effect());
      if (owner == nullptr || !is_elsewhere(*each, *owner)) continue;
      proxies_.push_back(signal_on(*owner, *each));
    }
  }

  void begin() noexcept {
    std::size_t running = 0;
    for_each_running([&](operation& each) {
      each.follower = this;
      ++running;
    });
    missing_ = needed_ == quorum::all ? running : running == sources_.size() ? 1 : 0;
    if (missing_ == 0) end({});
  }

  bool abandon() noexcept override {
    end(errc::cancelled);
    return true;
  }

  // A `when_any` that is cancelled still hands its futures back, and each says so itself.
  bool plan_stop(stop_plan& plan) noexcept override {
    plan.require_all(sources_);
    if (!done() && (needed_ == quorum::all || plan.cause() != stop_cause::cancel)) {
      plan.prepare([this] { end(errc::cancelled); });
    }
    return true;
  }

  // The sources live in the attachment, which an operation that follows this one may have taken.
  void give_up_sources(std::vector<future_base>& taken) noexcept override {
    proxies_.clear();
    if (!attached) return;
    for (const future_base* each : sources_) {
      taken.push_back(std::move(const_cast<future_base&>(*each)));
    }
  }

  [[nodiscard]] wait_cause describe(int depth) const noexcept override {
    if (needed_ == quorum::any) return {"when_any"};
    if (missing_ > 1) return {"when_all"};
    const auto last = std::ranges::find_if_not(sources_, &future_base::settled);
    return last != sources_.end() ? cause_behind(**last, home, depth, "when_all")
                                  : wait_cause{"when_all"};
  }

 private:
  template <class Action>
  void for_each_running(Action action) const noexcept {
    for (const future_base* each : sources_) {
      if (!is_elsewhere(*each, *home) && each->pending() != nullptr) action(*each->state());
    }
    for (const future_base& each : proxies_) {
      if (each.pending() != nullptr) action(*each.state());
    }
  }

  void on_complete(operation& /*source*/) noexcept override {
    if (--missing_ == 0) end({});
  }

  void end(errc outcome) noexcept {
    for_each_running([](operation& each) { each.follower = nullptr; });
    has_effect = std::ranges::any_of(
        sources_, [](const future_base* each) { return !each->settled() || each->has_effect(); });
    complete_in_chain(*this, outcome);
  }

  std::vector<const future_base*> sources_;
  std::vector<future_base> proxies_;
  quorum needed_;
  std::size_t missing_ = 0;
};

}  // namespace

operation* start_joining(std::span<const future_base* const> sources, quorum needed,
                         std::unique_ptr<attachment> keeper) {
  if (sources.empty() && needed == quorum::any) {
    return refuse({errc::invalid_argument, "when_any needs at least one future"});
  }
  lane* home = nullptr;
  for (const future_base* each : sources) {
    if (!each->valid()) throw error(errc::no_state);
    if (const operation* const running = each->pending()) home = running->home;
  }
  auto joint = std::make_unique<join_operation>(home, sources, needed);
  joint->has_sources = keeper != nullptr;
  joint->attached = std::move(keeper);
  if (home == nullptr) {
    joint->finished.store(true, std::memory_order_relaxed);
  } else {
    const lane::guard held(*home);
    joint->begin();
  }
  return joint.release();
}

}  // namespace parley::detail
