// `parley check` on three hosts, of which one may have a fault.
#include "cluster/jobs.hpp"
#include "support/ucx.hpp"

namespace parley::test {
namespace {

outcome check_links(const hosts& cluster, const std::vector<int>& host_of = {0, 0, 1, 2}) {
  return run(parley_run(static_cast<int>(host_of.size()),
                        cluster.place(host_of, parley_command({"check", "--timeout=2"}))));
}

}  // namespace

TEST_CASE("a check times every pair of hosts, and explains the job") {
  const outcome result = check_links(hosts(3));
  CAPTURE(result);
  CHECK(has_line(result.out, {"host0", "host1", " us", " Gb/s", "tcp on eth0"}));
  CHECK(has_line(result.out, {"host0", "host2", " us"}));
  CHECK(has_line(result.out, {"host1", "host2", " us"}));
  CHECK(contains(result.out, "Messages go through messaging/native"));
  CHECK_FALSE(contains(result.out, "broken"));
  // A machine that is busy may well make a link slow.
  CHECK((result.status == 0) ==
        contains(result.out, "Every link works, and none is slow (3 tested)"));
}

TEST_CASE("a check names the host whose links are slow") {
  const hosts cluster(3);
  cluster.shell(2, "tc qdisc add dev eth0 root tbf rate 20mbit burst 16k latency 50ms");
  const outcome result = check_links(cluster);
  CAPTURE(result);
  CHECK(result.status == 1);
  CHECK(has_line(result.out, {"host0 to host2 is slow", "rate limit"}));
  CHECK(has_line(result.out, {"host1 to host2 is slow"}));
}

TEST_CASE("a check names a broken link and its likely cause, and tests the others") {
  const auto [rule, pair, cause] = GENERATE(table<std::string, std::string, std::string>(
      {{"ip saddr 10.77.0.1 ip daddr 10.77.0.3", "host0 to host2", "nothing gets through"},
       {"ip saddr 10.77.0.2 ip daddr 10.77.0.3 meta length gt 1000", "host1 to host2", "MTU"}}));
  const hosts cluster(3);
  cluster.drop(rule);
  const outcome result = check_links(cluster);
  CAPTURE(result);
  CHECK(result.status == 1);
  CHECK(has_line(result.out, {pair + " is broken", cause}));
  CHECK(occurrences(result.out, "is broken") == 1);
  CHECK(occurrences(result.out, " us ") >= 2);
}

TEST_CASE("a check of many hosts takes a sample") {
  const outcome result = check_links(hosts(10), {0, 1, 2, 3, 4, 5, 6, 7, 8, 9});
  CAPTURE(result);
  CHECK(contains(result.out, "a sample of the links between 10 hosts"));
  CHECK(contains(result.out, "The median link has"));
  CHECK_FALSE(contains(result.out, "broken"));
}

TEST_CASE("a check on one host says that it tests no network") {
  const outcome result = run(parley_command({"check", "--timeout=1"}));
  CAPTURE(result);
  CHECK(result.status == 0);
  CHECK(contains(result.out, "no network is tested"));
  CHECK(has_line(result.out, {"(rank 0)", "(rank 1)", "shm"}));
}

}  // namespace parley::test
