#include "harness/session.hpp"

#include <sys/random.h>

#include <algorithm>
#include <thread>

#include "harness/machine.hpp"
#include "parley/component/descriptor.hpp"

namespace parley::bench {

namespace {

using namespace std::chrono_literals;

// Short enough that a placement usually outlasts it, long enough to include periodic costs.
constexpr seconds sample_length = 3ms;
// After a sleep, a virtual machine's host places the cores anew.
constexpr seconds pause_length = 3ms;
constexpr std::size_t fewest_samples = 3;

/// How many steps fill a sample. One odd timing changes the count by a factor of 4 at most.
std::size_t adjusted(std::size_t steps, seconds took) {
  const double factor = std::clamp(sample_length / took, 0.25, 4.0);
  return std::max<std::size_t>(1, static_cast<std::size_t>(static_cast<double>(steps) * factor));
}

seconds time_steps(const timed_loop& loop, std::size_t steps) {
  const stopwatch watch;
  loop.run(steps);
  return watch.elapsed();
}

}  // namespace

void session::trade_bytes(outgoing mine, incoming theirs) {
  if (rank_ == 0) send_(mine);
  receive_(theirs);
  if (rank_ == 1) send_(mine);
}

void session::survey() {
  std::uint64_t nonce = 0;
  detail::checked(::getrandom(&nonce, sizeof nonce, 0), "getrandom");
  const std::string name = "/parley-bench-" + std::to_string(agree(nonce));
  if (rank_ == 0) ring_ = bare_ring::open(name, 0);
  const bool created = agree(ring_ != nullptr);
  if (rank_ == 1 && created) ring_ = bare_ring::open(name, 1);
  if (!trade(ring_ != nullptr)) ring_.reset();
  if (rank_ == 0) bare_ring::unlink(name);

  const cpu_set_t mine = allowed_cpus();
  cpu_set_t both = trade(mine);
  CPU_OR(&both, &both, &mine);
  has_core_each_ = CPU_COUNT(&both) >= 2;
}

void session::note(const std::string& text) {
  if (std::find(notes_.begin(), notes_.end(), text) == notes_.end()) notes_.push_back(text);
}

void session::meet() {
  trade(seed_);
  if (ring_ != nullptr) ring_->meet(progress_);
}

double session::bracket() {
  if (ring_ == nullptr || !has_core_each_) return 0;
  // The other rank may be waiting for a message that the library has yet to push out.
  ring_->meet(progress_);
  return ring_->placement_ns();
}

std::size_t session::calibrate(const timed_loop& loop) {
  loop.prepare(++seed_);
  loop.run(1);  // connects, and touches the buffers
  std::size_t steps = 1;
  for (;;) {
    const std::size_t next = agree(adjusted(steps, time_steps(loop, steps)));
    if (next < 2 * steps) {
      loop.check(seed_);
      return next;
    }
    steps = next;
  }
}

std::vector<sample> session::time(const timed_loop& loop, seconds duration) {
  if (ring_ == nullptr) {
    note("Samples are not grouped by placement, because the ranks cannot share memory.");
  } else if (!has_core_each_) {
    note("Samples are not grouped by placement, because the ranks do not have a core each.");
  }

  std::vector<sample> samples;
  std::size_t steps = calibrate(loop);
  const stopwatch watch;
  while (steps > 0) {
    on_sample(watch.elapsed() / duration);
    loop.prepare(++seed_);
    std::this_thread::sleep_for(pause_length);

    sample taken{.before_ns = bracket()};
    loop.run(1 + steps / 4);  // wakes whatever fell asleep, and refills the caches
    const seconds took = time_steps(loop, steps);
    taken.after_ns = bracket();
    taken.value = loop.figure(took / static_cast<double>(steps));
    loop.check(seed_);
    samples.push_back(taken);

    const bool more = samples.size() < fewest_samples || watch.elapsed() < duration;
    steps = agree(more ? adjusted(steps, took) : 0);
  }
  return samples;
}

std::vector<sample> session::repeat(const std::function<double(std::uint64_t)>& trial,
                                    seconds duration) {
  std::vector<sample> samples;
  const stopwatch watch;
  while (agree(samples.empty() || watch.elapsed() < duration)) {
    on_sample(watch.elapsed() / duration);
    samples.push_back({.value = trial(++seed_)});
  }
  return samples;
}

}  // namespace parley::bench
