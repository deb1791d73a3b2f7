// A progress actor that never sleeps, as in most MPI libraries that have a progress thread.
#include <sched.h>

#include "parley/component/progress.hpp"

namespace parley::detail {
namespace {

const parameter<duration> spin = declare_spin_budget(std::chrono::hours{1});

const parameter<bool> yield{
    .name = "yield",
    .default_value = true,
    .help = "Have the progress actor offer its CPU to other threads when it finds nothing to do."};

const parameter<duration> deference{
    .name = "deference",
    .default_value = std::chrono::microseconds{10},
    .help = "How long after the application's last poll the progress actor keeps off the lane.",
    .minimum = duration::zero(),
    .maximum = std::chrono::seconds{1}};

class spinning final : public progress {
 public:
  explicit spinning(const activation& given)
      : progress(given, given.config[spin]),
        yields_(given.config[yield]),
        deference_(given.config[deference]) {}

  // It looks at the application's polls only once in each period, since every look takes a cache
  // line from the thread that counts them.
  nap take_turn() override {
    const auto now = clock::now();
    if (now >= defers_until_ && application_has_polled()) defers_until_ = now + deference_;
    const bool has_worked = now >= defers_until_ && poll() == visit::worked;
    if (!has_worked && yields_) sched_yield();
    return {.limit = duration::zero()};
  }

 private:
  bool yields_;
  duration deference_;
  clock::time_point defers_until_;
};

answer probe(const probe_context& /*context*/) {
  return offer{.priority = 20, .merit = "it never has to wake, and keeps a core busy while idle"};
}

}  // namespace

extern const component<progress> progress_spin{.name = "spin",
                                               .parameters = {&spin, &yield, &deference},
                                               .probe = probe,
                                               .activate = make<spinning>};

}  // namespace parley::detail
