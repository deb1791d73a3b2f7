#include "messaging/native/protocol_tuner.hpp"

#include "support/catch.hpp"

namespace parley::detail::native {

TEST_CASE("large messages settle on the faster way, and follow it when that changes") {
  using namespace std::chrono_literals;
  protocol_tuner chooser;
  clock::time_point now;
  const auto pulls_among_1000 = [&](std::size_t bytes, duration reading, duration pulling) {
    int pulls = 0;
    for (int message = 0; message < 1000; ++message) {
      chooser.begin(bytes, now);
      pulls += chooser.pulls() ? 1 : 0;
      chooser.note_arrival(bytes, now += chooser.pulls() ? pulling : reading);
    }
    return pulls;
  };
  CHECK(pulls_among_1000(1 << 20, 100us, 50us) > 970);
  CHECK(pulls_among_1000(1 << 16, 5us, 10us) < 30);
  CHECK(pulls_among_1000(1 << 20, 100us, 1ms) < 30);
  CHECK(pulls_among_1000(1 << 20, 100us, 50us) > 700);
}

}  // namespace parley::detail::native
