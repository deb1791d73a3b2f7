#include "parley/component/progress.hpp"

#include "base/event.hpp"
#include "progress/parameters.hpp"
#include "reactor/lane.hpp"

namespace parley::detail {
namespace {

using namespace std::chrono_literals;

wait_policy wait_policy_for(const job& ranks, duration budget) {
  // Where ranks take turns on a CPU, the one that is awaited may need this very CPU.
  if (ranks.cpus_per_rank < 1) {
    // It has the CPU for only its share of the time that it yields.
    const auto yield = std::min<duration>(budget, 200us) / std::max(ranks.cpus_per_rank, 0.01);
    return {.yield = std::chrono::ceil<duration>(yield), .has_one_cpu = true};
  }
  const duration spin = std::min<duration>(budget, 50us);
  return {.spin = spin, .yield = budget - spin, .has_one_cpu = ranks.cpus_per_rank < 2};
}

/// Counts what is done on the lane during its life as the progress actor's. The lane is held.
class background_work {
 public:
  explicit background_work(lane& driven) noexcept : lane_(driven) {
    lane_.counts().listeners |= lane_counts::actor;
  }
  background_work(const background_work&) = delete;
  background_work& operator=(const background_work&) = delete;

  ~background_work() {
    counters::work after = reading();
    if (after.polls - before_.polls > after.empty_polls - before_.empty_polls)
      after.time = clock::now() - start_;
    add_work(lane_.counts().background, before_, after);
    lane_.counts().listeners &= ~lane_counts::actor;
  }

 private:
  // Only the difference of two means anything.
  [[nodiscard]] counters::work reading() const noexcept {
    const poller& polls = lane_.polling();
    const lane_counts& counted = lane_.counts();
    return {polls.polls(), polls.polls() - polls.busy_polls(),
            counted.bytes_sent - counted.unfinished_sent,
            counted.bytes_received - counted.unfinished_received};
  }

  lane& lane_;
  counters::work before_ = reading();
  clock::time_point start_ = clock::now();
};

}  // namespace

progress::progress(const activation& given, duration spin_budget)
    : home(given.home),
      policy_(wait_policy_for(given.ranks, spin_budget)),
      batch_(given.config[progress_parameters::batch]),
      alarm_(make_event()) {}

void progress::start(const address_book& /*addresses*/) {
  lane::of(home).waiting().set_policy(policy_);
}

void progress::stop() {
  lane::of(home).on_next_use(nullptr);
  lane::of(home).counts().listeners &= ~lane_counts::policy;
}

progress::visit progress::poll() {
  lane& driven = lane::of(home);
  const lane::guard held(driven, lane::guard::in_background{});
  if (!held) return visit::taken;
  if (driven.waiting().has_sleeper()) return visit::watched;
  const background_work counted(driven);
  if (driven.polling().poll_thoroughly(batch_) == 0) return visit::found_nothing;
  has_handed_on = driven.continuations().has_handed_on();
  return visit::worked;
}

std::optional<pending_work> progress::pending() {
  lane& driven = lane::of(home);
  const lane::guard held(driven, lane::guard::in_background{});
  if (!held) return std::nullopt;
  driven.counts().listeners |= lane_counts::policy;
  pending_work found{.last_arrival = driven.counts().last_arrival};
  if (driven.list_pending) driven.list_pending(found);
  return found;
}

progress::nap progress::arm(duration delay) {
  lane& driven = lane::of(home);
  const lane::guard held(driven, lane::guard::in_background{});
  if (!held) return {.limit = delay};
  const background_work counted(driven);
  const nap planned = driven.waiting().has_sleeper()
                          ? nap{}
                          : nap{.limit = driven.polling().arm(), .watches_lane = true};
  if (planned.limit > duration::zero()) driven.on_next_use([this, delay] { wake_in(delay); });
  return planned;
}

bool progress::application_has_polled() noexcept {
  const std::uint64_t polls = lane::of(home).polling().application_polls();
  return std::exchange(polls_seen_, polls) != polls;
}

void progress::wake_in(duration delay) noexcept {
  wanted_turn_ = deadline_after(delay);
  raise_event(alarm_);
}

}  // namespace parley::detail
