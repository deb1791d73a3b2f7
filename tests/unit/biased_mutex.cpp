#include "parley/detail/biased_mutex.hpp"

#include <thread>

#include "support/catch.hpp"

namespace parley::detail {

TEST_CASE("a biased mutex excludes others while its bias is earned, revoked and passed on") {
  biased_mutex mutex;
  volatile long counter = 0;  // so that each increment is a separate load and store
  std::atomic<long> entries = 0;
  std::array<std::atomic<int>, 2> biased_bursts{};
  const auto work = [&](std::atomic<int>& own) {
    while (biased_bursts[0] < 100 || biased_bursts[1] < 100) {
      constexpr int burst = 5000;
      bool was_biased = false;
      for (int count = 0; count < burst; ++count) {
        biased_mutex::thread_flag* const inside = mutex.enter_biased();
        if (inside == nullptr) mutex.lock();
        counter = counter + 1;
        inside != nullptr ? biased_mutex::leave_biased(*inside) : mutex.unlock(true);
        was_biased = was_biased || inside != nullptr;
      }
      entries += burst;
      own += was_biased ? 1 : 0;
      std::this_thread::sleep_for(std::chrono::microseconds(50));
    }
  };
  std::thread other([&] { work(biased_bursts[1]); });
  work(biased_bursts[0]);
  other.join();
  REQUIRE(static_cast<long>(counter) == entries);
}

}  // namespace parley::detail
