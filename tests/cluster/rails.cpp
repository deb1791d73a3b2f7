// Two hosts with two links between them.
#include "cluster/jobs.hpp"
#include "support/rdma.hpp"

namespace parley::test {
namespace {

constexpr std::uint64_t a_mebibyte = 1 << 20;

struct two_links {
  two_links() { cluster.add_link(1); }

  [[nodiscard]] std::uint64_t sent_on(int link) const {
    return std::stoull(
        cluster.shell(0, fmt::format("cat /sys/class/net/eth{}/statistics/tx_bytes", link)));
  }

  [[nodiscard]] command job(const command& settings, const command& words) const {
    return parley_run(2, settings + cluster.place({0, 1}, words));
  }

  hosts cluster{2};
};

}  // namespace

TEST_CASE_METHOD(two_links, "large messages take both links, and explain names them") {
  const outcome result = run(job({"--set=explain=true"}, transfer("bounce", a_mebibyte)));
  CAPTURE(result);
  CHECK(result.out == "ok\n");
  CHECK(contains(result.err, "tcp on eth0, Ethernet, 10 Gb/s + tcp on eth1, Ethernet, 10 Gb/s"));
  CHECK(std::min(sent_on(0), sent_on(1)) > a_mebibyte);
}

TEST_CASE_METHOD(two_links, "a user's settings can keep a job to one link") {
  const std::string setting = GENERATE("rails=1", "interfaces=eth0");
  check_transferred(run(job({"--set=transport.tcp." + setting}, transfer("one", 8 * a_mebibyte))));
  CHECK(sent_on(1) < a_mebibyte / 16);
}

TEST_CASE_METHOD(two_links, "hosts that differ in their rails use those that they share") {
  const command one_has_one{"sh", "-c", R"(PARLEY_TRANSPORT_TCP_RAILS=$((1 + PMI_RANK)) exec "$@")",
                            "sh"};
  check_transferred(run(job({}, one_has_one + transfer("mixed", 8 * a_mebibyte))));
}

TEST_CASE_METHOD(two_links, "two links pass the conformance suite") {
  const outcome result = run(job({}, {built("bin/job_tests"), "~[one-host]~[.]"}),
                             {.deadline = std::chrono::minutes{2}});
  CAPTURE(result);
  CHECK(result.status == 0);
  CHECK(result.err.empty());
}

TEST_CASE_METHOD(two_links, "when either link fails, the other carries all, with one warning") {
  const auto [link, cut] = GENERATE(
      table<int, std::string>({{0, "ip link set eth0 down"},
                               {1, "ss -K dst 10.77.1.0/24 >/dev/null; ip link set eth1 down"}}));
  cluster.shell(0,
                "for each in eth0 eth1; do tc qdisc add dev $each root tbf rate 200mbit burst 64k "
                "latency 50ms; done");
  process running(job({"--set=partition.timeout=3s"}, transfer("mixed", 48 * a_mebibyte)));
  for (int looks = 0; looks < 1000 && sent_on(link) < 2 * a_mebibyte; ++looks) continue;
  cluster.shell(1, cut);
  const outcome result = running.finish();
  CAPTURE(link, result);
  CHECK(result.status == 0);
  CHECK(result.out == "ok\n");
  CHECK(occurrences(result.err, "parley:") == 1);
  CHECK(contains(result.err, fmt::format("a link through eth{} has failed", link)));
}

TEST_CASE_METHOD(two_links,
                 "a link that is far slower than the other is given up, with one warning") {
  cluster.shell(0, "tc qdisc add dev eth1 root tbf rate 10mbit burst 8k latency 200ms");
  const outcome result = run(job({}, transfer("one", 64 * a_mebibyte)));
  CAPTURE(result);
  CHECK(result.out == "ok\n");
  CHECK(occurrences(result.err, "eth1 has failed or is far too slow") == 1);
  CHECK(sent_on(1) < 16 * a_mebibyte);
}

TEST_CASE_METHOD(two_links, "a program's pauses do not make a link seem slow") {
  check_transferred(run(job({}, transfer("paused", 32 << 10))));
}

TEST_CASE_METHOD(two_links, "a check names a rail that carries nothing") {
  const int link = GENERATE(0, 1);
  cluster.shell(1, fmt::format("nft 'add table faults; add chain faults in {{ type filter hook "
                               "input priority 0; }}; add rule faults in ip daddr 10.77.{}.2 drop'",
                               link));
  const outcome result = run(job({}, parley_command({"check", "--timeout=2"})));
  CAPTURE(link, result);
  CHECK(result.status == 1);
  CHECK(contains(result.out, fmt::format("is broken: its rail through eth{} is dead", link)));
}

TEST_CASE_METHOD(two_links, "UCX over TCP still hears that its one network is silent") {
  need_module("ucx");
  conversation talk(
      cluster, {0, 1},
      {"--set=partition.timeout=3s", "--set=messaging=ucx", "-x", "UCX_NET_DEVICES=eth0"});
  talk.ask(1);
  cluster.cut_off(1);
  check_failed_once(talk.end_with("ask 1"), {"is cut off"});
}

TEST_CASE_METHOD(two_links, "a host that loses both links is lost, with one error") {
  conversation talk(cluster, {0, 1}, {"--set=partition.timeout=3s"});
  talk.ask(1);
  cluster.shell(1, "ip link set eth0 down; ip link set eth1 down");
  check_failed_once(talk.end_with("ask 1"), {"is cut off"});
}

}  // namespace parley::test
