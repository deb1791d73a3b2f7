// The application drives its lane while it waits, and a progress actor does while it computes.
#include <poll.h>
#include <sched.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>

#include <algorithm>
#include <array>

#include "core/timespec.hpp"
#include "parley/component/lane.hpp"
#include "parley/component/progress.hpp"

namespace parley::detail {
namespace {

using namespace std::chrono_literals;

const parameter<duration> tick{
    .name = "tick",
    .default_value = 500us,
    .help = "How often the progress actor checks whether the application has stopped polling.",
    .minimum = 10us,
    .maximum = 1s};

const parameter<duration> spin{.name = "spin",
                               .default_value = default_spin_budget,
                               .help = "How long a waiting thread polls before it sleeps.",
                               .minimum = 0s,
                               .maximum = 1h};

// One event is often followed by another, and sleeping in between costs more than this.
constexpr duration linger = 20us;

/// A thread with a short time slice pre-empts a computing one as soon as it wakes (Linux 6.12).
/// Older kernels ignore the request.
void ask_for_short_slices() noexcept {
  struct {  // the kernel's sched_attr, which glibc does not declare
    std::uint32_t size, policy;
    std::uint64_t flags;
    std::int32_t nice;
    std::uint32_t priority;
    std::uint64_t runtime, deadline, period;
  } attributes{};
  if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0) return;
  if (attributes.policy != SCHED_OTHER) return;
  attributes.runtime = duration(100us).count();
  syscall(SYS_sched_setattr, 0, &attributes, 0);
}

class adaptive final : public progress {
 public:
  explicit adaptive(const activation& given)
      : lane_(given.home),
        policy_(wait_policy_for(given.ranks, given.config[spin])),
        // Ranks that share a CPU share its budget of ticks.
        tick_(std::chrono::ceil<duration>(given.config[tick] /
                                          std::clamp(given.ranks.cpus_per_rank, 0.01, 1.0))),
        alarm_(checked(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK), "timerfd")) {}

  // A tick takes the CPU from the application for tens of microseconds, so one that is polling puts
  // it off, which costs a tenth of that.
  void start(const address_book& /*addresses*/) override {
    lane_.set_wait_policy(policy_);
    lane_.on_heartbeat(tick_ * 2 / 3, [this] { schedule_tick(); });
  }

  void stop() override {
    // The actor's reply orders its last turn before this too, but no sanitizer sees into CAF.
    static_cast<void>(is_interrupted_.load(std::memory_order_acquire));
    lane_.on_next_use(nullptr);
    lane_.on_heartbeat({}, nullptr);
  }

  [[nodiscard]] bool runs_in_background() const override { return true; }

  void take_turn() override {
    if (!std::exchange(has_short_slices_, true)) ask_for_short_slices();
    sleep(attend());
    is_interrupted_.store(false, std::memory_order_release);
  }

  void interrupt() noexcept override {
    is_interrupted_.store(true, std::memory_order_relaxed);
    set_alarm(1ns);
  }

 private:
  struct nap {
    duration limit;
    bool watches_lane = false;
  };

  bool application_has_polled() noexcept {
    const std::uint64_t polls = lane_.application_polls();
    return std::exchange(polls_seen_, polls) != polls;
  }

  // Polls for as long as there is work and nobody else does. The lane is free between polls.
  nap attend() {
    const auto start = clock::now();
    auto busy_until = start;
    while (!application_has_polled()) {
      const lane::guard held(lane_, lane::guard::in_background{});
      if (!held) break;
      if (lane_.has_sleeper()) return park({.limit = event_source::no_limit});
      const bool worked = lane_.poll_thoroughly() > 0;
      const auto now = clock::now();
      if (worked) busy_until = now + linger;
      if (now - start > tick_) return {};  // so that `take_turn` returns under any load
      if (now < busy_until) continue;
      const duration limit = lane_.arm();
      if (limit > duration::zero()) return park({.limit = limit, .watches_lane = true});
    }
    schedule_tick();
    return {.limit = event_source::no_limit};
  }

  // The next use starts the ticks again. It sets a timer rather than wake this thread, which would
  // take the CPU from the application just as that has work to do.
  nap park(nap planned) {
    lane_.on_next_use([this] { schedule_tick(); });
    return planned;
  }

  // A race with `interrupt` delays that by one tick, so the flag needs no ordering.
  void schedule_tick() noexcept {
    set_alarm(is_interrupted_.load(std::memory_order_relaxed) ? 1ns : tick_);
  }

  void set_alarm(duration delay) noexcept {
    const itimerspec once{.it_value = to_timespec(delay)};
    timerfd_settime(alarm_.get(), 0, &once, nullptr);
  }

  void sleep(nap planned) noexcept {
    std::array<pollfd, 2> watched{{{.fd = alarm_.get(), .events = POLLIN},
                                   {.fd = lane_.descriptors().get(), .events = POLLIN}}};
    const timespec timeout = to_timespec(planned.limit);
    ppoll(watched.data(), planned.watches_lane ? 2 : 1, &timeout, nullptr);
    if (watched[0].revents == 0) return;
    std::uint64_t expirations = 0;
    [[maybe_unused]] const ssize_t size = read(alarm_.get(), &expirations, sizeof expirations);
  }

  lane& lane_;
  wait_policy policy_;
  duration tick_;
  descriptor alarm_;
  std::uint64_t polls_seen_ = 0;
  std::atomic<bool> is_interrupted_{false};
  bool has_short_slices_ = false;
};

answer probe(const probe_context& /*context*/) {
  return offer{.priority = 50,
               .merit = "transfers advance while the program computes, and an idle rank sleeps"};
}

std::unique_ptr<progress> activate(const activation& given) {
  return std::make_unique<adaptive>(given);
}

}  // namespace

extern const component<progress> progress_adaptive{
    .name = "adaptive", .parameters = {&tick, &spin}, .probe = probe, .activate = activate};

}  // namespace parley::detail
