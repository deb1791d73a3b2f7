// `--set shuffle=SEED`.
#include <set>

#include "support/catch.hpp"
#include "support/process.hpp"

namespace parley::test::shuffle_tests {
namespace {

outcome run_shuffled(int ranks, const command& settings, const std::string& mode) {
  outcome result = run(parley_run(ranks, settings + command{program("laboratory"), mode}));
  CAPTURE(result);
  REQUIRE(result.status == 0);
  return result;
}

TEST_CASE("shuffling shows a missing flush that shared memory hides") {
  CHECK(run_shuffled(2, {}, "unflushed").out == "0\n");
  CHECK(run_shuffled(2, {"--set=shuffle=0", "--set=shuffle_delay=20ms"}, "unflushed").out != "0\n");
}

TEST_CASE("seeds give different orders of arrival") {
  const std::string fabric = GENERATE("--set=transport=shm", "--set=messaging=ucx");
  std::set<std::string> orders;
  for (int seed = 1; seed <= 8 && orders.size() < 3; ++seed) {
    orders.insert(
        run_shuffled(4,
                     {fabric, "--set=shuffle=" + std::to_string(seed), "--set=shuffle_delay=50ms"},
                     "first")
            .out);
  }
  CHECK(orders.size() == 3);
}

TEST_CASE("a shuffled job says once how to repeat it, and a bad seed is refused") {
  const std::string said = run_shuffled(3, {"--set=shuffle= Random"}, "first").err;
  CHECK(lines(said).size() == 1);
  const std::size_t start = said.find("shuffle=");
  const std::string setting = said.substr(start, said.find(' ', start) - start);
  CHECK(run_shuffled(3, {"--set=" + setting}, "first").err == said);

  const outcome refused = run(parley_run(2, {"--set=shuffle=7x", program("laboratory"), "first"}));
  CHECK(refused.status != 0);
  CHECK(contains(refused.err, "'7x' is no seed"));
}

}  // namespace
}  // namespace parley::test::shuffle_tests
