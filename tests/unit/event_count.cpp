#include "base/event_count.hpp"

#include <future>
#include <thread>

#include "support/catch.hpp"

namespace parley::detail {
namespace {

TEST_CASE("a worker that finds work as it lies down leaves a sleeper's wake-up alone") {
  for (int round = 0; round < 20; ++round) {
    event_count beds;
    std::atomic<int> looks = 0;
    auto sleeper = std::async(std::launch::async, [&] { beds.sleep([&] { return ++looks < 0; }); });
    while (looks < 2) std::this_thread::yield();  // after its second look it sleeps for good

    beds.wake(2);
    beds.sleep([] { return true; });

    const auto outcome = sleeper.wait_for(std::chrono::seconds{10});
    beds.wake(1);
    REQUIRE(outcome == std::future_status::ready);
  }
}

}  // namespace
}  // namespace parley::detail
