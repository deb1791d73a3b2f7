// The application drives its lane while it waits, and a progress actor does while it computes.
#include <algorithm>

#include "parley/component/progress.hpp"
#include "reactor/lane.hpp"

namespace parley::detail {
namespace {

using namespace std::chrono_literals;

const parameter<duration> tick{
    .name = "tick",
    .default_value = 500us,
    .help =
        "How often the progress actor checks whether the application has stopped polling; up to "
        "four times as seldom while it finds no work.",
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

// A turn takes the CPU from the application for tens of microseconds. So after this many in a row
// that have found nothing to do the tick doubles, up to that many times.
constexpr int turns_in_vain_per_doubling = 8;
constexpr int most_doublings = 2;

class adaptive final : public progress {
 public:
  explicit adaptive(const activation& given)
      : progress(given, given.config[spin]),
        // Ranks that share a CPU share its budget of ticks.
        tick_(std::chrono::ceil<duration>(given.config[tick] /
                                          std::clamp(given.ranks.cpus_per_rank, 0.01, 1.0))),
        linger_(given.config[linger]) {}

  // Polls for as long as there is work and nobody else does. The lane is free between polls.
  nap take_turn() override {
    const auto start = clock::now();
    while (!application_has_polled()) {
      const visit found = poll();
      if (found == visit::taken) break;
      const auto now = clock::now();
      if (found == visit::worked) {
        turns_in_vain_ = 0;
        busy_until_ = has_handed_on ? now : now + linger_;  // that thread may need this CPU
      }
      if (found == visit::watched || (found == visit::found_nothing && now >= busy_until_)) {
        return arm(next_tick());
      }
      if (now - start > longest_turn) return {.limit = duration::zero()};
    }
    busy_until_ = {};
    // Watching saves a program that polls in a loop its system calls. But each event ends the nap,
    // so the one after that goes without.
    const duration length = next_tick();
    const bool has_slept_well = start >= std::exchange(nap_end_, start + length);
    return {.limit = length,
            .watches_lane = lane::of(home).polling().has_polled_once() && has_slept_well};
  }

 private:
  duration next_tick() noexcept {
    turns_in_vain_ = std::min(turns_in_vain_ + 1, turns_in_vain_per_doubling * most_doublings);
    return tick_ * (1 << turns_in_vain_ / turns_in_vain_per_doubling);
  }

  duration tick_;
  duration linger_;
  clock::time_point busy_until_;
  clock::time_point nap_end_;
  int turns_in_vain_ = 0;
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
