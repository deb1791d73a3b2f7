// A progress policy that never asks to be woken. Its actor polls, and each time that it finds
// nothing it sleeps twice as long.
#include <algorithm>
#include <parley/component.hpp>

namespace {

using namespace std::chrono_literals;
using namespace parley::experimental;

constexpr duration shortest = 10us;

const parameter<duration> longest{.name = "longest",
                                  .default_value = 1ms,
                                  .help = "The longest sleep between two polls.",
                                  .minimum = shortest};

class backoff final : public progress {
 public:
  explicit backoff(const activation& given)
      : progress(given, /*spin_budget=*/1ms), longest_(given.config[longest]) {}

  nap take_turn() override {
    if (application_has_polled()) return {.limit = longest_};
    const bool has_worked = poll() == visit::worked;
    pause_ = has_worked ? 0us : std::clamp(2 * pause_, shortest, longest_);
    return {.limit = pause_};
  }

 private:
  duration longest_;
  duration pause_{};
};

answer probe(const probe_context& /*context*/) {
  return offer{.priority = 5, .merit = "its senders never pay for a wake-up"};
}

const component<progress> declared{
    .name = "backoff", .parameters = {&longest}, .probe = probe, .activate = make<backoff>};

}  // namespace

PARLEY_COMPONENT(declared);
