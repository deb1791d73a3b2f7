// Jobs that fail because their ranks' collectives differ, or their messages fill the credit's
// limit.
#include <list>

#include "support/catch.hpp"
#include "support/process.hpp"

namespace parley::test::mismatch_tests {
namespace {

TEST_CASE("a job whose ranks disagree fails, at its end at the latest, and names both sides") {
  const std::string roots =
      "rank 0 called broadcast of 4 bytes from root 0, and rank 1 called broadcast of 4 bytes from "
      "root 1";
  const std::vector<std::pair<std::string, std::string>> expected{
      {"operations", "(4-byte elements), and rank 1 called allreduce with logical_or"},
      {"roots", roots + ", at collective number"},
      {"kept-roots", roots + ", at collective number 1 of a group of 2 ranks"},
      {"freed-roots", roots},
      {"skips", "from root 0, and rank 1 ended its runtime without calling it"},
      {"waits", "rank 0 called barrier, and rank 1 has ended its runtime without calling it"},
      {"freed-skips", "from root 0, and rank 1 dropped the group without calling it"},
      {"freed-waits", "rank 0 called barrier, and rank 1 dropped the group without calling it"},
      {"fence", "rank 0 called barrier, and rank 1 called a window's fence"},
      {"flood", "raise messaging.native.credit_limit"}};
  std::list<process> jobs;
  for (const auto& [mode, text] : expected) {
    jobs.emplace_back(
        parley_run(2, {"--set=messaging=native", "--set=messaging.native.credit_limit=4MiB",
                       program("mismatch_job"), mode}));
  }
  for (auto job = jobs.begin(); const auto& [mode, text] : expected) {
    const outcome result = job++->finish();
    CAPTURE(mode, result);
    CHECK(result.status == 1);
    CHECK_THAT(result.err, mentions(text));
  }
}

TEST_CASE("arguments that differ as MPI allows are no mismatch") {
  const outcome result = run(parley_run(2, {program("mismatch_job"), "lawful"}));
  CAPTURE(result);
  CHECK(result.status == 0);
}

}  // namespace
}  // namespace parley::test::mismatch_tests
