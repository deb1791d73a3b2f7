// Floods, sleeping ranks, and active messages.
#include <atomic>
#include <thread>

#include "group/group_state.hpp"
#include "job/job.hpp"
#include "parley/component/lane.hpp"

namespace parley::test {

using namespace std::chrono_literals;

TEST_CASE("a flood is held back, loses nothing, and does not block a later tag") {
  const auto [world, next, previous] = circle();
  constexpr std::size_t size = 2000;
  constexpr std::size_t default_credit = std::size_t{1} << 20U;
  const std::size_t count = scaled(4000, 700);
  std::vector<future<void>> sent;
  sent.reserve(count);
  for (std::size_t index = 0; index < count; ++index) {
    sent.push_back(world.send(next, pattern(index, size), tag{1}));
  }
  auto behind = world.send(next, 99, tag{2});
  REQUIRE(world.receive<int>(previous, tag{2}).get().data == 99);
  behind.get();

  // All that has left the sender lies at the receiver.
  std::size_t left = 0;
  for (const auto& each : sent) left += each.ready() ? size : 0;
  REQUIRE(left <= default_credit);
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
