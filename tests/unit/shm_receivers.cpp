// Which rings a rank looks at, with their writers in the same process.
#include <thread>

#include "support/catch.hpp"
#include "transport/shm/receivers.hpp"

namespace parley::detail::shm {

TEST_CASE("silent rings cost nothing, however many, and each is found again once it is written") {
  struct writing_end {
    explicit writing_end(const descriptor& file) : memory(file) {}

    /// Returns whether the reader must be woken.
    bool write() {
      REQUIRE(writer.try_push(1, {}));
      return memory.shared().reader_sleeps.take() && (!theirs || theirs->mark(place));
    }

    segment memory;
    ring_writer writer{memory.shared(), memory.data_size()};
    std::optional<board> theirs;
    std::size_t place = 0;
  };

  const int peers = GENERATE(7, 63, 255);
  std::deque<writing_end> ends;
  receiver_set rings([&](int peer, const descriptor& file, std::size_t place) {
    ends[peer].theirs.emplace(file);
    ends[peer].place = place;
    ends[peer].memory.shared().writer_has_board = true;
  });
  for (int peer = 0; peer < peers; ++peer) {
    const descriptor file = segment::make_file(least_data_size);
    ends.emplace_back(file);
    rings.add(peer, file);
  }

  for (int round = 0; round < 6; ++round) {
    for (int step = 0; step < 5; ++step) {
      for (int count = 0; count < 64; ++count) rings.survey();
      std::this_thread::sleep_for(std::chrono::milliseconds{1});
    }
    REQUIRE(rings.watched() <= 8);

    const bool sleeps = round % 2 == 0;
    rings.arm();
    if (!sleeps) rings.disarm();
    std::vector<int> written;
    bool is_woken = false;
    for (int peer = round; peer < peers; peer += round + 1) {
      is_woken |= ends[written.emplace_back(peer)].write();
    }
    REQUIRE(is_woken == sleeps);
    rings.survey();
    std::vector<int> found;
    for (ring_receiver* each : rings.polled()) {
      found.resize(found.size() + each->reader.pop<8>([](auto packets) { return packets.size(); }),
                   each->peer);
    }
    std::ranges::sort(found);
    REQUIRE(found == written);
    rings.disarm();
  }
}

}  // namespace parley::detail::shm
