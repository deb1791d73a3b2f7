// Remote functions: what they carry, their order, and their failures.
#include <cereal/types/memory.hpp>
#include <map>
#include <numeric>
#include <optional>
#include <thread>

#include "job/job.hpp"

namespace parley::test {
namespace {

using namespace std::chrono_literals;

struct point {
  bool operator==(const point&) const = default;
  double x;
  char mark;
};

struct route {
  bool operator==(const route& other) const {
    return stops == other.stops && note == other.note && *length == *other.length;
  }

  template <class Archive>
  void serialize(Archive& archive) {
    archive(CEREAL_NVP(stops), note, length);
  }

  std::map<std::string, std::vector<point>> stops;
  std::optional<std::pair<point, std::string>> note;
  std::shared_ptr<int> length;
};

/// Saves so many numbers, and always loads two.
struct lopsided {
  template <class Archive>
  void save(Archive& archive) const {
    for (const int each : numbers) archive(each);
  }

  template <class Archive>
  void load(Archive& archive) {
    numbers.resize(2);
    archive(numbers[0], numbers[1]);
  }

  std::vector<int> numbers;
};

/// Trivially copyable, but only `value` means something elsewhere.
struct cached {
  explicit cached(int given = 0, const int* where = nullptr) : value(given), local(where) {}

  template <class Archive>
  void serialize(Archive& archive) {
    archive(value);
  }

  int value;
  const int* local;
};

template <class Future>
remote_error remote_failure_of(Future&& result) {
  try {
    static_cast<void>(result.get());
  } catch (const remote_error& failed) {
    return failed;
  }
  throw std::logic_error("the call succeeded");
}

static_assert(detail::bitwise<std::array<point, 2>> && detail::is_flat<std::vector<errc>>);
static_assert(!detail::can_travel<int*> && !detail::can_travel<const char*> &&
              detail::can_travel<std::span<const int>>);

TEST_CASE("calls carry values, containers, views and users' types", "[tasks]") {
  const auto [world, next, previous] = circle();
  const auto mix = world.function("mix", [](char small, point large, std::array<short, 3> three) {
    return point{large.x + three[2], small};
  });
  const auto who = world.function("who", [](caller from) { return from.rank; });
  const auto join = world.function(
      "join", [](std::string_view text, std::span<const int> counts, const std::string& end) {
        return std::string(text) + std::to_string(counts.size()) + end;
      });
  const function<route(route)> echo(world, "echo", [](auto given) { return given; });

  REQUIRE(mix.call(next, 'm', {1.5, 'x'}, {1, 2, 3}).get() == point{4.5, 'm'});
  REQUIRE(who.call(next).get() == world.rank());
  REQUIRE(who.call(world.rank()).get() == world.rank());
  REQUIRE(join.call(next, "a", {1, 2}, std::string("!")).get() == "a2!");
  REQUIRE(join.call(next, std::string_view{}, std::vector<int>{}, "").get() == "0");
  const route trip{
      {{"home", {{1, 'a'}, {2, 'b'}}}, {"", {}}}, {{{3, 'c'}, "late"}}, std::make_shared<int>(4)};
  REQUIRE(echo.call(next, trip).get() == trip);
  world.quiesce().get();
}

TEST_CASE("a type's own serialize is used, wherever the type is", "[tasks]") {
  const auto [world, next, previous] = circle();
  static constexpr int here = 0;
  const cached one(7, &here);
  const auto is_clean = [](const cached& got) { return got.value == 7 && got.local == nullptr; };
  const auto check = world.function(
      "check", [&](cached alone, std::span<const cached> many, std::array<cached, 1> fixed,
                   std::optional<cached> maybe, const std::map<int, std::vector<cached>>& deep) {
        return is_clean(alone) && std::ranges::all_of(many, is_clean) && many.size() == 2000 &&
               is_clean(fixed[0]) && is_clean(*maybe) && is_clean(deep.at(1).at(0));
      });
  const auto give = world.function("give", [&] { return one; });
  const auto give_many = world.function("give many", [&] { return std::vector(2000, one); });
  const std::vector many(2000, one);
  REQUIRE(check.call(next, one, std::span(many), {one}, one, {{1, {one}}}).get());
  REQUIRE(is_clean(give.call(next).get()));
  REQUIRE(is_clean(give_many.call(next).get().at(1999)));
  world.quiesce().get();
}

TEST_CASE("arguments and results of every size arrive whole and in order", "[tasks]") {
  using bytes = std::vector<std::byte>;
  const auto [world, next, previous] = circle();
  std::vector<std::size_t> posted;
  const auto note = world.function("note", [&](std::span<const std::byte> data, std::size_t size) {
    posted.push_back(is_pattern(size, data) ? data.size() : SIZE_MAX);
  });
  const auto second = world.function("second", [](const bytes& one, int seed, bytes two) {
    return is_pattern(seed, one) ? std::move(two) : bytes{};
  });
  const auto echo = world.function("echo", [](allocated<std::byte> all) { return all; });
  const auto nested = world.function("nested", [](std::vector<bytes> all) { return all; });

  const std::vector<std::size_t> sizes{
      0, 1, 247, 249, 12287, 12288, 16384, 70'000, scaled(1'000'000, 100'000)};
  for (const std::size_t size : sizes) {
    CAPTURE(size);
    const bytes data = pattern(size, size);
    note.post(next, data, size);
    const auto seed = static_cast<int>(size);
    auto moved = second.call(next, bytes(data), seed, bytes(data));
    auto borrowed = second.call(next, std::span(data), seed, std::span(data));
    REQUIRE(moved.get() == data);
    REQUIRE(borrowed.get() == data);
    REQUIRE(std::ranges::equal(echo.call(next, data).get(), data));
    REQUIRE(nested.call(next, {data, {}}).get().front() == data);
  }
  world.quiesce().get();
  REQUIRE(posted == sizes);
}

TEST_CASE("a large argument is moved, and a dropped call waits only for its view", "[tasks]") {
  const auto [world, next, previous] = circle();
  int whole = 0;
  const auto check = world.function("check", [&](std::span<const std::byte> data) {
    whole += is_pattern(1, data) ? 1 : 0;
    return pattern(2, 100'000);
  });
  world.barrier().get();
  auto data = pattern(1, 100'000);
  static_cast<void>(check.call(next, std::span<const std::byte>(data)));
  auto taken = data;
  check.post(next, std::move(taken));
  REQUIRE(taken.empty());  // NOLINT(bugprone-use-after-move): that is the test
  data.assign(data.size(), std::byte{0});
  world.quiesce().get();
  REQUIRE(whole == 2);
}

TEST_CASE("posts and calls to several functions start in order, also before they are registered",
          "[tasks]") {
  const auto [world, next, previous] = circle();
  const int count = static_cast<int>(scaled(100'000, 3000));
  int expected = 0;
  int misplaced = 0;
  const auto take = [&](int number) { misplaced += number != expected++ ? 1 : 0; };
  if (world.rank() == 0) after(5ms).get();
  const auto plain = world.function("plain", take);
  const auto text =
      world.function("text", [&](const std::string& number) { take(std::stoi(number)); });
  std::vector<future<void>> calls;
  for (int number = 0; number < count; ++number) {
    if (number % 1000 < 5) {
      calls.push_back(plain.call(next, number));
    } else if (number % 101 == 0) {
      text.post(next, std::to_string(number));
    } else {
      plain.post(next, number);
    }
  }
  world.quiesce().get();
  when_all(std::move(calls)).get();
  REQUIRE(expected == count);
  REQUIRE(misplaced == 0);
}

TEST_CASE("a lone post leaves while its sender computes", "[tasks][background]") {
  const auto [world, next, previous] = circle();
  std::atomic<bool> has_come{false};
  const auto knock = world.function(
      "knock", [&] { has_come = true; }, on(background));
  world.barrier().get();
  knock.post(next);
  while (!has_come) std::this_thread::sleep_for(1ms);
  REQUIRE(failure_of(world.quiesce()) == errc{});
}

TEST_CASE("a function may call, post and await, and its arguments live meanwhile", "[tasks]") {
  const circle ranks;
  const function<std::string(std::string_view)> reverse =
      ranks.world.function("reverse", [&](std::string_view text) -> task<std::string> {
        if (text.empty()) co_return "";
        const std::string rest = co_await reverse.call(ranks.next, text.substr(1));
        co_return rest + text.front();
      });
  const auto relay = ranks.world.function(
      "relay", [&](const std::string& text) { return reverse.call(ranks.previous, text); });
  REQUIRE(relay.call(ranks.next, "more than a short string").get() == "gnirts trohs a naht erom");
  ranks.world.quiesce().get();
}

TEST_CASE("ranks that flood each other from inside functions do not deadlock", "[tasks]") {
  const circle ranks;
  const std::size_t count = scaled(200'000, 80'000);
  std::size_t got = 0;
  const auto drop = ranks.world.function("drop", [&](word /*unused*/) { ++got; });
  const auto flood = ranks.world.function("flood", [&] {
    for (word each = 0; each < count; ++each) drop.post(ranks.next, each);
  });
  flood.post(ranks.next);
  ranks.world.quiesce().get();
  REQUIRE(got == count);
}

TEST_CASE("threads post and call at once", "[tasks]") {
  const circle ranks;
  const int count = static_cast<int>(scaled(5000, 300));
  std::array<int, 3> expected{};
  int misplaced = 0;
  const auto take = ranks.world.function("take", [&](int thread, int number) {
    misplaced += expected.at(thread)++ != number ? 1 : 0;
  });
  {
    std::vector<std::jthread> threads;
    std::vector<future<void>> ends;
    for (int thread = 0; thread < 3; ++thread) {
      promise<void> end;
      ends.push_back(end.get_future());
      threads.emplace_back([&, thread, end = std::move(end)]() mutable {
        for (int number = 0; number < count; ++number) {
          number % 1000 == 7 ? take.call(ranks.next, thread, number).get()
                             : take.post(ranks.next, thread, number);
        }
        end.set_value();
      });
    }
    when_all(std::move(ends)).get();
  }
  ranks.world.quiesce().get();
  REQUIRE(expected == std::array{count, count, count});
  REQUIRE(misplaced == 0);
}

TEST_CASE("a failed call names the function, the rank and the cause, and the job goes on",
          "[tasks]") {
  const circle ranks;
  const auto& [world, next, previous] = ranks;
  const auto throwing =
      world.function("throwing", [](int) -> int { throw std::range_error("mine"); });
  const auto late = world.function("late", []() -> task<> {
    co_await after(1ms);
    throw std::range_error("later");
  });
  const auto blocking = world.function("blocking", [] { after(1h).get(); });
  const auto reading =
      world.function("reading", [](const lopsided& given) { return lopsided{{given.numbers[0]}}; });
  const auto settling = world.function("settling", [&] { return ranks.world.quiesce(); });

  const remote_error thrown = remote_failure_of(throwing.call(next, 1));
  REQUIRE(thrown.code() == errc::function_threw);
  REQUIRE(thrown.rank() == next);
  REQUIRE_THAT(thrown.what(),
               mentions("'throwing' on rank " + std::to_string(next) + " threw: mine"));
  REQUIRE_THROWS_WITH(late.call(next).get(), mentions("'late'") && mentions("later"));
  REQUIRE_THROWS_WITH(blocking.call(next).get(), mentions("'blocking' tried to wait"));
  REQUIRE_THROWS_WITH(reading.call(next, {{1}}).get(),
                      mentions("'reading'") && mentions("truncated"));
  REQUIRE_THROWS_WITH(reading.call(next, {{1, 2, 3}}).get(),
                      mentions("'reading'") && mentions("oversized"));
  REQUIRE_THROWS_WITH(reading.call(next, {{1, 2}}).get(),
                      mentions("result of function 'reading' is truncated"));
  REQUIRE_THROWS_WITH(settling.call(next).get(), mentions("would wait for itself"));

  REQUIRE(failure_of(throwing.call(world.size(), 1)) == errc::invalid_rank);
  REQUIRE_THROWS_AS(throwing.post(any_rank, 1), error);
  REQUIRE(failure_of(function<int()>{}.call(0)) == errc::no_state);
  REQUIRE_THROWS_AS(function<int()>{}.post(0), error);
  REQUIRE_THROWS_WITH(world.function("late", [] {}), mentions("'late' is registered twice"));
  world.quiesce().get();
}

TEST_CASE("a call fails if the target has other types, or reaches quiesce without the name",
          "[tasks][two-ranks]") {
  const auto [world, next, previous] = circle();
  if (world.size() == 1) skip("it needs two ranks");
  if (world.rank() == 0) {
    const auto differs = world.function("differs", [](const std::string& /*unused*/) {});
    const auto missing = world.function("missing", [](const std::string& /*unused*/) {});
    const auto length =
        world.function("length", [](const std::string& text) { return text.size(); });
    const remote_error mismatch = remote_failure_of(differs.call(1, std::string(50'000, 'a')));
    REQUIRE(mismatch.code() == errc::signature_mismatch);
    REQUIRE_THAT(mismatch.what(),
                 mentions("'differs'") && mentions("void (double)") && mentions("string"));
    const remote_error unknown = remote_failure_of(missing.call(1, std::string(50'000, 'b')));
    REQUIRE(unknown.code() == errc::no_such_function);
    REQUIRE_THAT(unknown.what(), mentions("'missing'") && mentions("before quiesce"));
    REQUIRE(length.call(1, std::string(60'000, 'c')).get() == 60'000);
    world.quiesce().get();
  } else {
    const auto differs = world.function("differs", [](double /*unused*/) {});
    const auto length = world.function("length", [](std::string_view text) { return text.size(); });
    world.quiesce().get();
  }
}

TEST_CASE("a name is free again once its function is destroyed, even by itself", "[tasks]") {
  const auto [world, next, previous] = circle();
  function<int()> once;
  once = world.function("reused", [&, kept = std::make_unique<int>(3)] {
    once = {};
    return *kept;
  });
  auto three = once.call(next);
  REQUIRE(three.get() == 3);
  world.quiesce().get();
  const auto again = world.function("reused", [](double x) { return x / 2; });
  REQUIRE(again.call(next, 1).get() == 0.5);
  world.quiesce().get();
}

TEST_CASE("each group has its own functions, and a rank that has left one refuses its calls",
          "[tasks]") {
  const auto [world, next, previous] = circle();
  const auto outer = world.function("which", [](caller from) { return from.rank; });
  for (int round = 0; round < 5; ++round) {
    const group reversed = world.split(0, -world.rank()).get();
    const auto inner = reversed.function("which", [](caller from) { return 100 + from.rank; });
    REQUIRE(inner.call(0).get() == 100 + reversed.rank());
    REQUIRE(outer.call(0).get() == world.rank());
    when_all(reversed.quiesce(), world.quiesce()).get();
  }
  std::optional<group> left = world.duplicate().get();
  if (world.rank() == 0 && world.size() > 1) {
    const auto gone = left->function("gone", [] {});
    REQUIRE(failure_of(gone.call(1)) == errc::no_such_function);
  }
  left.reset();
  world.barrier().get();
}

}  // namespace
}  // namespace parley::test
