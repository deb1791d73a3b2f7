// Nobody spins and nothing ticks: every thread sleeps until an event wakes it.
#include "parley/component/progress.hpp"

namespace parley::detail {
namespace {

const parameter<duration> spin = declare_spin_budget(duration::zero());

const parameter<duration> delay{
    .name = "delay",
    .default_value = std::chrono::microseconds{50},
    .help = "How soon after the application has used a lane the progress actor watches it again.",
    .minimum = std::chrono::microseconds{1},
    .maximum = std::chrono::seconds{1}};

class on_events final : public progress {
 public:
  explicit on_events(const activation& given)
      : progress(given, given.config[spin]), delay_(given.config[delay]) {}

  nap take_turn() override {
    return poll() == visit::worked ? nap{.limit = duration::zero()} : arm(delay_);
  }

 private:
  duration delay_;
};

answer probe(const probe_context& /*context*/) {
  return offer{.priority = 30,
               .merit = "it uses the least CPU time, and pays a wake-up for each wait"};
}

}  // namespace

extern const component<progress> progress_event{
    .name = "event", .parameters = {&spin, &delay}, .probe = probe, .activate = make<on_events>};

}  // namespace parley::detail
