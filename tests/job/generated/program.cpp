// PARLEY_TEST_SEEDS=FIRST:COUNT chooses the programs.
#include "job/generated/program.hpp"

#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <numeric>

namespace parley::test::generated {

void episode::dawdle() {
  if (own.one_in(2)) return;
  own.one_in(2) ? std::this_thread::sleep_for(own.time()) : after(own.time()).get();
}

placement episode::any_placement(std::optional<task_pool>& pool) {
  switch (common.below(3)) {
    case 0: return on(application);
    case 1: return on(background);
    default: return on(pool.emplace(ranks, pool_options{.threads = 1 + common.below(2)}));
  }
}

namespace {

future<int> add_in_a_loop(const group& ranks, placement where, int steps, int sum) {
  return ranks.allreduce(1, op::sum).then(where, [=](int count) {
    return steps > 1 ? add_in_a_loop(ranks, where, steps - 1, sum + count)
                     : ranks.allreduce(sum + count, op::max);
  });
}

void run_collectives(episode& here) {
  std::optional<task_pool> pool;
  const placement where = here.any_placement(pool);
  const int steps = 1 + here.common.below(here.common.one_in(8) ? 200 : 4);
  static_cast<void>(here.ranks.barrier());
  here.dawdle();
  // A collective cannot be undone, so the limit must not take its result away.
  const int sum = add_in_a_loop(here.ranks, where, steps, 0).within(here.own.time()).get();
  REQUIRE(sum == steps * here.ranks.size());
}

class program {
 public:
  /// With `keeps_all_ranks`, a loss concerns each of its groups.
  explicit program(bool keeps_all_ranks) : keeps_all_ranks_(keeps_all_ranks) {}

  void run_block(const group& ranks, word seed, int depth, word path) const {
    dice shapes(seed);
    for (int count = 1 + shapes.below(3); count > 0; --count) {
      const word shape = shapes.next();
      for (int rounds = shapes.one_in(2) ? 1 : 2 + shapes.below(3); rounds > 0; --rounds) {
        run_statement(ranks, shape, depth, path * 32 + static_cast<word>(count * 8 + rounds));
      }
    }
  }

 private:
  void run_statement(const group& ranks, word shape, int depth, word path) const {
    episode here(ranks, shape, path);
    const int kind = here.common.below(depth == 0 ? 8 : 10);
    CAPTURE(kind, path);
    switch (kind) {
      case 0:
      case 1: return post_and_call(here);
      case 2: return call_between_barriers(here);
      case 3:
      case 4: return receive_impatiently(here);
      case 5: return lock_impatiently(here);
      case 6: return notify_impatient_ranks(here);
      case 7: return run_collectives(here);
      default:
        const group inner = any_group(here);
        return run_block(inner, here.common.next(), depth - 1, path);
    }
  }

  [[nodiscard]] group any_group(episode& here) const {
    const group& ranks = here.ranks;
    switch (here.common.below(keeps_all_ranks_ ? 3 : 5)) {
      case 0: return ranks.duplicate().get();
      case 1: return ranks.split(0, -ranks.rank()).get();
      case 2: return (here.common.one_in(4) ? ranks.duplicate(own_lane) : ranks.duplicate()).get();
      case 3: return ranks.split(ranks.rank() % 2).get();
      default:
        std::vector<int> all(static_cast<std::size_t>(ranks.size()));
        std::iota(all.begin(), all.end(), 0);
        std::rotate(all.begin(), all.begin() + here.common.below(ranks.size()), all.end());
        return ranks.subgroup(all).get();
    }
  }

  bool keeps_all_ranks_;
};

constexpr int deepest_groups = 2;

struct seeds {
  seeds() {
    const char* const given = std::getenv("PARLEY_TEST_SEEDS");
    if (given == nullptr) return;
    const std::string text = given;
    first = std::stoull(text);
    count = std::stoull(text.substr(text.find(':') + 1));
  }

  word first = 1;
  word count = scaled(40, 12);
};

TEST_CASE("generated programs do what their model says", "[.generated]") {
  const seeds chosen;
  for (word seed = chosen.first; seed < chosen.first + chosen.count; ++seed) {
    CAPTURE(seed);
    program(false).run_block(everyone(), seed, deepest_groups, seed);
  }
}

// The last rank dies at any moment of a program. Two ranks are left in the end.
TEST_CASE("in generated programs a kill gives rank_lost, and the survivors go on", "[.killing]") {
  group ranks = everyone();
  for (word seed = seeds().first; ranks.size() > 2;) {
    try {
      // The last rank may die before a slow one has left this barrier.
      ranks.barrier().get();
      if (ranks.rank() == ranks.size() - 1) {
        std::thread([delay = std::chrono::microseconds(dice(seed).below(100'000))] {
          std::this_thread::sleep_for(std::chrono::milliseconds{50} + delay);
          ::kill(::getpid(), SIGKILL);
        }).detach();
      }
      for (word each = seed;; ++each) {
        CAPTURE(each);
        program(true).run_block(ranks, each, deepest_groups, each);
        ranks.barrier().get();
      }
    } catch (const error& failed) {
      CAPTURE(seed, failed.what());
      REQUIRE(failed.code() == errc::rank_lost);
    }
    const int before = ranks.size();
    ranks = experimental::shrink(ranks).get();
    REQUIRE(ranks.size() == before - 1);
    seed = dice(seed).next() % 1'000'000'000;
    program(false).run_block(ranks, seed, 1, seed);
  }
}

}  // namespace
}  // namespace parley::test::generated
