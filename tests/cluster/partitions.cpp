// Networks that lose packets, and hosts that fall silent.
#include <thread>

#include "cluster/jobs.hpp"

namespace parley::test::partition_tests {
namespace {

using namespace std::chrono_literals;

const std::string soon = "--set=partition.timeout=3s";

TEST_CASE("every message arrives once and in order although 1 % of the packets are lost") {
  const hosts cluster(2);
  cluster.drop("ip protocol tcp numgen random mod 100 == 0");
  const std::string messaging = GENERATE("native", "ucx");
  const outcome result =
      run(parley_run(3, command{"--set=messaging=" + messaging} +
                            cluster.place({0, 1, 1}, {program("survivor"), "numbers", "20000"})),
          {.environment = {{"UCX_TLS", "tcp,self"}}, .deadline = 120s});
  check_transferred(result);
  CHECK(cluster.dropped() > 0);
}

TEST_CASE("a partition that heals in time loses nothing, also of a connection that is being made") {
  const hosts cluster(2);
  conversation job(cluster, {0, 1, 1}, {"--set=partition.timeout=6s"});
  job.ask(1);
  cluster.cut_off(1);
  job.begin("both 1 2");
  std::this_thread::sleep_for(2s);
  CHECK(cluster.dropped() > 0);
  cluster.mend();
  job.await();
  job.check_quiet_end();
}

TEST_CASE("a host that is cut off ends the job, though no data has gone there and nobody polls") {
  const hosts cluster(3);
  const std::string setting = GENERATE("progress=manual", "messaging=ucx");
  process job(
      parley_run(6, command{soon, "--set=" + setting} +
                        cluster.place({0, 0, 1, 1, 2, 2}, {program("survivor"), "sleeps"})));
  job.wait_for_output("started", 6);
  cluster.shell(
      2, "until [ $(ss -Htn state established | wc -l) -ge 2 ]; do sleep 0.05; done; sleep 0.2");
  cluster.cut_off(2);
  check_failed_once(job.finish(), {"job.host_lost", "is cut off: no answer within 3s"});
}

TEST_CASE(
    "with --keep-going the hosts that still hear each other go on without the one that is cut "
    "off") {
  const hosts cluster(3);
  process job(
      parley_run(6, command{soon, "--keep-going"} +
                        cluster.place({0, 0, 1, 1, 2, 2}, {program("survivor"), "outlives"})));
  job.wait_for_output("started", 6);
  cluster.shell(0, "sleep 0.3");
  cluster.cut_off(0);
  const outcome result = job.finish();
  CAPTURE(result);
  CHECK(result.status == 0);
  CHECK(occurrences(result.out, "4 are left") == 4);
  CHECK(occurrences(result.err, "parley: ") == 1);
  CHECK(contains(result.err, "host host0 (ranks 0-1) is cut off"));
}

TEST_CASE("a connection that falls silent is lost, though the hosts still hear each other") {
  const hosts cluster(2);
  conversation job(cluster, {0, 1}, {soon, "--set=transport.tcp.first_port=7000"});
  job.ask(1);
  cluster.drop("tcp dport 7001");  // the tethers have taken 7000
  check_failed_once(job.end_with("ask 1"), {"tcp.connection_lost", "ranks 0 and 1"});
}

TEST_CASE("a rank that is stopped or computes is not lost, however much waits for it") {
  const hosts cluster(4);
  const auto start = [&](const command& settings, const char* mode) {
    const command impatient{soon, "--set=transport.tcp.connect_timeout=200ms",
                            "--set=transport.tcp.handshake_timeout=1s",
                            "--set=messaging.ucx.connect_timeout=200ms"};
    return parley_run(
        3, impatient + settings + cluster.place({0, 1, 2}, {program("survivor"), mode, "7"}));
  };
  // They all wait, and so run at once.
  std::deque<process> jobs;
  for (const char* messaging : {"--set=messaging=native", "--set=messaging=ucx"}) {
    const process_options options{.environment = {{"UCX_TLS", "tcp,self"}}};
    jobs.emplace_back(start({messaging}, "stops"), options);
    jobs.emplace_back(start({messaging, "--set=progress=manual"}, "computes"), options);
  }
  for (process& each : jobs) check_transferred(each.finish());
}

TEST_CASE("a UCX connection that never completes to a rank that runs ends in an error") {
  const hosts cluster(1);
  cluster.shell(
      0,
      "nft 'add table inet wall; add chain inet wall in { type filter hook input priority "
      "0; }; add rule inet wall in tcp flags & psh == psh drop'");
  check_failed_once(run(parley_run(2, command{"--set=messaging=ucx",
                                              "--set=messaging.ucx.connect_timeout=200ms"} +
                                          cluster.place({0, 0}, transfer("one", 8))),
                        {.environment = {{"UCX_TLS", "tcp"}, {"UCX_NET_DEVICES", "lo"}}}),
                    {"ucx.connect_timeout", "tcp on lo", "messaging.ucx.connect_timeout"});
}

}  // namespace
}  // namespace parley::test::partition_tests
