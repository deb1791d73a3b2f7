// The operation behind `when_all` and `when_any`.
#include <algorithm>
#include <forward_list>

#include "core/refusals.hpp"
#include "core/stand_in.hpp"
#include "parley/component/lane.hpp"
#include "parley/when.hpp"

namespace parley::detail {
namespace {

class junction final : public operation, private observer {
 public:
  junction(lane* owner, std::span<const future_base* const> sources)
      : operation(owner), sources_(sources.begin(), sources.end()) {
    for (const future_base*& each : sources_) {
      if (owner == nullptr || !is_elsewhere(*each, *owner)) continue;
      each = &stand_ins_.emplace_front(signal_on(*owner, *each));
    }
  }

  void begin(quorum needed) noexcept {
    std::size_t running = 0;
    for_each_running([&](operation& each) {
      each.follower = this;
      ++running;
    });
    missing_ = needed == quorum::all ? running : running == sources_.size() ? 1 : 0;
    if (missing_ == 0) end({});
  }

  // The sources live in the attachment, so the end must wait until the loop is over.
  bool cancel() noexcept override {
    bool has_cancelled = false;
    is_cancelling_ = true;
    for_each_running([&](operation& each) { has_cancelled = each.cancel() || has_cancelled; });
    is_cancelling_ = false;
    if (missing_ == 0) end({});
    return has_cancelled;
  }

  bool abandon() noexcept override {
    end(errc::cancelled);
    return true;
  }

  [[nodiscard]] bool can_be_left() const noexcept override {
    return std::ranges::all_of(sources_, &future_base::can_be_left);
  }

 private:
  template <class Action>
  void for_each_running(Action action) const noexcept {
    for (const future_base* each : sources_) {
      if (operation* const running = each->pending()) action(*running);
    }
  }

  void on_complete(operation& /*source*/) noexcept override {
    if (missing_ > 0 && --missing_ == 0 && !is_cancelling_) end({});
  }

  void end(errc outcome) noexcept {
    for_each_running([](operation& each) { each.follower = nullptr; });
    home->complete(*this, outcome);
  }

  std::vector<const future_base*> sources_;
  std::forward_list<future_base> stand_ins_;
  std::size_t missing_ = 0;
  bool is_cancelling_ = false;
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
  auto joint = std::make_unique<junction>(home, sources);
  joint->attached = std::move(keeper);
  if (home == nullptr) {
    joint->finished.store(true, std::memory_order_relaxed);
  } else {
    const lane::guard held(*home);
    joint->begin(needed);
  }
  return joint.release();
}

}  // namespace parley::detail
