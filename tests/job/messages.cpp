#include <algorithm>
#include <array>
#include <climits>
#include <cstring>
#include <string>

#include "job/job.hpp"

namespace parley::test {

// This comes first, so that no connection exists yet.
TEST_CASE("all ranks can connect to each other at the same moment") {
  const group& world = everyone();
  std::vector<future<void>> sent;
  sent.reserve(static_cast<std::size_t>(world.size()));
  for (int peer = 0; peer < world.size(); ++peer) sent.push_back(world.send(peer, world.rank()));
  for (int peer = 0; peer < world.size(); ++peer) {
    REQUIRE(world.receive<int>(peer).get().data == peer);
  }
  for (auto& each : sent) each.get();
}

TEST_CASE("large messages arrive whole from and into allocated memory, whichever way they take") {
  const auto [world, next, previous] = circle();
  const std::size_t size = scaled(600'000, 70'000);
  auto fast = this_runtime().allocate<std::byte>(2 * size);
  std::vector<std::byte> ordinary(2 * size);
  for (unsigned round = 0; round < 16; ++round) {
    const auto out = (round % 2 == 0 ? std::span(fast) : std::span(ordinary)).first(size);
    const auto in = (round % 4 < 2 ? std::span(fast) : std::span(ordinary)).last(size);
    std::ranges::copy(pattern(round, size), out.begin());
    when_all(world.send(next, out), world.receive(previous, in)).get();
    REQUIRE(is_pattern(round, in));
  }
}

TEST_CASE("a message of any size arrives whole, before or after its receive") {
  const auto [world, next, previous] = circle();
  const bool receive_is_late = GENERATE(false, true);
  for (const std::size_t size : telling_sizes()) {
    CAPTURE(receive_is_late, size);
    const auto out = pattern(size, size);
    std::vector<std::byte> in(size + 1, std::byte{0x5a});
    future<envelope> received;
    if (!receive_is_late) {
      received = world.receive(previous, in, tag{3});
      world.barrier().get();
    }
    auto sent = world.send(next, out, tag{3});
    if (receive_is_late) {
      REQUIRE(world.probe(previous, tag{3}).get().bytes == size);
      received = world.receive(previous, in, tag{3});
    }
    const envelope from = received.get();
    sent.get();
    REQUIRE(from.source == previous);
    REQUIRE(from.tag == tag{3});
    REQUIRE(from.bytes == size);
    REQUIRE(is_pattern(size, std::span(in).first(size)));
    REQUIRE(in.back() == std::byte{0x5a});
  }
}

TEST_CASE("messages with one tag arrive in the order they were sent, whatever their sizes") {
  const auto [world, next, previous] = circle();
  const auto size_of = [](std::size_t index) { return index % 50 == 7 ? 70'000 : index % 97; };
  const std::size_t count = scaled(2000, 300);
  for (std::size_t index = 0; index < count; ++index) {
    static_cast<void>(world.send(next, pattern(index, size_of(index))));
  }
  for (std::size_t index = 0; index < count; ++index) {
    const auto data = world.receive<std::vector<std::byte>>(previous).get().data;
    REQUIRE(data.size() == size_of(index));
    REQUIRE(is_pattern(index, data));
  }
}

TEST_CASE("a receive picks its tag, and a wildcard takes the oldest message") {
  const auto [world, next, previous] = circle();
  for (const int label : {5, INT_MAX, 0, 9}) world.send(next, label, tag{label}).get();
  REQUIRE(world.receive<int>(previous, tag{9}).get().data == 9);
  REQUIRE(world.receive<int>(any_rank, tag{0}).get().source == previous);
  REQUIRE(world.receive<int>(previous, any_tag).get().tag == tag{5});
  const auto last = world.receive<int>(any_rank, any_tag).get();
  REQUIRE(last.tag == tag{INT_MAX});
  REQUIRE(last.data == INT_MAX);
}

TEST_CASE("a probe waits for a message, and leaves it") {
  const auto [world, next, previous] = circle();
  auto probed = world.probe(any_rank, any_tag);
  REQUIRE_FALSE(probed.ready());
  world.barrier().get();
  world.send(next, std::string("hello"), tag{4}).get();
  const envelope seen = probed.get();
  REQUIRE(seen.source == previous);
  REQUIRE(seen.tag == tag{4});
  REQUIRE(seen.bytes == 5);
  REQUIRE(world.receive<std::string>(seen.source, seen.tag).get().data == "hello");
}

TEST_CASE("a list is gathered on sending and scattered on receiving") {
  const auto [world, next, previous] = circle();
  const std::vector<std::string> words{"one", "", "three"};
  auto sent = world.send(next, words);
  std::array<std::string, 2> pieces{"..", "......."};
  REQUIRE(world.receive(previous, pieces).get().bytes == 8);
  sent.get();
  REQUIRE(pieces == std::array<std::string, 2>{"on", "ethree."});
}

TEST_CASE("a buffer that is moved into a receive comes back with the message") {
  const auto [world, next, previous] = circle();
  auto received = world.receive(previous, std::vector<int>(3, -1));
  world.send(next, std::array{1, 2}).get();
  const auto result = received.get();
  REQUIRE(result.bytes == 2 * sizeof(int));
  REQUIRE(result.data == std::vector{1, 2, -1});
}

TEST_CASE("a buffer that is too small fails that receive alone") {
  const auto [world, next, previous] = circle();
  const auto size = GENERATE(as<std::size_t>{}, 8, 5000, 200'000);
  const std::size_t room = GENERATE_COPY(as<std::size_t>{}, 0, 1, size - 1);
  CAPTURE(size, room);
  auto too_long = world.send(next, pattern(1, size));
  auto following = world.send(next, 42);
  std::vector<std::byte> in(room + 1, std::byte{0x5a});
  REQUIRE(failure_of(world.receive(previous, std::span(in).first(room))) == errc::truncated);
  REQUIRE(in.back() == std::byte{0x5a});
  REQUIRE(world.receive<int>(previous).get().data == 42);
  too_long.get();
  following.get();
}

TEST_CASE("a message that is no whole number of elements fails its receive, and says why") {
  const auto [world, next, previous] = circle();
  world.send(next, std::string("12345"), tag{6}).get();
  REQUIRE_THROWS_WITH(
      world.receive<std::vector<int>>(previous, tag{6}).get(),
      Catch::Matchers::StartsWith("rank " + std::to_string(previous) + " sent 5 bytes with tag 6"));
}

TEST_CASE("a bad rank or tag fails that future alone") {
  const auto [world, next, previous] = circle();
  int value = 0;
  REQUIRE(failure_of(world.send(world.size(), 1)) == errc::invalid_rank);
  REQUIRE(failure_of(world.send(any_rank, 1)) == errc::invalid_rank);
  REQUIRE(failure_of(world.receive(-7, value)) == errc::invalid_rank);
  REQUIRE(failure_of(world.probe(world.size())) == errc::invalid_rank);
  REQUIRE(failure_of(world.send(next, 1, any_tag)) == errc::invalid_tag);
  REQUIRE(failure_of(world.receive(previous, value, tag{-1})) == errc::invalid_tag);
  world.send(next, 3).get();
  REQUIRE(world.receive<int>(previous).get().data == 3);
}

TEST_CASE("a cancelled receive takes no message, and a matched one cannot be cancelled") {
  const auto [world, next, previous] = circle();
  int first = 0;
  int second = 0;
  auto cancelled = world.receive(previous, first);
  auto kept = world.receive(previous, second);
  auto probe = world.probe(previous, tag{8});
  REQUIRE(cancelled.cancel());
  REQUIRE(probe.cancel());
  world.barrier().get();
  world.send(next, 11).get();
  REQUIRE(kept.wait_for(std::chrono::minutes(1)));
  REQUIRE_FALSE(kept.cancel());
  kept.get();
  REQUIRE(failure_of(cancelled) == errc::cancelled);
  REQUIRE(failure_of(probe) == errc::cancelled);
  REQUIRE(first == 0);
  REQUIRE(second == 11);
}

TEST_CASE("no rank leaves a barrier before the last has entered") {
  const auto [world, next, previous] = circle();
  for (int late = 0; late < world.size(); ++late) {
    if (world.rank() == late) {
      for (int peer = 1; peer < world.size(); ++peer) world.receive<int>(any_rank, tag{late}).get();
      world.barrier().get();
    } else {
      auto passed = world.barrier();
      REQUIRE_FALSE(passed.wait_for(std::chrono::milliseconds(3)));
      world.send(late, 0, tag{late}).get();
      passed.get();
    }
  }
  auto earlier = world.barrier();
  auto later = world.barrier();
  later.get();
  REQUIRE(failure_of(earlier) == errc{});
}

TEST_CASE("a message beyond 4 GiB arrives whole", "[.huge]") {
  const auto [world, next, previous] = circle();
  constexpr std::size_t size = (std::size_t{4} << 30U) + 12345;
  constexpr std::size_t stride = 4'000'037;
  // Untouched pages cost the sender no memory, so only a sample of the bytes is marked.
  const std::unique_ptr<char, decltype(&std::free)> memory(static_cast<char*>(std::calloc(size, 1)),
                                                           std::free);
  REQUIRE(memory != nullptr);
  const std::span data(memory.get(), size);
  const auto mark = [](std::size_t at) { return static_cast<char>(at % 251 + 1); };
  if (world.rank() == 0) {
    for (std::size_t at = size - 1; at < size; at -= stride) data[at] = mark(at);
    world.send(1, data).get();
  } else if (world.rank() == 1) {
    REQUIRE(world.receive(0, data).get().bytes == size);
    for (std::size_t at = size - 1; at < size; at -= stride) REQUIRE(data[at] == mark(at));
  }
}

}  // namespace parley::test
