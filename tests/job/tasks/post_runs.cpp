// Posts that share a header in their batch, and what posts, calls and `quiesce` put on the wire.
#include <bit>
#include <random>

#include "job/job.hpp"

namespace parley::test {
namespace {

struct parcel {
  bool operator==(const parcel&) const = default;
  std::string label;
  std::optional<std::pair<long, std::string>> note;
  std::vector<std::tuple<char, int>> items;
};

/// Some are too large for a batch, and some travel apart.
std::string text_numbered(int number) {
  std::minstd_rand random(static_cast<unsigned>(number) * 7919 + 1);
  random.discard(2);
  const std::size_t most = number % 97 == 0 ? 20'000 : number % 7 == 0 ? 300 : 20;
  std::string text(random() % most, static_cast<char>('a' + number % 26));
  return text;
}

parcel parcel_numbered(int number) {
  parcel made{text_numbered(number), {}, {}};
  if (number % 3 == 0) made.note = {number, text_numbered(number + 1)};
  made.items.assign(static_cast<std::size_t>(number % 4), {'x', number});
  return made;
}

/// What this rank sends during `work`: the least of some rounds, since earlier tests may still
/// send.
template <class Work>
counters::traffic traffic_of(counters::traffic counters::peer::*kind, Work work) {
  const auto total = [kind] {
    counters::traffic sum;
    for (const counters::lane& lane : this_runtime().counters().lanes) {
      for (const counters::peer& each : lane.peers) {
        sum = {sum.messages + (each.*kind).messages, sum.bytes + (each.*kind).bytes};
      }
    }
    return sum;
  };
  counters::traffic least{UINT64_MAX, UINT64_MAX};
  for (int round = 0; round < 4; ++round) {
    const counters::traffic before = total();
    work();
    const counters::traffic after = total();
    if (after.bytes - before.bytes >= least.bytes) continue;
    least = {after.messages - before.messages, after.bytes - before.bytes};
  }
  return least;
}

TEST_CASE("posts of varying size arrive whole, however their function takes them", "[tasks]") {
  const auto [world, next, previous] = circle();
  const task_pool pool(world, {.threads = 2});
  std::atomic<int> whole{0};
  const auto check = [&](int number, std::string_view text, const parcel& got) {
    whole += text == text_numbered(number) && got == parcel_numbered(number) ? 1 : 0;
  };
  int expected = 0;
  const auto by_view = world.function("by view", check);
  const auto pooled = world.function("pooled", check, on(pool));
  const auto by_value = world.function("by value", [&](int number, std::string text, parcel got) {
    const std::pair taken{std::move(text), std::move(got)};
    if (number == expected++) check(number, taken.first, taken.second);
  });
  const auto later = world.function(
      "later", [&](int number, const std::string& text, const parcel& got) -> task<> {
        co_await on(background);
        check(number, text, got);
      });
  const auto echo = world.function("echo", [](const parcel& got) { return got; });

  const int count = static_cast<int>(scaled(1500, 200));
  const auto post_all = [count, to = next](const auto& function) {
    for (int number = 0; number < count; ++number) {
      function.post(to, number, text_numbered(number), parcel_numbered(number));
    }
  };
  post_all(by_view);
  post_all(pooled);
  post_all(by_value);
  post_all(later);
  for (int number = 0; number < 100; ++number) {
    REQUIRE((echo.call(next, parcel_numbered(number)).get() == parcel_numbered(number)));
  }
  world.quiesce().get();
  REQUIRE(whole == 4 * count);
}

TEST_CASE("the posts behind one that ends its function go to the next of that name", "[tasks]") {
  const auto [world, next, previous] = circle();
  const auto hand_over = [&, &world = world, to = next]<class T>(const std::vector<T>& sent) {
    std::vector<T> first;
    std::vector<T> second;
    function<void(T)> take;
    take = world.function("handed over", [&](T got) {
      first.push_back(std::move(got));
      if (first.size() == 2) take = {};
    });
    {
      const hold_functions held;
      for (const T& each : sent) take.post(to, each);
    }
    while (take.valid()) this_runtime().progress();
    take = world.function("handed over", [&](T got) { second.push_back(std::move(got)); });
    world.quiesce().get();
    REQUIRE(first == std::vector(sent.begin(), sent.begin() + 2));
    REQUIRE(second == std::vector(sent.begin() + 2, sent.end()));
  };
  hand_over(std::vector<std::string>{"a", "bb", "", "dddd", "e"});
  hand_over(std::vector{1, 2, 3, 4, 5});
}

TEST_CASE("a post of a short string or a pair has no header of its own", "[tasks][two-ranks]") {
  const circle ranks;
  if (ranks.world.size() == 1) skip("it needs two ranks");
  const auto text = ranks.world.function("text", [](const std::string& /*unused*/) {});
  const auto pair = ranks.world.function("pair", [](std::pair<long, long> /*unused*/) {});
  constexpr std::size_t count = 1000;
  const auto bytes_of_each = [&](const auto& function, const auto& value) {
    const auto work = [&] {
      for (std::size_t each = 0; each < count; ++each) function.post(ranks.next, value);
      ranks.world.quiesce().get();
    };
    return traffic_of(&counters::peer::active_sent, work).bytes / count;
  };
  // A header would take 8 more.
  REQUIRE(bytes_of_each(text, "nine byte") < 9 + 6);
  REQUIRE(bytes_of_each(pair, std::pair{1L, 2L}) < 16 + 6);
}

TEST_CASE("an idle quiesce is two sums of three numbers, whatever the size of the group",
          "[collectives]") {
  const circle ranks;
  const auto quiesce = [&] { ranks.world.quiesce().get(); };
  const counters::traffic sent = traffic_of(&counters::peer::sent, quiesce);
  // Two sums. Where ranks outnumber CPUs, the first rank sends each to all others.
  REQUIRE(sent.messages <= 2U * static_cast<unsigned>(ranks.world.size() - 1));
  REQUIRE(sent.bytes == sent.messages * 3 * sizeof(word));
  REQUIRE(traffic_of(&counters::peer::active_sent, quiesce).messages == 0);
}

}  // namespace
}  // namespace parley::test
