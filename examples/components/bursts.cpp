// A progress policy that looks before it sleeps. Its actor keeps polling while a large message is
// coming in or arrivals follow each other closely, and otherwise waits for an event.
#include <parley/component.hpp>

namespace {

using namespace std::chrono_literals;
using namespace parley::experimental;

constexpr duration tick = 500us;
constexpr duration longest_gap = 50us;

class bursts final : public progress {
 public:
  explicit bursts(const activation& given)
      : progress(given, /*spin_budget=*/1ms), stays_(home.counter("bursts.stays")) {}

  nap take_turn() override {
    if (application_has_polled() || poll() == visit::taken) return {.limit = tick};
    const std::optional<pending_work> work = pending();
    if (!work) return {.limit = tick};
    std::size_t incoming = 0;
    for (const pending_work::transfer& each : work->transfers) {
      if (each.at == pending_work::stage::receiving) incoming += each.bytes;
    }
    if (incoming == 0 && clock::now() - work->last_arrival > longest_gap) return arm(tick);
    ++stays_;
    parley::trace_value("incoming bytes", static_cast<double>(incoming));
    return {.limit = 0us};
  }

 private:
  std::atomic<std::uint64_t>& stays_;
};

answer probe(const probe_context& /*context*/) {
  return offer{.priority = 5, .merit = "it stays awake during a burst"};
}

const component<progress> declared{.name = "bursts", .probe = probe, .activate = make<bursts>};

}  // namespace

PARLEY_COMPONENT(declared);
