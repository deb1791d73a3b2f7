// transport/verbs on a real device.
#include <fmt/format.h>

#include <fstream>

#include "support/catch.hpp"
#include "support/rdma.hpp"

namespace parley::test {
namespace {

constexpr std::size_t mebibyte = 1 << 20;
constexpr std::size_t largest_mtu = 4096;

command transfer(const std::string& mode, std::size_t bytes) {
  return {program("transfer"), mode, std::to_string(bytes)};
}

/// Runs a job whose TCP, if it comes to that, stays on loopback.
outcome run_job(int ranks, const command& arguments, const environment& variables = {}) {
  need_verbs_module();
  const command settings{"--set=transport.tcp.interfaces=lo",
                         "--set=transport.verbs.devices=" + real_port().device};
  return run(parley_run(ranks, settings + arguments),
             {.environment = variables, .deadline = std::chrono::minutes{2}});
}

outcome over_verbs(int ranks, const command& arguments, const environment& variables = {}) {
  const command settings{"--set=transport=verbs", "--set=transport.verbs.allow_ib=true"};
  return run_job(ranks, settings + arguments, variables);
}

outcome over_both_ports(const command& arguments, const environment& variables = {}) {
  return over_verbs(2, command{"--set=transport.verbs.devices=rxe0,rxe1"} + arguments, variables);
}

/// What the strict device's `mlx5` demands.
const command partitioned{"--set=transport.verbs.partition_key=0x12",
                          "--set=transport.verbs.service_level=3",
                          "--set=transport.verbs.traffic_class=104"};

void check_clean(const outcome& result) {
  CAPTURE(result);
  CHECK(result.status == 0);
  CHECK(result.out == "ok\n");
  CHECK(result.err.empty());
}

void check_fails_with(const outcome& result, const std::string& text) {
  CAPTURE(result);
  CHECK(result.status != 0);
  CHECK(result.out.empty());
  CHECK(contains(result.err, text));
}

/// What the device has carried since this was made.
class traffic {
 public:
  [[nodiscard]] std::uint64_t frames() const { return device_counter("rcvd_pkts") - frames_; }
  /// Reads and writes are not among these.
  [[nodiscard]] std::uint64_t sends() const { return device_counter("rdma_sends") - sends_; }

 private:
  std::uint64_t frames_ = device_counter("rcvd_pkts");
  std::uint64_t sends_ = device_counter("rdma_sends");
};

}  // namespace

TEST_CASE("verbs passes the conformance suite, as strictly as each adapter demands",
          "[verbs][conformance]") {
  // More ranks than the guest has CPUs are slow, so they leave out the layers above messages.
  const auto [profile, ranks, cases] = GENERATE(table<std::string, int, std::string>(
      {{"mlx5", 2, "~[.]"}, {"irdma", 2, "~[.]"}, {"bnxt", 3, "~[collectives]~[tasks]~[.]"}}));
  environment variables = strict_device("verbs", profile);
  variables["PARLEY_TEST_SMALL"] = "1";
  const outcome result = over_verbs(ranks,
                                    (profile == "mlx5" ? partitioned : command{}) +
                                        command{"--tag-output", built("bin/job_tests"), cases},
                                    variables);
  CAPTURE(profile, result);
  CHECK(result.status == 0);
  CHECK(result.err.empty());
}

TEST_CASE("a partition that the port is not in gives an error with those that it is in",
          "[verbs]") {
  const auto job = [](const std::string& key) {
    return over_verbs(2, command{"--set=transport.verbs.partition_key=" + key} + transfer("one", 8),
                      strict_device("verbs", "mlx5"));
  };
  check_fails_with(job("0X8013"), "only in 0xffff, 0x12, 0x8012");
  check_fails_with(job("blue"), "'blue' is no partition key");
}

TEST_CASE("a buffer is registered once, however often it is used", "[verbs][cache]") {
  const auto [mode, limit, count] = GENERATE(table<std::string, std::string, std::string>(
      {{"bounce", "1GiB", "2"}, {"slices", "1GiB", "2"}, {"bounce", "0", "201"}}));
  environment variables = strict_device("verbs", "bnxt");
  variables["STRICT_COUNTS"] = "1";
  const outcome result = over_verbs(
      2, command{"--set=transport.verbs.cache_limit=" + limit} + transfer(mode, 64 << 10),
      variables);
  CAPTURE(mode, limit, result);
  CHECK(result.out == "ok\n");
  CHECK(occurrences(result.err, "registrations: " + count + '\n') == 2);
}

TEST_CASE("the cache gives way where the locked-memory limit is low", "[verbs][cache]") {
  const traffic carried;
  const command limited{"prlimit", "--memlock=6291456"};
  check_clean(over_verbs(2, as_separate_hosts(limited + transfer("slices", 64 << 10))));
  CHECK(carried.sends() < 600);  // in packets, each of the 200 messages would take eight
}

TEST_CASE("two ports share the traffic, and pass the conformance suite", "[verbs][rails]") {
  const second_port added;
  const std::uint64_t on_first = device_counter("rcvd_pkts");
  const outcome result =
      over_both_ports(command{"--set=explain=true"} + transfer("bounce", mebibyte / 8));
  CAPTURE(result);
  CHECK(contains(result.err, "verbs on rxe0:1, RoCE, 2.5 Gb/s + verbs on rxe1:1"));
  CHECK(contains(result.err, "RDMA on rxe1:1 (the nearest of 2 equal ports), striped with rxe0:1"));
  const auto frames = static_cast<double>(device_counter("rcvd_pkts") - on_first);
  CHECK(std::abs(static_cast<double>(device_counter("rcvd_pkts", "rxe1")) / frames - 1) < 0.2);

  environment variables = strict_device("verbs", "bnxt");
  variables["PARLEY_TEST_SMALL"] = "1";
  const outcome suite =
      over_both_ports({built("bin/job_tests"), "~[collectives]~[tasks]~[.]"}, variables);
  CAPTURE(suite);
  CHECK(suite.status == 0);
  CHECK(suite.err.empty());
}

TEST_CASE("when one of two ports fails, the other carries all, with one warning",
          "[verbs][rails]") {
  const second_port added;
  const auto [script, code] = GENERATE(table<std::string, std::string>(
      {{"port_fails", "transport.rail_lost"}, {"dead_port", "verbs.no_loopback"}}));
  const outcome result =
      over_both_ports(transfer("mixed", 24 * mebibyte), scripted_libibverbs(script));
  CAPTURE(script, result);
  CHECK(result.out == "ok\n");
  CHECK(occurrences(result.err, "parley:") == 1);
  CHECK(contains(result.err, code));
  CHECK(contains(result.err, "rxe0:1"));
}

TEST_CASE("a rank with one port reaches the memory of a rank with two", "[verbs][rails]") {
  const second_port added;
  const command differing{"sh", "-c", R"(PARLEY_TRANSPORT_VERBS_RAILS=$((1 + PMI_RANK)) exec "$@")",
                          "sh"};
  check_clean(over_both_ports(differing + transfer("all", mebibyte)));
  const outcome result = over_both_ports(differing + command{program("window_job"), "large"});
  CAPTURE(result);
  CHECK(result.out + result.err == "native\n");
}

TEST_CASE("a port that reaches only itself fails within seconds, with the remedy", "[verbs]") {
  check_fails_with(over_verbs(2, transfer("one", 8), scripted_libibverbs("lone_port")),
                   "within 4.01 s");
}

TEST_CASE("verbs carries lanes of their own, under every progress policy", "[verbs]") {
  const std::string policy = GENERATE("spin", "event", "manual");
  const outcome result =
      over_verbs(2, {"--set=progress=" + policy, built("bin/job_tests"), "-#", "[#messages]~[.]"},
                 {{"PARLEY_TEST_SMALL", "1"}, {"PARLEY_TEST_OWN_LANE", "1"}});
  CAPTURE(policy, result);
  CHECK(result.status == 0);
  CHECK(occurrences(result.out, "All tests passed") == 2);
}

TEST_CASE("a window's puts cross the device by RDMA, and so do atomics that were declared",
          "[verbs]") {
  const bool by_device = GENERATE(false, true);
  const traffic carried;
  const outcome result = over_verbs(2, {program("window_job"), by_device ? "device" : "large"});
  CAPTURE(by_device, result);
  CHECK(result.status == 0);
  CHECK(result.out == "native\n");
  CHECK(carried.frames() >= 2 * mebibyte / largest_mtu);
  CHECK((carried.sends() < 100) == by_device);
  CHECK(carried.sends() < 400);
}

TEST_CASE("windows pass the conformance suite where paths are mixed", "[verbs][conformance]") {
  const command suite{built("bin/job_tests"), "[windows]"};
  const outcome result = run_job(3,
                                 command{"--set=messaging=native", "--set=window=native",
                                         "--set=transport.verbs.allow_ib=true"} +
                                     as_separate_hosts(suite, 2),
                                 {{"PARLEY_TEST_SMALL", "1"}});
  CAPTURE(result);
  CHECK(result.status == 0);
  CHECK(result.err.empty());
}

TEST_CASE("a large message crosses the device by RDMA, while its receiver does not wait",
          "[verbs]") {
  const traffic carried;
  check_clean(over_verbs(2, transfer("ignored", mebibyte)));
  CHECK(carried.frames() >= mebibyte / largest_mtu);
  CHECK(carried.sends() < 64);
}

TEST_CASE("memory whose pages are replaced sends and receives its new contents", "[verbs][cache]") {
  const traffic carried;
  check_clean(over_verbs(2, transfer("remap", mebibyte / 4)));
  CHECK(carried.sends() < 100);
}

TEST_CASE("a message over the device's largest is split", "[verbs]") {
  const traffic carried;
  SECTION("at Soft-RoCE's 8 MiB") {
    if (detail::check_locked_memory(16 * mebibyte)) skip("the locked-memory limit is too low");
    check_clean(over_verbs(2, transfer("one", 8 * mebibyte + 4104)));
  }
  SECTION("into many pieces") {
    check_clean(
        over_verbs(2, transfer("one", mebibyte + 8), scripted_libibverbs("small_messages")));
  }
  CHECK(carried.sends() < 64);
}

TEST_CASE("verbs fits the default locked-memory limit, and what cannot be pinned goes in packets",
          "[verbs]") {
  const traffic carried;
  const command limited{"prlimit", "--memlock=8388608"};
  check_clean(run_job(2, command{"--set=messaging=native", "--set=transport.verbs.allow_ib=true"} +
                             as_separate_hosts(limited + transfer("one", 6 * mebibyte))));
  CHECK(carried.sends() >= 6 * mebibyte / 8192);
}

TEST_CASE("buffers that do not fit the locked-memory limit give an error with the remedy",
          "[verbs]") {
  const command many{"--set=transport.verbs.receive_buffers=4096"};
  const command limited = command{"prlimit", "--memlock=8388608"} + transfer("one", 8);
  check_fails_with(over_verbs(2, many + as_separate_hosts(limited)), "ulimit -l");
}

TEST_CASE("five busy senders never find the receive queue empty", "[verbs]") {
  const auto [profile, scarce] = GENERATE(table<std::string, std::string>(
      {{"bnxt", "credits=2"}, {"bnxt", "receive_buffers=4"}, {"irdma", "credits=64"}}));
  CAPTURE(profile, scarce);
  check_clean(over_verbs(
      scarce == "credits=2" ? 3 : 6,
      command{"--set=progress=manual", "--set=transport.verbs." + scarce} + transfer("flood", 8),
      strict_device("verbs", profile)));
}

TEST_CASE("ranks with different buffer sizes and credits agree on the lower", "[verbs]") {
  const command differing{"sh", "-c", R"(
    export PARLEY_TRANSPORT_VERBS_PACKET_LIMIT=$((4096 << 2 * PMI_RANK))
    export PARLEY_TRANSPORT_VERBS_CREDITS=$((2 + 100 * PMI_RANK))
    exec "$@")",
                          "sh"};
  check_clean(over_verbs(2, differing + transfer("all", 16000)));
}

TEST_CASE("a device that cannot send inline still carries small messages", "[verbs]") {
  check_clean(over_verbs(2, transfer("flood", 8), scripted_libibverbs("no_inline")));
}

TEST_CASE("ranks that all connect at once succeed although greetings are lost", "[verbs]") {
  check_clean(over_verbs(3, transfer("all", 8), scripted_libibverbs("lose_greetings")));
}

TEST_CASE("greetings with another job's key get no answer, and the wait ends in an error",
          "[verbs]") {
  const command impatient{"--set=transport.verbs.connect_timeout=200ms"};
  check_fails_with(
      over_verbs(2, impatient + transfer("one", 8), scripted_libibverbs("foreign_key")),
      "verbs.no_answer");
}

TEST_CASE("a failed completion or a fatal event of the device ends the job with the cause",
          "[verbs]") {
  check_fails_with(over_verbs(2, transfer("one", mebibyte), scripted_libibverbs("bad_remote_key")),
                   "verbs.connection_lost");
  check_fails_with(over_verbs(2, transfer("one", 8), scripted_libibverbs("device_dies")),
                   "local catastrophic error");
}

TEST_CASE("a port that goes down for a moment gives one warning for the job", "[verbs]") {
  const outcome result = over_verbs(2, transfer("flood", 8), scripted_libibverbs("port_flaps"));
  CAPTURE(result);
  CHECK(result.status == 0);
  CHECK(occurrences(result.err, "verbs.port_down") == 1);
}

TEST_CASE("the GID is RoCE v2 with an IPv4 address, unless the user chooses", "[verbs]") {
  const detail::rdma_port port = real_port();
  const auto gid = [&](int index) {
    std::string text;
    std::ifstream{fmt::format("/sys/class/infiniband/{}/ports/{}/gids/{}", port.device, port.number,
                              index)} >>
        text;
    return text;
  };
  if (!contains(gid(1), ":ffff:") || contains(gid(3), ":ffff:")) {
    skip("the port's GID table is not that of Soft-RoCE with one address");
  }
  const auto with_index = [](const std::string& index) {
    return over_verbs(
        2, command{"--set=transport.verbs.verbose=40", "--set=transport.verbs.gid_index=" + index} +
               transfer("one", 8));
  };
  CHECK(occurrences(with_index("-1").err, "GID 1,") == 2);
  CHECK(occurrences(with_index("0").err, "GID 0,") == 2);
  check_fails_with(with_index("99"), "no GID at index 99");
}

TEST_CASE("between hosts native takes verbs by itself, meets require=rdma, and says so",
          "[verbs]") {
  const detail::rdma_port port = real_port();
  const traffic carried;
  const outcome result =
      run_job(2, command{"--set=messaging=native", "--set=require=rdma", "--set=explain=true",
                         "--set=transport.verbs.allow_ib=true"} +
                     as_separate_hosts(transfer("all", mebibyte)));
  CAPTURE(result);
  CHECK(result.status == 0);
  CHECK(contains(result.out + result.err, fmt::format("verbs on {}, {}", port.name(), port.link)));
  CHECK(carried.frames() >= 2 * mebibyte / largest_mtu);
}

TEST_CASE("a RoCE port does not meet require=infiniband", "[verbs]") {
  if (real_port().is_infiniband()) skip("the port is InfiniBand");
  check_fails_with(run_job(2, command{"--set=messaging=native", "--set=require=infiniband"} +
                                  as_separate_hosts(transfer("one", 8))),
                   "require=infiniband");
}

TEST_CASE("with allow_ib, ob1 takes verbs on an InfiniBand port and gives no warning", "[verbs]") {
  const detail::rdma_port port = real_port();
  const made_up_host host;
  host.add({.device = port.device, .number = port.number, .link_layer = "InfiniBand"});
  REQUIRE(run({"chmod", "-R", "a+rwX", host.path()}).status == 0);

  const traffic carried;
  check_clean(run_job(2,
                      command{"--mca", "pml", "ob1", "--mca", "btl_openib_allow_ib", "1",
                              "--set=require=infiniband"} +
                          as_separate_hosts(transfer("all", mebibyte)),
                      host.variables("infiniband")));
  CHECK(carried.frames() >= 2 * mebibyte / largest_mtu);
}

TEST_CASE("a port that opens but cannot serve leaves the job to TCP, with one warning", "[verbs]") {
  const auto [script, cause] =
      GENERATE(table<std::string, std::string>({{"no_queues", "cannot make a completion queue"},
                                                {"dead_port", "does not even reach itself"}}));
  const outcome result =
      run_job(2,
              // Both ranks are on this machine, so whatever the interface, nothing leaves it.
              command{"--set=messaging=native", "--set=transport.verbs.allow_ib=true",
                      "--set=transport.tcp.interfaces=^lo"} +
                  as_separate_hosts(transfer("all", 8)),
              scripted_libibverbs(script));
  CAPTURE(result);
  CHECK(result.out == "ok\n");
  CHECK(occurrences(result.err, "warning") == 1);
  CHECK(contains(result.err, cause));
}

}  // namespace parley::test
