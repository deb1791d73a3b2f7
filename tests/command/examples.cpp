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

TEST_CASE("the heat and hash table examples find their own answers right") {
  const int ranks = GENERATE(1, 2, 5);
  const std::string transports = GENERATE("--set=transport=shm", "--set=transport=tcp");
  const outcome heat = run(parley_run(ranks, {transports, example("heat"), "7", "20"}));
  const outcome table = run(parley_run(ranks, {transports, example("hash_table")}));
  CAPTURE(ranks, heat, table);
  REQUIRE(heat.out + heat.err == "20 steps agree with one rank's\n");
  REQUIRE(table.out + table.err == "700 keys, 0 wrong counts\n");
}

TEST_CASE("the manual's code is quoted from the examples") {
  const std::string name = GENERATE("tutorial", "collectives", "windows");
  const std::string examples = text_of_all("examples");
  std::ifstream page(source("docs/" + name + ".md"));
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
