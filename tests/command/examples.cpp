#include <filesystem>
#include <fstream>
#include <sstream>

#include "support/catch.hpp"
#include "support/process.hpp"

namespace parley::test {
namespace {

std::string text_of_all(const std::string& folder) {
  std::ostringstream text;
  for (const auto& file : std::filesystem::directory_iterator(source(folder))) {
    if (file.is_regular_file()) text << std::ifstream(file.path()).rdbuf();
  }
  return text.str();
}

}  // namespace

TEST_CASE("the ring example runs on any number of ranks, and standard error stays empty") {
  const int ranks = GENERATE(1, 2, 4, 33);
  const outcome result = run(parley_run(ranks, {example("ring")}));
  CAPTURE(result);
  REQUIRE(result.status == 0);
  REQUIRE(result.err.empty());
  REQUIRE(occurrences(result.out, "received 8000 bytes") == static_cast<std::size_t>(ranks));
}

TEST_CASE("the workers example counts its words") {
  const outcome result = run(parley_run(3, {example("workers")}));
  CAPTURE(result);
  REQUIRE(result.status == 0);
  REQUIRE(result.out == "6 words\n");
}

TEST_CASE("the tutorial's code is quoted from the examples") {
  const std::string examples = text_of_all("examples");
  std::ifstream page(source("docs/tutorial.md"));
  int quotes = 0;
  for (std::string line; std::getline(page, line);) {
    if (line != "```cpp") continue;
    std::string quote;
    while (std::getline(page, line) && line != "```") quote += line + '\n';
    CAPTURE(quote);
    REQUIRE(contains(examples, quote));
    ++quotes;
  }
  REQUIRE(quotes > 0);
}

}  // namespace parley::test
