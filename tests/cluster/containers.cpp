// Containers and tight limits: each works, or fails at once with the remedy.
#include "cluster/jobs.hpp"

namespace parley::test::container_tests {
namespace {

const command everything{program("survivor"), "works", "5"};

void check_done(const outcome& result, int ranks) {
  CAPTURE(result);
  CHECK(result.status == 0);
  CHECK(occurrences(result.out, fmt::format("done by {}\n", ranks)) ==
        static_cast<std::size_t>(ranks));
  CHECK(result.err.empty());
}

TEST_CASE("a job needs neither /dev/shm nor a /tmp to write to") {
  const hosts cluster(1);
  const std::string change = GENERATE(
      "mount -t tmpfs -o size=64k tmpfs /dev/shm", "mount -t tmpfs -o ro,mode=0 tmpfs /dev/shm",
      "mkdir /dev/shm/bare; touch /dev/shm/bare/null; mount --bind /dev/null /dev/shm/bare/null;"
      "mount --rbind /dev/shm/bare /dev; ! test -e /dev/shm",
      "mount --rbind /tmp /tmp; mount -o remount,bind,ro /tmp; ! test -w /tmp");
  CAPTURE(change);
  cluster.shell(0, change);
  check_done(run(cluster.on(0, parley_run(4, everything))), 4);
}

TEST_CASE("ranks that each have a user and a PID namespace of their own share memory") {
  const hosts cluster(1);
  const command container{"unshare", "--map-root-user", "--pid", "--fork", "--mount-proc"};
  check_done(run(cluster.on(0, parley_run(3, container + everything))), 3);
  const outcome explained =
      run(cluster.on(0, parley_run(2, container + parley_command({"explain"}))));
  CAPTURE(explained);
  CHECK(contains(explained.out, "2 ranks on 1 host"));
}

TEST_CASE("a user with no privileges runs a job within a host and across hosts") {
  const hosts cluster(2);
  const command nobody{"unshare", "--map-user=65534", "--map-group=65534"};
  check_done(run(parley_run(4, cluster.place({0, 0, 1, 1}, nobody + everything))), 4);
}

TEST_CASE("with few descriptors a job works, or fails with the remedy") {
  const hosts cluster(2);
  const std::vector<int> host_of = GENERATE(std::vector{0, 0, 0}, std::vector{0, 1, 1});
  int status = 1;
  for (int limit = 5; status != 0; ++limit) {
    REQUIRE(limit <= 40);
    // The launcher's descriptor may have a higher number, which only new ones cannot.
    const command limited{"prlimit", fmt::format("--nofile={}", limit)};
    const outcome result = run(parley_run(3, cluster.place(host_of, limited + transfer("all", 8))));
    CAPTURE(limit, result);
    status = result.status;
    REQUIRE(contains(status == 0 ? result.out : result.err, status == 0 ? "ok" : "ulimit -n"));
  }
}

TEST_CASE("a rank may fork and call system while its transfers are under way") {
  const hosts cluster(2);
  const std::string messaging = GENERATE("native", "ucx");
  check_transferred(
      run(parley_run(4, command{"--set=messaging=" + messaging} +
                            cluster.place({0, 0, 1, 1}, {program("survivor"), "forks"})),
          {.environment = {{"UCX_TLS", "tcp,self"}}}));
}

}  // namespace
}  // namespace parley::test::container_tests
