// transport/tcp between real ranks.
#include <fmt/format.h>

#include <thread>

#include "cluster/jobs.hpp"

namespace parley::test::tcp_tests {
namespace {

/// The one address of a host that has connections.
std::string address_in_use(const hosts& cluster, int host) {
  const auto open = sockets(cluster, host, "established");
  REQUIRE(open.size() == 1);
  return open[0].substr(0, open[0].rfind(':'));
}

std::string until_up(const std::string& interface) {
  return fmt::format(
      "ip link set {0} up; until ip link show {0} | grep -q 'state UP'; "
      "do sleep 0.01; done",
      interface);
}

/// Joins hosts 0 and 1 by a second interface, `eth1`, at 10.88.0.1 and 10.88.0.2.
void add_direct_cable(const hosts& cluster) {
  process far_end(cluster.on(1, {"sh", "-c", "echo here; exec cat"}), {.keep_input_open = true});
  far_end.wait_for_output("here");
  cluster.shell(
      0, fmt::format("ip link add eth1 type veth peer name eth1 netns {}; ip link set eth1 up",
                     far_end.id()));
  cluster.shell(1, "ip address add 10.88.0.2/24 dev eth1;" + until_up("eth1"));
  cluster.shell(0, "ip address add 10.88.0.1/24 dev eth1;" + until_up("eth1"));
}

/// Gives hosts 0 and 1 an interface `dead`, which seems to join them and leads nowhere.
void add_dead_ends(const hosts& cluster) {
  for (const int host : {0, 1}) {
    cluster.shell(host,
                  fmt::format("ip link add dead type veth peer name stub; ip link set stub up;"
                              "ip address add 10.99.0.{}/24 dev dead; {}",
                              host + 1, until_up("dead")));
  }
}

TEST_CASE("messages of every size cross hosts over TCP, silently and with no settings") {
  const hosts cluster(3);
  for (const std::size_t bytes : {0U, 8U, 65'536U, 65'544U, 6'000'000U}) {
    CAPTURE(bytes);
    check_transferred(
        run(parley_run(6, cluster.place({0, 0, 1, 1, 2, 2}, transfer("all", bytes)))));
  }
  check_transferred(run(parley_run(3, cluster.place({0, 1, 2}, transfer("flood", 40'000)))));
  check_transferred(run(parley_run(2, cluster.place({0, 1}, transfer("ignored", 20'000'000)))));
}

TEST_CASE("TCP carries messages through tiny socket buffers") {
  const hosts cluster(2);
  for (const int host : {0, 1}) {
    cluster.shell(host, "echo 4096 4096 4096 | tee /proc/sys/net/ipv4/tcp_[rw]mem");
  }
  check_transferred(run(parley_run(2, cluster.place({0, 1}, transfer("all", 300'000)))));
  check_transferred(run(parley_run(2, cluster.place({0, 1}, transfer("flood", 1000)))));
}

TEST_CASE("a TCP connection is made at its first use, and then kept") {
  const hosts cluster(3);
  conversation job(cluster, {0, 1, 2}, {without_tethers});
  CHECK(sockets(cluster, 0, "established").empty());
  job.ask(2);
  const auto first = sockets(cluster, 0, "established");
  CHECK(first.size() == 1);
  CHECK(sockets(cluster, 1, "established").empty());
  job.ask(2);
  CHECK(sockets(cluster, 0, "established") == first);
  job.ask(1);
  CHECK(sockets(cluster, 0, "established").size() == 2);
  job.check_quiet_end();
}

TEST_CASE("ranks that all call each other at once get one connection a pair") {
  const hosts cluster(2);
  // Without background progress, each rank has called all others before it answers any.
  const command options{"--set=progress=manual", "--set=transport=tcp",
                        "--set=transport.tcp.verbose=40"};
  for (int round = 0; round < 5; ++round) {
    const outcome result =
        run(parley_run(6, options + cluster.place({0, 1, 0, 1, 0, 1}, transfer("all", 8))));
    CAPTURE(result);
    CHECK(result.out == "ok\n");
    CHECK(occurrences(result.err, "connected to rank") == 6 * 5);
  }
}

TEST_CASE("a window of 64 small sends leaves in a few TCP segments") {
  const hosts cluster(2);
  conversation job(cluster, {0, 1}, {without_tethers});
  const auto segments = [&] {
    return std::stoi(cluster.shell(0, "ss -Htni | grep -o 'data_segs_out:[0-9]*' | cut -d: -f2"));
  };
  job.ask(1);
  const int before = segments();
  constexpr int windows = 10;
  for (int window = 0; window < windows; ++window) job.ask(1);
  CHECK(segments() - before <= windows * 4);
  job.check_quiet_end();
}

TEST_CASE("a rank that fell asleep after a busy spell wakes for the next message over TCP") {
  const hosts cluster(2);
  conversation job(cluster, {0, 1}, {"--set=progress.adaptive.spin=20ms"});
  job.perform("chat 1");
  std::this_thread::sleep_for(std::chrono::milliseconds{200});
  job.ask(1);
  job.check_quiet_end();
}

TEST_CASE("a busy TCP connection goes on when many more are made") {
  const hosts cluster(2);
  conversation job(cluster, {0, 1, 1, 1, 1, 1}, {"--set=progress=manual"});
  for (const int peer : {1, 2, 3, 4, 5, 1, 2, 3}) job.perform(fmt::format("chat {}", peer));
  job.check_quiet_end();
}

TEST_CASE("the list of interfaces decides where TCP listens and which way it takes") {
  const hosts cluster(2);
  add_direct_cable(cluster);
  struct choice {
    std::string option;
    std::string address;
    std::size_t listeners;
  };
  const std::vector<choice> choices{{"transport.tcp.interfaces=eth1", "10.88.0.2", 1},
                                    {"transport.tcp.interfaces=^eth1", "10.77.0.2", 1},
                                    {"transport.tcp.interfaces=10.88.0.0/16", "10.88.0.2", 1},
                                    {"transport.tcp.interfaces=ib0,eth1,eth0", "10.88.0.2", 2},
                                    {"transport.tcp.interfaces=eth0,eth1", "10.77.0.2", 2},
                                    {"btl_tcp_if_exclude=lo,eth0", "10.88.0.2", 1}};
  for (const choice& each : choices) {
    CAPTURE(each.option);
    conversation job(cluster, {0, 1},
                     {without_tethers, "--set=transport.tcp.rails=1", "--set", each.option});
    job.ask(1);
    CHECK(sockets(cluster, 1, "listening").size() == each.listeners);
    CHECK(address_in_use(cluster, 1) == each.address);
    job.check_quiet_end();
  }
}

TEST_CASE("a list of interfaces that allows none is one error, which names those that are up") {
  const hosts cluster(2);
  const auto [list, cause] = GENERATE(table<std::string, std::string>({
      {"eht0", "'eht0', and eht0 does not exist"},
      {"lo,10.1.0.0/16", "lo is loopback, which reaches no other host, and 10.1.0.0/16 matches no"},
      {"^eth0", "transport.tcp.interfaces is '^eth0'"},
  }));
  check_failed_once(run(parley_run(4, command{"--set=transport.tcp.interfaces=" + list} +
                                          cluster.place({0, 0, 1, 1}, transfer("all", 8)))),
                    {"no allowed network interface", "eth0", cause});
}

TEST_CASE("TCP passes over an address that leads nowhere, and says so if there is no other") {
  const hosts cluster(2);
  add_dead_ends(cluster);
  const auto through = [&](const std::string& list) {
    return run(parley_run(2, command{"--set=transport.tcp.connect_timeout=500ms",
                                     "--set=transport.tcp.interfaces=" + list} +
                                 cluster.place({0, 1}, transfer("one", 8))));
  };
  check_transferred(through("dead,eth0"));
  check_failed_once(through("dead"), {"tcp.unreachable", "10.99.0.", "within 500ms"});
}

TEST_CASE("TCP joins hosts that have only IPv6") {
  const hosts cluster(2);
  if (run(cluster.on(0, {"test", "-e", "/proc/net/if_inet6"})).status != 0) {
    skip("this kernel has no IPv6");
  }
  for (const int host : {0, 1}) {
    cluster.shell(
        host, fmt::format("ip -4 address flush dev eth0; ip address add fd77::{}/64 dev eth0 nodad",
                          host + 1));
  }
  check_transferred(run(parley_run(2, cluster.place({0, 1}, transfer("all", 100'000)))));
}

TEST_CASE("TCP is not misled by a docker0, an interface that is down, or the hosts' names") {
  const hosts cluster(2);
  const std::string name = GENERATE("same", "no-such-name.invalid");
  for (const int host : {0, 1}) {
    cluster.shell(host,
                  fmt::format("hostname {}; ip link add docker0 type veth peer name stub;"
                              "ip link set stub up; ip address add 172.17.0.1/16 dev docker0;"
                              "ip link add off type veth; ip address add 10.5.0.{}/24 dev off;"
                              "{}",
                              name, host + 1, until_up("docker0")));
  }
  // With one range of ports, the other host's docker0 is where a rank of this host listens.
  const command ports{"--set=transport.tcp.first_port=7000"};
  const command everyone = cluster.place({0, 1, 0, 1}, transfer("all", 100'000));
  check_transferred(run(parley_run(4, ports + everyone)));
  for (int trial = 0; trial < 4; ++trial)
    check_transferred(run(parley_run(4, command{"--set=messaging=ucx"} + everyone)));
  check_failed_once(run(parley_run(2, ports + command{"--set=transport.tcp.interfaces=docker0"} +
                                          cluster.place({0, 1}, transfer("one", 8)))),
                    {"tcp.unreachable", "172.17.0.1:700", "another rank"});
}

TEST_CASE("TCP goes round a filtered network, and names each address if all are filtered") {
  const hosts cluster(2);
  add_direct_cable(cluster);
  cluster.drop("ip protocol tcp");
  conversation job(cluster, {0, 1}, {without_tethers, "--set=transport.tcp.interfaces=eth0,eth1"});
  job.ask(1);
  CHECK(address_in_use(cluster, 1) == "10.88.0.2");
  job.check_quiet_end();

  cluster.shell(
      1,
      "nft 'add table inet wall; add chain inet wall in { type filter hook input priority "
      "0; }; add rule inet wall in iifname eth1 meta l4proto tcp reject with tcp reset'");
  check_failed_once(run(parley_run(2, command{"--set=transport.tcp.connect_timeout=300ms"} +
                                          cluster.place({0, 1}, transfer("one", 8)))),
                    {"10.77.0.2:", "no connection within 300ms", "10.88.0.2:", "refused"});
}

TEST_CASE("TCP joins hosts of different subnets through a router") {
  const hosts cluster(3);
  cluster.shell(2,
                "ip address add 10.1.0.1/24 dev eth0; ip address add 10.2.0.1/24 dev eth0;"
                "echo 1 >/proc/sys/net/ipv4/ip_forward");
  for (const int host : {0, 1}) {
    cluster.shell(host,
                  fmt::format("ip address flush dev eth0; ip address add 10.{0}.0.2/24 dev eth0;"
                              "ip route add default via 10.{0}.0.1",
                              host + 1));
  }
  check_transferred(run(parley_run(2, cluster.place({0, 1}, transfer("all", 100'000)))));
}

TEST_CASE("ranks listen only in the range of ports, and say so if it is too narrow") {
  const hosts cluster(2);
  const auto range = [](const char* count) {
    return command{"--mca", "btl_tcp_port_min_v4", "7000", "--mca", "btl_tcp_port_range_v4", count};
  };
  for (int again = 0; again < 2; ++again) {
    conversation job(cluster, {0, 1}, range("2"));
    job.ask(1);
    CHECK(sockets(cluster, 1, "listening") ==
          std::vector<std::string>{"10.77.0.2:7000", "10.77.0.2:7001"});
    job.check_quiet_end();
  }
  check_failed_once(run(parley_run(2, range("1") + cluster.place({0, 1}, transfer("one", 8)))),
                    {"cannot listen", "port_count"});
}

TEST_CASE("a subnet that is misspelt is one error") {
  const hosts cluster(2);
  check_failed_once(run(parley_run(2, command{"--set=transport.tcp.interfaces=10.77.0.0/99,eth0"} +
                                          cluster.place({0, 1}, transfer("one", 8)))),
                    {"'10.77.0.0/99'", "no subnet"});
}

TEST_CASE("a broken TCP connection ends the job with one message") {
  const hosts cluster(2);
  conversation job(cluster, {0, 1, 1}, {without_tethers});
  job.ask(1);
  check_failed_once(job.end_with("cut ask 1"), {"tcp.connection_lost", "ranks 0 and 1"});
}

TEST_CASE("a job on one host uses no network but loopback") {
  const hosts cluster(1);
  const std::string list = GENERATE("", "eth0");
  conversation job(cluster, {0, 0},
                   {"--set=transport=tcp", "--set=transport.tcp.interfaces=" + list});
  job.ask(1);
  CHECK(sockets(cluster, 0, "established").size() == 2);
  CHECK(cluster.shell(0, "ss -Htuna | awk '{ print $5 }' | cut -d: -f1 | sort -u") ==
        "127.0.0.1\n");
  job.check_quiet_end();
}

TEST_CASE("a job that shared memory serves opens no TCP socket") {
  const hosts cluster(1);
  conversation job(cluster, {0, 0});
  job.ask(1);
  CHECK(cluster.shell(0, "ss -Htuna").empty());
  job.check_quiet_end();
}

}  // namespace
}  // namespace parley::test::tcp_tests
