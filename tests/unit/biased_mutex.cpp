#include "core/biased_mutex.hpp"

#include <thread>

#include "support/catch.hpp"

namespace parley::detail {

TEST_CASE("a biased mutex excludes others while its bias is earned and revoked again and again") {
  biased_mutex mutex;
  volatile long counter = 0;  // so that each increment is a separate load and store
  std::atomic<bool> is_over = false;
  std::atomic<long> intrusions = 0;
  std::thread intruder([&] {
    while (!is_over) {
      mutex.lock();
      counter = counter + 1;
      mutex.unlock(false);
      ++intrusions;
      std::this_thread::sleep_for(std::chrono::microseconds(200));
    }
  });
  long entries = 0;
  long biased_entries = 0;
  for (; intrusions < 200; ++entries) {
    const bool is_biased = mutex.enter_biased();
    if (!is_biased) mutex.lock();
    counter = counter + 1;
    is_biased ? mutex.leave_biased() : mutex.unlock(true);
    biased_entries += static_cast<long>(is_biased);
  }
  is_over = true;
  intruder.join();
  REQUIRE(static_cast<long>(counter) == entries + intrusions);
  REQUIRE(biased_entries > 0);
}

}  // namespace parley::detail
