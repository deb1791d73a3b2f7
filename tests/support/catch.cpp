// Catch2 2 is a header; this makes it compile its implementation here, once for all tests.
#define CATCH_CONFIG_RUNNER
#include "support/catch.hpp"

#include <cstdlib>
#include <string_view>

namespace parley::test {
namespace {

constexpr int skipped_status = 77;
bool any_skipped = false;

}  // namespace

int run_tests(int count, char** arguments) {
  // The ranks of a job must take the tests in one order, and Catch2 3 would shuffle them.
  std::vector<const char*> words(arguments, arguments + count);
  words.insert(words.end(), {"--order", "decl"});
  if (Catch::Session().run(static_cast<int>(words.size()), words.data()) != 0) return 1;
  return any_skipped ? skipped_status : 0;
}

void skip(const std::string& reason) {
  const char* const ci = std::getenv("CI");
  if (ci != nullptr && std::string_view(ci) == "true") FAIL("CI may skip nothing: " << reason);
  WARN("skipped: " << reason);
  any_skipped = true;
  throw Catch::TestFailureException{};  // Leaves the test; by itself it records no failure.
}

}  // namespace parley::test
