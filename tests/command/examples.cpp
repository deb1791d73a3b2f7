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

TEST_CASE("the other examples find their own answers right") {
  const auto [ranks, transports] =
      GENERATE(table<int, std::string>({{1, "shm"}, {2, "shm"}, {5, "tcp"}}));
  const auto [words, verdict] = GENERATE_COPY(table<command, std::string>({
      {{example("calls")}, " votes"},
      {{example("columns")}, "a rank, 0 errors"},
      {{example("gups"), "16"}, "262144 updates, 0 errors"},
      {{example("bfs"), "12"}, "levels, 0 errors"},
      {{example("cholesky"), "7", "48"}, "order 336, right"},
      {{example("kmers"), "100", "11"}, " times: right"},
      {{example("supervisor")}, "the sum is 2870, after 3 restarts"},
      {{example("serialize")}, "pressure ends with 6"},
      {{example("promise")}, "the inputs add up to "},
      {{example("actor_shutdown")}, "the square is 49"},
  }));
  const outcome result = run(parley_run(ranks, command{"--set=transport=" + transports} + words));
  CAPTURE(ranks, result);
  CHECK(result.status == 0);
  CHECK(result.err.empty());
  CHECK(contains(result.out, verdict));
}

TEST_CASE("uts counts the published trees, and any other as its serial search does") {
  const auto uts = [](int ranks, const std::string& flags) {
    const outcome result =
        run(parley_run(ranks, {"sh", "-c", "exec \"$0\" " + flags, example("uts")}));
    return result.status == 0 ? lines(result.out).at(0) : result.err;
  };
  CHECK(uts(2, "-t 1 -a 3 -d 10 -b 4 -r 19") ==
        "4130071 nodes, depth 10, 3305118 leaves, as published");
  CHECK(uts(3, "-t 0 -b 2000 -q 0.124875 -m 8 -r 42") ==
        "4112897 nodes, depth 1572, 3599034 leaves, as published");
  for (const char* flags :
       {"-t 1 -a 2 -d 16 -b 6 -r 502", "-t 2 -a 0 -d 16 -b 6 -r 1 -q 0.234375 -m 4",
        "-t 1 -a 0 -d 20 -b 4 -r 34"}) {
    CHECK(uts(2, flags).ends_with(", as published"));
  }
  CHECK(uts(2, "-t 3 -b 3 -d 4") == "121 nodes, depth 4, 81 leaves");
  CHECK(uts(2, "-t 3 -d 0") == "1 nodes, depth 0, 1 leaves");
  CHECK(uts(3, "-a 1 -d 8 -b 5 -r 7") == uts(1, "--serial -a 1 -d 8 -b 5 -r 7"));
  CHECK(contains(uts(2, "-t 7"), "-t needs a number from 0 to 3"));
}

TEST_CASE("the manual's code is quoted from the examples") {
  const std::string examples = text_of_all("examples") + text_of_all("examples/mpi") +
                               text_of_all("examples/cuda") + text_of_all("examples/components");
  int quotes = 0;
  for (const auto& file : std::filesystem::directory_iterator(source("docs"))) {
    std::ifstream page(file.path());
    for (std::string line; std::getline(page, line);) {
      if (line != "```cpp") continue;
      std::string quote;
      while (std::getline(page, line) && line != "```") quote += line + '\n';
      CAPTURE(file.path(), quote);
      CHECK(contains(examples, quote));
      ++quotes;
    }
  }
  REQUIRE(quotes > 10);
}

}  // namespace parley::test
