// Messages whose bytes do not lie in a row, and those that take a short cut.
#include <list>
#include <numeric>
#include <random>

#include "job.hpp"

namespace parley::test {
namespace {

/// `count` elements in blocks of `length`, with one element between two blocks.
struct gapped {
  gapped(std::size_t count, std::size_t block) : length(block), all(count / block * (block + 1)) {}

  strided_view<word> view() {
    return strided(all.data(), all.size() / (length + 1), std::ptrdiff_t(length + 1), length);
  }

  /// The first `count` elements count up from `first`, and all else is zero.
  void fill(word first, std::size_t count) {
    for (std::size_t index = 0; index < count; ++index) all[index + index / length] = first + index;
  }

  std::size_t length;
  std::vector<word> all;
};

word first_of(int rank) { return word(rank + 1) << 32U; }

}  // namespace

TEST_CASE("a strided message arrives in any other layout, whether it or its receive comes first") {
  const auto [world, next, previous] = circle();
  const auto count = GENERATE(as<std::size_t>{}, 0, 4, 256, 1000, 6000, scaled(60'000, 12'000));
  for (const auto& [out_length, in_length] :
       {std::pair{1UL, 2UL}, {count, 1UL}, {2UL, count}, {count / 2, count / 4}, {count, 4UL}}) {
    for (const bool is_expected : {true, false}) {
      CAPTURE(count, out_length, in_length, is_expected);
      gapped out(count, std::max(out_length, 1UL));
      out.fill(first_of(world.rank()), count);
      // It has room for more than comes.
      gapped in(2 * count, std::max(in_length, 1UL));
      gapped expected = in;
      expected.fill(first_of(previous), count);

      future<envelope> received;
      if (is_expected) received = world.receive(previous, in.view());
      world.barrier().get();
      auto sent = out_length == count ? world.send(next, std::span(out.all).first(count))
                                      : world.send(next, out.view());
      if (!is_expected) {
        static_cast<void>(world.probe(previous).get());
        received = world.receive(previous, in.view());
      }
      REQUIRE(received.get().bytes == count * sizeof(word));
      sent.get();
      REQUIRE((in.all == expected.all));
    }
  }
}

TEST_CASE("a strided view that is too small takes the start of a message, and fails") {
  const auto [world, next, previous] = circle();
  const auto count = GENERATE(as<std::size_t>{}, 6, 3000, 30'000);
  gapped out(count, 3);
  out.fill(first_of(world.rank()), count);
  gapped in(count / 3, 1);
  gapped expected = in;
  expected.fill(first_of(previous), count / 3);
  auto received = world.receive(previous, in.view());
  auto sent = world.send(next, out.view());
  REQUIRE(failure_of(received) == errc::truncated);
  sent.get();
  REQUIRE((in.all == expected.all));
}

TEST_CASE("a face of a cube travels as nested strides, which may run backwards") {
  const auto [world, next, previous] = circle();
  constexpr int side = 12;
  std::vector<int> cube(side * side * side);
  std::iota(cube.begin(), cube.end(), world.rank());
  const auto face = strided(std::as_const(cube).data(), side - 2, side).repeated(3, side * side);
  std::vector<int> reversed(face.size());
  auto received = world.receive(previous, strided(&reversed.back(), reversed.size(), -1));
  world.send(next, face.at(&cube[5])).get();
  received.get();
  for (int index = 0; index < std::ssize(reversed); ++index) {
    REQUIRE(reversed.rbegin()[index] ==
            previous + 5 + index % (side - 2) * side + index / (side - 2) * side * side);
  }
}

TEST_CASE("a list that is moved in is sent on after its future is dropped") {
  const auto [world, next, previous] = circle();
  const std::vector<std::byte> whole = pattern(3, 300'000);
  std::list<std::vector<std::byte>> pieces;
  for (std::size_t start = 0, size = 1; start < whole.size(); start += size, size *= 3) {
    pieces.emplace_back(whole.begin() + start,
                        whole.begin() + std::min(start + size, whole.size()));
  }
  static_cast<void>(world.send(next, std::move(pieces)));
  std::vector<std::byte> front(100'001);
  std::vector<std::byte> back(whole.size() - front.size());
  world.receive(previous, std::array{std::span(front), std::span(back)}).get();
  front.insert(front.end(), back.begin(), back.end());
  REQUIRE((front == whole));
}

TEST_CASE("wildcards take the oldest match from a long backlog") {
  const auto [world, next, previous] = circle();
  constexpr int tags = 40;
  std::mt19937 random(5);
  std::list<std::pair<int, int>> backlog;
  std::vector<future<void>> sent;
  int number = 0;
  for (int round = 0; round < 3; ++round) {
    for (int count = 0; count < 200; ++count, ++number) {
      backlog.emplace_back(int(random() % tags), number);
      sent.push_back(world.send(next, int{number}, tag{backlog.back().first}));
    }
    sent.push_back(world.send(next, 0, tag{tags}));
    static_cast<void>(world.receive<int>(previous, tag{tags}).get());
    while (backlog.size() > (round == 1 ? 50U : 0U)) {
      const auto kind = random() % 4;
      const int label = std::next(backlog.begin(), random() % backlog.size())->first;
      const auto oldest = kind == 0
                              ? backlog.begin()
                              : std::ranges::find(backlog, label, &std::pair<int, int>::first);
      const int source = random() % 2 == 0 ? any_rank : previous;
      REQUIRE(world.receive<int>(source, kind == 0 ? any_tag : tag{label}).get().data ==
              oldest->second);
      backlog.erase(oldest);
    }
  }
  for (future<void>& each : sent) each.get();
}

TEST_CASE("messages to oneself keep their order, whichever way each takes") {
  const auto [world, next, previous] = circle();
  const std::array<std::size_t, 7> sizes{8, 200'000, 8, 30'000, 0, 200'000, 100};
  std::vector<future<void>> sent;
  sent.reserve(sizes.size());
  for (const std::size_t size : sizes)
    sent.push_back(world.send(world.rank(), pattern(size, size)));
  for (const std::size_t size : sizes) {
    const auto data = world.receive<std::vector<std::byte>>(world.rank()).get().data;
    REQUIRE(data.size() == size);
    REQUIRE(is_pattern(size, data));
  }
  for (future<void>& each : sent) each.get();
}

TEST_CASE("a message to oneself needs no poll") {
  const auto [world, next, previous] = circle();
  const std::vector<std::byte> out = pattern(1, 1000);
  std::vector<std::byte> in(out.size());
  this_runtime().pause_progress();
  const auto polls = [] {
    std::uint64_t all = 0;
    for (const auto& each : this_runtime().counters().lanes) all += each.polls;
    return all;
  };
  const std::uint64_t before = polls();
  world.send(world.rank(), out).get();
  world.receive(world.rank(), in).get();
  const std::uint64_t after = polls();
  this_runtime().resume_progress();
  REQUIRE(after == before);
  REQUIRE(in == out);
}

TEST_CASE("a receive keeps its group going after the program has dropped that") {
  const auto [world, next, previous] = circle();
  std::optional<group> turned = world.split(0, -world.rank()).get();
  const int last = world.size() - 1;
  auto received = turned->receive<int>(any_rank);
  auto sent = turned->send(last - next, world.rank());
  turned.reset();
  const message<int> got = received.get();
  sent.get();
  REQUIRE(got.source == last - previous);
  REQUIRE(got.data == previous);
}

}  // namespace parley::test
