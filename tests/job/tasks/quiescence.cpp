// `quiesce`, against work that spreads at random and is delayed at random.
#include <random>
#include <thread>

#include "job/job.hpp"

namespace parley::test {
namespace {

/// A tree of work that follows from its seed, so any rank can count it.
struct ripple {
  [[nodiscard]] std::vector<ripple> children() const {
    std::minstd_rand random(seed);
    std::vector<ripple> all(depth == 0 ? 0 : 1 + random() % 5 / 3);
    for (ripple& each : all) each = {static_cast<std::uint32_t>(random() * 7 + 1), depth - 1};
    return all;
  }

  [[nodiscard]] int size() const {
    int total = 1;
    for (const ripple& each : children()) total += each.size();
    return total;
  }

  [[nodiscard]] std::chrono::microseconds delay() const {
    return std::chrono::microseconds(seed / 64 % 300);
  }

  std::uint32_t seed;
  int depth;
};

/// Passes each ripple on in one of the ways that `quiesce` covers.
class pond {
 public:
  explicit pond(const group& world) : world_(world) {}

  void spread(ripple next) {
    const int rank = static_cast<int>(next.seed / 8 % static_cast<unsigned>(world_.size()));
    switch (next.seed % 8) {
      case 0: return here_.post(rank, next);
      case 1: return static_cast<void>(here_.call(rank, next));
      case 2: return later_.post(rank, next);
      case 3: return detaching_.post(rank, next);
      case 4: return pool_.spawn(rank, pooled_, next);
      case 5: return pool_.spawn(any_rank, pooled_, next);
      case 6: return pool_.spawn([this, next] { run(next); }, after(next.delay()));
      default: return slow_.post(rank, next);
    }
  }

  std::atomic<int> runs{0};

 private:
  void run(ripple now) {
    for (const ripple& each : now.children()) spread(each);
    ++runs;
  }

  task<> run_later(ripple now) {
    co_await after(now.delay());
    run(now);
  }

  using step = function<void(ripple)>;

  group world_;
  task_pool pool_{world_, {.threads = 2}};
  step here_{world_, "here", [this](ripple now) { run(now); }};
  step later_{world_, "later", [this](ripple now) { return run_later(now); }};
  step detaching_{world_, "detaching", [this](ripple now) { static_cast<void>(run_later(now)); }};
  step pooled_{world_, "pooled", [this](ripple now) { run(now); }, on(pool_)};
  step slow_{world_, "slow",
             [this](ripple now) {
               std::this_thread::sleep_for(now.delay());
               run(now);
             },
             on(background)};
};

TEST_CASE("quiesce completes only when all that was caused has run", "[tasks]") {
  const auto [world, next, previous] = circle();
  pond water(world);
  world.barrier().get();
  for (std::uint32_t seed = 1; seed <= scaled(20, 4); ++seed) {
    CAPTURE(seed);
    const ripple first{seed * 2654435761U, 8};
    if (static_cast<int>(seed) % world.size() == world.rank()) water.spread(first);
    std::this_thread::sleep_for(
        ripple{first.seed >> static_cast<unsigned>(world.rank()), 0}.delay());
    world.quiesce().get();
    REQUIRE(world.allreduce(water.runs.exchange(0), op::sum).get() == first.size());
  }
}

TEST_CASE("a post after quiesce runs only once its target has seen that", "[tasks]") {
  const auto [world, next, previous] = circle();
  std::atomic<int> seen{0};
  std::atomic<int> early{0};
  std::atomic<int> runs{0};
  const auto check = world.function(
      "check",
      [&](int round) {
        early += round > seen ? 1 : 0;
        ++runs;
      },
      on(background));
  constexpr int rounds = 12;
  for (int round = 1; round <= rounds; ++round) {
    future<void> quiet = world.quiesce();
    if (round % world.size() == world.rank()) after(std::chrono::milliseconds(2)).get();
    seen = round;
    if (round % 2 == 0) {
      quiet.get();
    } else {
      while (!quiet.wait_for(std::chrono::seconds(1))) {
      }
    }
    // Asking is all that it takes: the future is still there when the post arrives.
    check.call(next, round).get();
  }
  when_all(world.quiesce(), world.quiesce()).get();
  REQUIRE(runs == rounds);
  REQUIRE(early == 0);
}

}  // namespace
}  // namespace parley::test
