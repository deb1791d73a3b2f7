// Floods, sleeping ranks, and active messages.
#include <atomic>
#include <thread>

#include "group/group_state.hpp"
#include "job/job.hpp"
#include "messaging/matcher.hpp"
#include "reactor/lane.hpp"

namespace parley::test {

using namespace std::chrono_literals;

TEST_CASE("a flood loses nothing, and does not block a later tag") {
  const auto [world, next, previous] = circle();
  constexpr std::size_t size = 2000;
  const std::size_t count = scaled(4000, 700);
  std::vector<future<void>> sent;
  sent.reserve(count);
  for (std::size_t index = 0; index < count; ++index) {
    sent.push_back(world.send(next, pattern(index, size), tag{1}));
  }
  auto behind = world.send(next, 99, tag{2});
  REQUIRE(world.receive<int>(previous, tag{2}).get().data == 99);
  behind.get();

  world.barrier().get();

  for (std::size_t index = 0; index < count; ++index) {
    const auto data = world.receive<std::vector<std::byte>>(previous, tag{1}).get().data;
    REQUIRE(data.size() == size);
    REQUIRE(is_pattern(index, data));
  }
  for (auto& each : sent) each.get();

  // The credit has come back, so a small message again waits for no receive.
  world.barrier().get();
  world.send(next, 1).get();
  REQUIRE(world.receive<int>(previous).get().data == 1);
}

namespace {

constexpr std::size_t default_credit = std::size_t{1} << 20U;

std::size_t bytes_held_in(const group& members) {
  const detail::group_state& state = detail::group_state::of(members);
  const detail::lane::guard held(*state.home);
  return state.engine->matching().bytes_held();
}

void send_numbered(const group& world, int destination, std::size_t count, std::size_t words) {
  std::vector<word> data(words);
  for (std::size_t index = 0; index < count; ++index) {
    std::ranges::fill(data, index);
    world.send(destination, data).get();
  }
}

bool receives_numbered(const group& world, int source, std::size_t count, std::size_t words) {
  std::vector<word> data(words);
  bool are_right = true;
  for (std::size_t index = 0; index < count; ++index) {
    are_right = world.receive(source, data).get().bytes == words * sizeof(word) && are_right &&
                (words == 0 || (data.front() == index && data.back() == index));
  }
  return are_right;
}

}  // namespace

TEST_CASE("ranks may send far beyond their credit before they receive", "[.floods]") {
  const auto [world, next, previous] = circle();
  const auto [count, words] = GENERATE(table<std::size_t, std::size_t>(
      {{scaled(100'000, 20'000), 1}, {20'000, 0}, {scaled(1000, 300), 1024}}));
  const bool is_to_itself = GENERATE(false, true);
  send_numbered(world, is_to_itself ? world.rank() : next, count, words);
  world.barrier().get();
  REQUIRE(receives_numbered(world, is_to_itself ? world.rank() : previous, count, words));
}

TEST_CASE("credit grows however the receiver waits, and for sends that have begun", "[.floods]") {
  const group world = circle().world;
  constexpr std::size_t count = 20'000;
  const int last = world.size() - 1;
  const std::string way = GENERATE("another tag", "ready", "another lane");
  const group other = way == "another lane" ? world.duplicate(own_lane).get() : world;
  if (world.rank() == 0) {
    std::vector<future<void>> sent;
    for (std::size_t index = 0; index < count; ++index)
      sent.push_back(world.send(last, word{index}));
    for (auto& each : sent) each.get();
    other.send(last, 1, tag{1}).get();
  }
  if (world.rank() != last) return;
  auto behind = other.receive<int>(0, tag{1});
  while (way == "ready" && !behind.ready()) std::this_thread::sleep_for(100us);
  behind.get();
  REQUIRE(receives_numbered(world, 0, count, 1));
}

TEST_CASE("after a loan, a rank that sleeps or is slow holds no more than the credit",
          "[.floods]") {
  const auto [world, next, previous] = circle();
  constexpr std::size_t count = 3000;
  constexpr std::size_t words = 250;
  send_numbered(world, next, count, words);
  world.barrier().get();
  REQUIRE(bytes_held_in(world) > 4 * default_credit);
  REQUIRE(receives_numbered(world, previous, count, words));

  // Each learns of the end of its loan before the answer comes.
  world.send(previous, 0, tag{1}).get();
  world.receive<int>(next, tag{1}).get();
  std::vector<future<void>> sent;
  const std::vector<word> data(words);
  for (std::size_t index = 0; index < count; ++index) sent.push_back(world.send(next, data));
  std::this_thread::sleep_for(100ms);
  std::size_t most = 0;
  for (std::size_t index = 0; index < count; ++index) {
    most = std::max(most, bytes_held_in(world));
    world.receive<std::vector<word>>(previous).get();
    if (index % 100 == 0) std::this_thread::sleep_for(5ms);
  }
  for (auto& each : sent) each.get();
  // A busy machine may keep the sender from answering for long enough to earn it a step or two.
  REQUIRE(most <= 4 * default_credit);
}

TEST_CASE("a rank that has gone to sleep is woken, however long it slept") {
  const auto [world, next, previous] = circle();
  // The pauses straddle the moments at which a waiting thread arms its lane and sleeps.
  for (std::size_t lap = 0; lap < scaled(60, 20); ++lap) {
    const std::size_t size = lap % 3 == 0 ? 100'000 : 8;
    if (world.rank() == 0) {
      std::this_thread::sleep_for(lap * 50us);
      auto sent = world.send(next, pattern(lap, size));
      REQUIRE(is_pattern(lap, world.receive<std::vector<std::byte>>(previous).get().data));
      sent.get();
    } else {
      world.send(next, world.receive<std::vector<std::byte>>(previous).get().data).get();
    }
  }
}

TEST_CASE("transfers and barriers complete while the application does not call Parley",
          "[background]") {
  const auto [world, next, previous] = circle();
  const auto idle_before = GENERATE(0ms, 10ms);
  const auto out = pattern(3, 500'000);
  std::vector<std::byte> in(out.size());
  std::this_thread::sleep_for(idle_before);
  detail::group_state& state = detail::group_state::of(world);

  // A future would poll, so this watches the operations behind them.
  std::vector<std::unique_ptr<detail::operation>> pending;
  {
    const detail::lane::guard held(*state.home);
    pending.emplace_back(
        state.engine->receive(state.key_from(previous, detail::traffic::window, 0), in));
    pending.emplace_back(state.engine->send(state.key_to(next, detail::traffic::window, 0), out));
  }
  auto passed = world.barrier();
  if (world.rank() == 0) passed.get();
  for (const auto& each : pending) {
    while (!each->done()) std::this_thread::sleep_for(1ms);
  }
  REQUIRE(is_pattern(3, in));
}

TEST_CASE("active messages of any size run their handler in order, and a handler may send") {
  const circle ranks;
  detail::group_state& state = detail::group_state::of(ranks.world);
  constexpr auto channel = detail::active_channel::application;
  const std::vector<std::size_t> sizes{1, 5000, scaled(700'000, 300'000), 48, 70'000, 2};
  std::size_t arrived = 0;  // the lane guards these
  std::size_t right = 0;
  std::atomic<std::size_t> answers = 0;
  const auto handle = [&](int source, detail::bytes_view payload) {
    if (payload.empty()) {
      ++answers;
      return;
    }
    right += static_cast<std::size_t>(source == ranks.previous && is_pattern(arrived, payload) &&
                                      payload.size() == sizes.at(arrived));
    ++arrived;
    state.engine->send_active(source, channel, {});
  };
  const auto with_lane = [&](auto action) {
    const detail::lane::guard held(*state.home);
    action();
  };
  with_lane([&] { state.engine->on_active(channel, handle); });
  ranks.world.barrier().get();
  for (std::size_t index = 0; index < sizes.size(); ++index) {
    with_lane(
        [&] { state.engine->send_active(ranks.next, channel, pattern(index, sizes[index])); });
  }
  while (answers < sizes.size()) {
    if (!this_runtime().progress()) std::this_thread::yield();
  }
  ranks.world.barrier().get();
  with_lane([&] { state.engine->on_active(channel, nullptr); });
  REQUIRE(right == sizes.size());
}

}  // namespace parley::test
