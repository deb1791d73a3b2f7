#include <sys/socket.h>

#include <array>
#include <barrier>
#include <map>
#include <random>
#include <thread>

#include "bootstrap/pmi/client.hpp"
#include "support/catch.hpp"

namespace parley::detail::pmi {
namespace {

using namespace std::chrono_literals;

/// A launcher that has said all that it will say.
struct scripted_launcher {
  explicit scripted_launcher(const std::string& replies) {
    std::array<int, 2> ends{};
    checked(::socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()), "socketpair");
    own_end = descriptor(ends[0]);
    ranks_end = descriptor(ends[1]);
    send_line(own_end.get(), replies);
  }

  /// The code of the failure with which a rank's first exchange ends.
  std::string failure_of_rank(const std::string& value = "") {
    const auto deadline = std::chrono::steady_clock::now() + 50ms;
    try {
      client(std::move(ranks_end), {.rank = 0, .size = 2}, deadline).gather({value}, deadline);
    } catch (const failure& error) {
      return error.cause.code;
    }
    return "none";
  }

  descriptor own_end;
  descriptor ranks_end;
};

const std::string greeting =
    "cmd=response_to_init rc=0\ncmd=my_kvsname kvsname=" + std::string(255, 'k') +
    "\ncmd=maxes rc=0 vallen_max=1024";

TEST_CASE("the fields of a PMI line are found by their whole name, in any order") {
  const message line("keylen=3  value=a=b key=k cmd=put rc=-1 empty=");
  CHECK(line["cmd"] == "put");
  CHECK(line["key"] == "k");
  CHECK(line["value"] == "a=b");
  CHECK(line["empty"].empty());
  CHECK(line["val"].empty());
  CHECK(line.number("rc") == -1);
  CHECK(!line.number("key"));
}

TEST_CASE("any bytes survive being spelt as a PMI value") {
  std::minstd_rand random(1);
  for (std::string bytes; bytes.size() < 600; bytes += static_cast<char>(random())) {
    const std::string text = to_text(bytes);
    REQUIRE(text.find_first_of(" =\n;") == std::string::npos);
    REQUIRE(from_text(text) == bytes);
  }
  CHECK(!from_text("no spaces"));
}

TEST_CASE("a rank sends no line that Slurm would cut, even with the longest store name") {
  scripted_launcher launcher(greeting + "\ncmd=put_result rc=0");
  launcher.failure_of_rank(std::string(5000, 'v'));
  inbox requests;
  while (requests.receive(launcher.own_end.get()) == inbox::arrival::bytes) continue;
  int puts = 0;
  while (const auto request = requests.next()) {
    CHECK(request->line().size() + 1 < portable_line_length);
    if ((*request)["cmd"] == "put") ++puts;
  }
  CHECK(puts == 2);
}

TEST_CASE("a launcher that refuses, falls silent or goes away is a failure with its own code") {
  CHECK(scripted_launcher("cmd=response_to_init rc=-1").failure_of_rank() == "pmi.bad_reply");
  CHECK(scripted_launcher(greeting).failure_of_rank() == "pmi.timeout");
  scripted_launcher gone(greeting);
  gone.own_end.close();
  CHECK(gone.failure_of_rank() == "pmi.launcher_gone");
}

rank_table census_by(int ranks, const std::function<int(int rank)>& value_of) {
  rank_table all;
  for (int rank = 0; rank < ranks; ++rank) append(all, table_of({std::to_string(value_of(rank))}));
  return all;
}

TEST_CASE("a table comes through packing whole, and refuses another number of ranks") {
  std::minstd_rand random(GENERATE(range(1U, 20U)));
  const int ranks = static_cast<int>(random() % 200) + 1;
  const auto spread = random() % 20 + 1;
  const rank_table all = census_by(ranks, [&](int) { return static_cast<int>(random() % spread); });
  const rank_table copy = unpack_table(pack_table(all), ranks);
  for (int rank = 0; rank < ranks; ++rank) REQUIRE(copy.at(0)[rank] == all[0][rank]);
  CHECK_THROWS_AS(unpack_table(pack_table(all), ranks + 1), failure);
  CHECK_THROWS_AS(unpack_table(pack_table(all), ranks - 1), failure);
}

TEST_CASE("the size of a table follows the hosts, and not the ranks") {
  constexpr int ranks = 12'800;
  CHECK(pack_table(census_by(ranks, [](int) { return 7; })).size() < 40);
  CHECK(pack_table(census_by(ranks, [](int rank) { return rank / 128; })).size() < 2000);
  CHECK(pack_table(census_by(ranks, [](int rank) { return rank % 128; })).size() < 2000);
}

/// Ranks that are threads, with a store in memory.
struct threaded_rank final : stored_bootstrap {
  struct shared_store {
    std::barrier<> all;
    std::mutex mutex = {};
    std::map<std::pair<int, std::string>, std::string> values = {};
    int gets = 0;
  };

  threaded_rank(shared_store& given, int own, int all) : shared(given), number(own), count(all) {}

  [[nodiscard]] int rank() const override { return number; }
  [[nodiscard]] int size() const override { return count; }
  void leave() override {}
  void abort(int /*status*/) noexcept override {}
  void barrier(time_point /*deadline*/) override { shared.all.arrive_and_wait(); }

  void put(const std::string& key, std::string_view value, time_point /*deadline*/) override {
    const std::scoped_lock lock(shared.mutex);
    if (!shared.values.emplace(std::pair{number, key}, value).second) std::abort();
  }

  std::string get(int owner, const std::string& key, time_point /*deadline*/) override {
    const std::scoped_lock lock(shared.mutex);
    ++shared.gets;
    return shared.values.at({owner, key});
  }

  shared_store& shared;
  int number;
  int count;
};

TEST_CASE("a gather through a store takes two requests a rank, at any size of its tree") {
  const int ranks = GENERATE(9, 64, 65, 130);
  threaded_rank::shared_store store{std::barrier<>(ranks)};
  std::vector<rank_table> results(static_cast<std::size_t>(ranks));
  std::vector<std::jthread> threads;
  threads.reserve(results.size());
  for (int rank = 0; rank < ranks; ++rank) {
    threads.emplace_back([&, rank] {
      results[static_cast<std::size_t>(rank)] =
          threaded_rank(store, rank, ranks).gather({std::to_string(rank)}, {});
    });
  }
  threads.clear();
  const std::string expected = pack_table(census_by(ranks, std::identity{}));
  for (const rank_table& each : results) REQUIRE(pack_table(each) == expected);
  CHECK(store.gets == 2 * (ranks - 1));
}

}  // namespace
}  // namespace parley::detail::pmi
