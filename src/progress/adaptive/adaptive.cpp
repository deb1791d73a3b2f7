// The application drives its lane while it waits, and a progress actor does while it computes.
#include <algorithm>
#include <atomic>
#include <tuple>

#include "parley/component/progress.hpp"
#include "reactor/lane.hpp"

namespace parley::detail {
namespace {

using namespace std::chrono_literals;

const parameter<duration> tick{
    .name = "tick",
    .default_value = 500us,
    .help = "How often the progress actor checks whether the application has stopped polling.",
    .minimum = 10us,
    .maximum = 1s};

const parameter<duration> spin = declare_spin_budget(1ms);

// One event is often followed by another, and sleeping in between costs more than the default.
const parameter<duration> linger{
    .name = "linger",
    .default_value = 20us,
    .help = "How long the progress actor polls after an event before it sleeps.",
    .minimum = 0s,
    .maximum = 1h};

constexpr duration longest_turn = 500us;

class adaptive final : public progress {
 public:
  explicit adaptive(const activation& given)
      : progress(given, given.config[spin]),
        // Ranks that share a CPU share its budget of ticks.
        tick_(std::chrono::ceil<duration>(given.config[tick] /
                                          std::clamp(given.ranks.cpus_per_rank, 0.01, 1.0))),
        linger_(given.config[linger]) {}

  // A tick takes the CPU from the application for tens of microseconds, so one that is polling puts
  // it off. In a virtual machine even that can cost 20 µs, so it is done as late as possible.
  void start(const address_book& addresses) override {
    progress::start(addresses);
    lane::of(home).polling().on_heartbeat(tick_ * 7 / 4, [this] {
      put_off_until_.store(clock::now() + 2 * tick_, std::memory_order_relaxed);
      wake_in(2 * tick_);
    });
  }

  // Polls for as long as there is work and nobody else does. The lane is free between polls.
  nap take_turn() override {
    const auto start = clock::now();
    if (start >= put_off_until_.load(std::memory_order_relaxed)) {
      // The application has missed its heartbeat, so the polls before that say nothing of now.
      put_off_until_.store(clock::time_point::max(), std::memory_order_relaxed);
      std::ignore = application_has_polled();
    }
    while (!application_has_polled()) {
      const visit found = poll();
      if (found == visit::taken) break;
      const auto now = clock::now();
      // That thread may need this CPU.
      if (found == visit::worked) busy_until_ = has_handed_on ? now : now + linger_;
      if (found == visit::watched || (found == visit::found_nothing && now >= busy_until_)) {
        return arm(tick_);
      }
      if (now - start > longest_turn) return {.limit = duration::zero()};
    }
    busy_until_ = {};
    const auto put_off_until = put_off_until_.load(std::memory_order_relaxed);
    wake_in(put_off_until == clock::time_point::max() ? tick_ : put_off_until - clock::now());
    return {};
  }

 private:
  duration tick_;
  duration linger_;
  clock::time_point busy_until_;
  // Only a hint: a value that is lost or stale costs one tick or one needless poll.
  std::atomic<clock::time_point> put_off_until_{clock::time_point::max()};
};

answer probe(const probe_context& /*context*/) {
  return offer{.priority = 50,
               .merit = "transfers advance while the program computes, and an idle rank sleeps"};
}

}  // namespace

extern const component<progress> progress_adaptive{.name = "adaptive",
                                                   .parameters = {&tick, &spin, &linger},
                                                   .probe = probe,
                                                   .activate = make<adaptive>};

}  // namespace parley::detail
