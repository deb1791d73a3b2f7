#include <sys/socket.h>

#include <array>
#include <random>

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
      client(std::move(ranks_end), {.rank = 0, .size = 2}, deadline).allgather(value, deadline);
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

}  // namespace
}  // namespace parley::detail::pmi
