#include "harness/overlap_timing.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "harness/machine.hpp"

namespace parley::bench {

namespace {

// A sample must span several of the scheduler's time slices, or it could miss the turns of a
// progress thread that shares the core.
constexpr seconds longest_overlap_sample{0.02};
constexpr int fewest_overlap_samples = 6;

seconds cost_of_clock() {
  seconds least = seconds::max();
  for (int trial = 0; trial < 100; ++trial) least = std::min(least, stopwatch().elapsed());
  return least;
}

class overlap_timer {
 public:
  overlap_timer(const overlap_ranks& all, const overlapped_operation& operation)
      : all_(all), operation_(operation) {}

  overlap_samples run(computation_time length, seconds duration) {
    const seconds wanted = length.beside(typical_communication());
    length_ = static_cast<std::size_t>(of_rank_0(std::ceil(wanted / time_of_compute_unit())));
    const seconds sample_time = std::min(duration / fewest_overlap_samples, longest_overlap_sample);
    overlap_samples taken{.clock_cost = clock_cost_};
    const stopwatch watch;
    while (taken.times.size() < fewest_overlap_samples || is_within(watch, duration)) {
      taken.times.push_back(mean_of_rounds(sample_time));
    }
    return taken;
  }

 private:
  /// The median of a few operations, which also connect the ranks and touch the buffers.
  seconds typical_communication() {
    std::array<seconds, 9> times{};
    for (seconds& each : times) each = slowest(communicate(0).both);
    std::ranges::sort(times);
    return times[times.size() / 2];
  }

  /// The three parts take turns, so that a change in the machine's speed meets them alike.
  overlap_times mean_of_rounds(seconds duration) {
    overlap_times sum;
    const auto add_communication = [&] { sum.communication += slowest(communicate(0).both); };
    const auto add_both = [&] {
      const overlap_times together = communicate(length_);
      sum.both += slowest(together.both);
      sum.overlapped += slowest(together.overlapped);
    };
    double rounds = 0;
    const stopwatch watch;
    do {
      // The two operations swap places, so that neither always follows the computation.
      is_reversed_ = !is_reversed_;
      is_reversed_ ? add_both() : add_communication();
      sum.computation += slowest(compute_alone());
      is_reversed_ ? add_communication() : add_both();
      ++rounds;
    } while (is_within(watch, duration));
    return {sum.communication / rounds, sum.computation / rounds, sum.both / rounds,
            sum.overlapped / rounds};
  }

  /// Gives `both` and `overlapped`.
  overlap_times communicate(std::size_t length) {
    operation_.prepare(++number_);
    align();
    const stopwatch watch;
    operation_.start();
    const seconds started = watch.elapsed();
    if (operation_.computes) compute(length);
    const seconds computed = watch.elapsed();
    operation_.wait();
    const seconds ended = watch.elapsed();
    all_.finish();
    operation_.check(number_);
    return {.both = ended - 3 * clock_cost_, .overlapped = computed - started - clock_cost_};
  }

  /// The thread's CPU time leaves out the turns of a progress thread that polls with nothing to do,
  /// so that those count as slowdown. It is slower to read, so the wall time serves if it is less.
  seconds compute_alone() {
    align();
    const seconds before = thread_time();
    const stopwatch watch;
    if (operation_.computes) compute(length_);
    const seconds wall = watch.elapsed() - clock_cost_;
    const seconds used = thread_time() - before;
    all_.finish();
    return std::min(wall, used);
  }

  /// A rank that has gone to sleep in the first barrier leaves it late.
  void align() const {
    all_.barrier();
    all_.barrier();
  }

  /// Of the ranks that compute.
  seconds slowest(seconds mine) {
    std::vector<double> given(static_cast<std::size_t>(all_.size));
    std::vector<double> everyones(given.size());
    if (operation_.computes) given[static_cast<std::size_t>(all_.rank)] = mine.count();
    all_.allreduce(given, everyones);
    return seconds{std::max(std::ranges::max(everyones), 0.0)};
  }

  double of_rank_0(double mine) {
    const double given = all_.rank == 0 ? mine : 0;
    double sum = 0;
    all_.allreduce({&given, 1}, {&sum, 1});
    return sum;
  }

  bool is_within(const stopwatch& watch, seconds duration) {
    return of_rank_0((duration - watch.elapsed()).count()) > 0;
  }

  const overlap_ranks& all_;
  const overlapped_operation& operation_;
  seconds clock_cost_ = cost_of_clock();
  std::size_t length_ = 0;
  std::uint64_t number_ = 0;
  bool is_reversed_ = false;
};

}  // namespace

overlap_samples time_overlap(const overlap_ranks& all, const overlapped_operation& operation,
                             computation_time length, seconds duration) {
  return overlap_timer(all, operation).run(length, duration);
}

}  // namespace parley::bench
