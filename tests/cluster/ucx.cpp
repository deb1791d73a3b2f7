// messaging/ucx on hosts that have Ethernet and no RDMA.
#include "support/ucx.hpp"

#include "support/hosts.hpp"
#include "support/rdma.hpp"

namespace parley::test {
namespace {

const command named{"--set=messaging=ucx"};

TEST_CASE("with only TCP between two hosts UCX declines silently, in one line at verbosity 10") {
  const hosts cluster(2);
  const command job = cluster.place({0, 0, 1, 1}, ucx_job("ring"));
  check_silent(run(parley_run(4, job)));

  const outcome result = run(parley_run(4, command{"--set=verbose=10"} + job));
  CAPTURE(result);
  CHECK(occurrences(result.err, "messaging/ucx") == 1);
  CHECK(has_line(result.err, {"messaging/ucx declined", "only TCP", "ucx.no_rdma"}));
}

TEST_CASE("a named UCX takes shared memory within a host and TCP between hosts") {
  const hosts cluster(2);
  const std::string mode = GENERATE("ring", "leftovers");
  check_silent(run(parley_run(4, named + cluster.place({0, 0, 1, 1}, ucx_job(mode)))));

  const outcome result = run(parley_run(4, named + cluster.place({0, 0, 1, 1}, explaining_rank())));
  CAPTURE(result);
  CHECK(has_line(result.out, {"ucx → tcp on eth0, Ethernet"}));
  CHECK((has_line(result.out, {"ucx → sysv"}) || has_line(result.out, {"ucx → posix"})));
}

TEST_CASE("UCX passes the conformance suite within and between hosts at once") {
  need_ucx_module();
  const hosts cluster(2);
  // Namespaces share a kernel, through which cma would take large messages past the network.
  const outcome result =
      run(parley_run(3, named + cluster.place({0, 0, 1}, {built("bin/job_tests")})),
          {.environment = {{"UCX_TLS", "^cma"}}});
  CAPTURE(result);
  CHECK(result.status == 0);
  CHECK(result.err.empty());
}

TEST_CASE("a UCX connection that breaks between hosts ends the job with an error") {
  const hosts cluster(2);
  const outcome result = run(parley_run(
      2, named + command{"--set=partition.watch=false"} + cluster.place({0, 1}, ucx_job("cut"))));
  CAPTURE(result);
  CHECK(result.status != 0);
  CHECK(occurrences(result.err, "error:") == 1);
  CHECK(contains(result.err, "ucx.connection_lost"));
}

TEST_CASE("a sleeper on another host wakes for every message over UCX") {
  const hosts cluster(2);
  check_silent(run(parley_run(2, named + cluster.place({0, 1}, ucx_job("naps")))));
}

TEST_CASE("a named UCX with only TCP does not meet require=rdma") {
  const hosts cluster(2);
  const outcome result = run(parley_run(
      2, named + command{"--set=require=rdma"} + cluster.place({0, 1}, ucx_job("ring"))));
  CAPTURE(result);
  CHECK(result.status != 0);
  CHECK(occurrences(result.err, "error:") == 1);
  CHECK(contains(result.err, "require"));
}

TEST_CASE("on one host UCX opens sockets on loopback alone, unless UCX_NET_DEVICES says more") {
  const hosts cluster(1);
  const auto sockets = [&](const environment& variables) {
    return run(parley_run(2, named + cluster.place({0, 0}, ucx_job("sockets"))),
               {.environment = variables})
        .out;
  };
  // As /proc/net/tcp spells them.
  const std::string loopback = "0100007F:";
  const std::string ethernet = "01004D0A:";
  for (const environment& variables : {environment{}, environment{{"UCX_TLS", "tcp"}}}) {
    const std::string open = sockets(variables);
    CHECK(contains(open, loopback));
    CHECK_FALSE(contains(open, ethernet));
  }
  CHECK(contains(sockets({{"UCX_NET_DEVICES", "eth0"}}), ethernet));
}

}  // namespace
}  // namespace parley::test
