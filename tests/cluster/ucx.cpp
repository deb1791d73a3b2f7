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

TEST_CASE("explain and path_to name every link that carried a large message over UCX") {
  const hosts cluster(2);
  cluster.add_link(1);
  cluster.add_link(2);
  environment variables{{"UCX_TLS", "^cma"}};
  const bool is_rerouted = GENERATE(false, true);
  if (is_rerouted) {
    // UCX believes that it uses eth0.
    variables["UCX_NET_DEVICES"] = "eth0";
    for (const int host : {0, 1}) {
      cluster.shell(host,
                    "ip rule add to 10.77.0.0/24 table 7;"
                    "ip route add 10.77.0.0/16 table 7 via 10.77.1." +
                        std::to_string(2 - host));
    }
  }
  const std::string format = GENERATE("text", "json");
  const command explaining{"--set=explain=true", "--set=log.format=" + format};
  const outcome result =
      run(parley_run(2, named + explaining + cluster.place({0, 1}, ucx_job("bulk"))),
          {.environment = variables});
  CAPTURE(is_rerouted, result);
  REQUIRE(result.status == 0);

  const std::string said = result.out + result.err;
  int busy_links = 0;
  for (const std::string link : {"eth0", "eth1", "eth2"}) {
    CAPTURE(link);
    if (std::stol(cluster.shell(0, "cat /sys/class/net/" + link + "/statistics/tx_bytes")) < 1e6) {
      continue;
    }
    ++busy_links;
    CHECK(has_line(said, {"devices: ", link}));
    CHECK((format == "text" ? has_line(said, {"other hosts", "MiB", "tcp on " + link})
                            : contains(said, R"({"transport":"tcp","device":")" + link + '"')));
  }
  CHECK(busy_links > 0);
  if (is_rerouted) CHECK(contains(said, "devices: eth1\n"));
}

TEST_CASE("a list of UCX's devices that matches none is quoted, beside those that exist") {
  const hosts cluster(2);
  const outcome result = run(parley_run(2, named + cluster.place({0, 1}, ucx_job("ring"))),
                             {.environment = {{"UCX_NET_DEVICES", "nosuch0"}}});
  CAPTURE(result);
  CHECK(result.status != 0);
  CHECK(occurrences(result.err, "error:") == 1);
  CHECK(has_line(result.err, {"UCX_NET_DEVICES=nosuch0", "eth0"}));
}

TEST_CASE("a named UCX that leaves an active port idle warns once, unless the user chose that") {
  const hosts cluster(2);
  const made_up_host host;
  host.add({.link_layer = "InfiniBand"});
  const command job = parley_run(4, named + cluster.place({0, 0, 1, 1}, ucx_job("ring")));
  environment variables = host.variables();
  const outcome result = run(job, {.environment = variables});
  CAPTURE(result);
  CHECK(result.status == 0);
  CHECK(occurrences(result.err, "parley:") == 1);
  CHECK(contains(result.err, "mlx5_0:1 (InfiniBand, 200 Gb/s) is idle"));

  variables.insert(GENERATE(environment::value_type{"UCX_TLS", "tcp,self"},
                            environment::value_type{"UCX_NET_DEVICES", "eth0"}));
  check_silent(run(job, {.environment = variables}));
}

TEST_CASE("UCX passes the conformance suite within and between hosts at once") {
  need_ucx_module();
  const hosts cluster(2);
  // Namespaces share a kernel, through which cma would take large messages past the network.
  const outcome result = run(
      parley_run(3, named + cluster.place({0, 0, 1}, {built("bin/job_tests"), "~[one-host]~[.]"})),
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
