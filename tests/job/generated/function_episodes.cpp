// The model: every post, call and task runs once, in the function of its own episode.
#include "job/generated/program.hpp"

namespace parley::test::generated {
namespace {

/// A tree of work that follows from its seed.
struct work {
  [[nodiscard]] std::vector<work> children() const {
    dice shapes(seed);
    std::vector<work> all(depth == 0 ? 0 : static_cast<std::size_t>(shapes.below(4)));
    for (work& each : all) each = {shapes.next(), episode_number, depth - 1};
    return all;
  }

  [[nodiscard]] word checksum() const {
    word sum = seed;
    for (const work& each : children()) sum += each.checksum();
    return sum;
  }

  /// Some are large enough to travel by themselves.
  [[nodiscard]] std::vector<std::byte> load() const {
    return pattern(seed, seed / 64 % 16 == 0 ? 20'000 : seed % 40);
  }

  word seed;
  word episode_number;
  int depth;
};

/// What a program does between `quiesce` and the end of its function.
void linger(episode& here) {
  here.dawdle();
  switch (here.common.below(4)) {
    case 0: return here.ranks.barrier().get();
    case 1: {
      int sum = 0;
      return here.ranks.reduce(here.common.below(here.ranks.size()), 1, sum, op::sum).get();
    }
    case 2:
      static_cast<void>(here.ranks.send(here.next(), 0, tag{3}));
      return static_cast<void>(here.ranks.receive<int>(here.previous(), tag{3}).get());
    default: return;
  }
}

/// `Load` is nothing, or a vector, so that one name has different types in turn.
template <class... Load>
word run_tree(episode& here, const std::string& name, const std::vector<work>& roots) {
  std::atomic<word> sum{0};
  std::optional<task_pool> pool;
  const placement where = here.any_placement(pool);
  function<void(work, Load...)> visit;
  const auto spread = [&, size = static_cast<word>(here.ranks.size())](const work& next) {
    const auto rank = static_cast<int>(next.seed / 8 % size);
    if (pool && next.seed % 8 < 4) {
      pool->spawn(next.seed % 8 == 0 ? rank : any_rank, visit, next, Load(next.load())...);
    } else if (next.seed % 4 == 0) {
      static_cast<void>(visit.call(rank, next, Load(next.load())...));
    } else {
      visit.post(rank, next, Load(next.load())...);
    }
  };
  visit = here.ranks.function(
      name,
      [&, number = here.number](work now, Load... load) {
        if (now.episode_number == number && ((load == now.load()) && ...)) sum += now.seed;
        for (const work& each : now.children()) spread(each);
      },
      where);
  // `spread` must outlive the function that uses it.
  const std::unique_ptr<decltype(visit), void (*)(decltype(visit)*)> first_to_go(
      &visit, [](auto* ended) { *ended = {}; });

  here.dawdle();
  {
    std::optional<hold_functions> held;
    if (here.own.one_in(4)) held.emplace();
    spread(roots[static_cast<std::size_t>(here.ranks.rank())]);
  }
  future<void> quiet = here.ranks.quiesce();
  if (here.own.one_in(4)) {
    while (!quiet.ready()) std::this_thread::yield();
  }
  quiet.get();
  const word whole = sum;
  linger(here);
  return sum == whole ? whole : 0;
}

}  // namespace

void post_and_call(episode& here) {
  // In a loop, nothing but the program's own delays lies between one function and the next.
  dice trees(here.common.next() + here.number);
  std::vector<work> roots;
  word expected = 0;
  for (int rank = 0; rank < here.ranks.size(); ++rank) {
    expected += roots.emplace_back(work{trees.next(), here.number, trees.below(7)}).checksum();
  }
  const std::string name = here.common.one_in(4) ? "other" : "visit";
  const word mine = here.common.one_in(2) ? run_tree<>(here, name, roots)
                                          : run_tree<std::vector<std::byte>>(here, name, roots);
  // Only the root waits, so the others run ahead into the next episode.
  word sum = 0;
  const int root = here.common.below(here.ranks.size());
  here.ranks.reduce(root, mine, sum, op::sum).get();
  if (here.ranks.rank() == root) REQUIRE(sum == expected);
}

void call_between_barriers(episode& here) {
  std::atomic<int> runs{0};
  std::optional<task_pool> pool;
  const placement where = here.any_placement(pool);
  const auto ask = here.ranks.function(
      "visit",
      [&runs, number = here.number](std::span<const std::byte> /*load*/) {
        ++runs;
        return number;
      },
      where);
  const std::vector<std::byte> large(20'000);
  int answers = 0;
  for (int count = here.own.below(6); count > 0; --count) {
    here.dawdle();
    const auto load = std::span(large).first(here.own.one_in(4) ? large.size() : 1);
    auto got = get_or_give_up(ask.call(here.own.below(here.ranks.size()), load), here.own, true);
    if (!got) continue;
    REQUIRE(got->get() == here.number);
    ++answers;
  }
  // A call that has timed out never runs.
  const int answered = here.ranks.allreduce(answers, op::sum).get();
  const int have_run = here.ranks.allreduce(runs.load(), op::sum).get();
  REQUIRE(have_run == answered);
  here.dawdle();
}

}  // namespace parley::test::generated
