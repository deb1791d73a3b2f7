// messaging/ucx on a real device.
#include "support/ucx.hpp"

#include <fmt/format.h>

#include <fstream>

#include "support/rdma.hpp"

namespace parley::test {
namespace {

/// Any TCP stays on loopback.
outcome run_job(const command& words, environment variables = {}) {
  need_ucx_module();
  variables["UCX_NET_DEVICES"] = "lo," + real_port().name();
  variables["PARLEY_TRANSPORT_TCP_INTERFACES"] = "lo";
  return run(words, {.environment = variables, .deadline = std::chrono::minutes{2}});
}

command on_two_hosts(const command& settings, const command& words) {
  return parley_run(2, settings + as_separate_hosts(words));
}

/// The job `ring` succeeds in silence, and its largest messages cross the device.
void check_ring_crosses_the_device(const command& job) {
  constexpr std::uint64_t frames_of_two_largest = 2 * (256 << 10) / 4096;
  const std::uint64_t before = device_counter("rcvd_pkts");
  check_silent(run_job(job));
  CHECK(device_counter("rcvd_pkts") - before >= frames_of_two_largest);
}

/// Parley takes the link layer from sysfs. UCX asks the device, and so still works.
command as_infiniband(const scratch_folder& folder) {
  const std::string file = folder.write("link_layer", "InfiniBand\n");
  return {
      "unshare",
      "--mount",
      "sh",
      "-c",
      fmt::format(R"(mount --bind "$0" /sys/class/infiniband/{}/ports/{}/link_layer && exec "$@")",
                  real_port().device, real_port().number),
      file};
}

std::string ports_interface() {
  std::string interface;
  std::ifstream{fmt::format("/sys/class/infiniband/{}/ports/{}/gid_attrs/ndevs/0",
                            real_port().device, real_port().number)} >>
      interface;
  if (interface.empty()) skip("the port has no network interface");
  return interface;
}

bool shows_ucx_on_the_port(const outcome& explained) {
  return has_line(explained.out, {"ucx → rc_", " on " + real_port().name(), real_port().link});
}

TEST_CASE("UCX passes the conformance suite over RDMA", "[ucx][conformance]") {
  const std::uint64_t before = device_counter("rcvd_pkts");
  const outcome result =
      run_job(parley_run(2, {"--set=messaging=ucx", built("bin/job_tests"), "~[windows]~[.]"}),
              {{"UCX_TLS", "rc"}, {"PARLEY_TEST_SMALL", "1"}});
  CAPTURE(result);
  CHECK(result.status == 0);
  CHECK(result.err.empty());
  CHECK(device_counter("rcvd_pkts") - before > 1000);
}

TEST_CASE("an MPI program passes its own checks over UCX and over verbs") {
  const std::string choice = GENERATE("--set=messaging=ucx", "--set=transport=verbs");
  const std::uint64_t before = device_counter("rcvd_pkts");
  // Without its files, since these hosts share no folder.
  const command suite{
      program("mpi_suite"), "1",          "messages",    "requests", "threads", "datatypes",
      "communicators",      "topologies", "collectives", "windows"};
  const outcome result = run_job(on_two_hosts({choice}, suite));
  CAPTURE(result);
  CHECK(result.status == 0);
  CHECK(result.out == run_job(parley_run(2, command{"--set=transport=shm"} + suite)).out);
  CHECK(device_counter("rcvd_pkts") - before > 1000);
}

TEST_CASE("between hosts windows take UCX by themselves, and pass the conformance suite",
          "[ucx][conformance]") {
  const std::uint64_t before = device_counter("rcvd_pkts");
  const outcome chosen = run_job(on_two_hosts({}, {program("window_job"), "large"}));
  CAPTURE(chosen);
  CHECK(chosen.out == "ucx\n");
  CHECK(device_counter("rcvd_pkts") - before >= 2 * (1 << 20) / 4096);

  const outcome result = run_job(on_two_hosts({}, {built("bin/job_tests"), "[windows]"}),
                                 {{"PARLEY_TEST_SMALL", "1"}});
  CAPTURE(result);
  CHECK(result.status == 0);
  CHECK(result.err.empty());
}

TEST_CASE("a sleeper wakes for every message, and unreceived ones do not hold up the end",
          "[ucx]") {
  check_silent(run_job(on_two_hosts({}, ucx_job("naps"))));
  check_silent(run_job(on_two_hosts({}, ucx_job("leftovers"))));
}

TEST_CASE("where wake-ups would cost UCX its RDMA lanes, it polls", "[ucx][conformance][lanes]") {
  const outcome result =
      run_job(on_two_hosts({"--set=explain=true"}, ucx_job("naps")), strict_device("ucx", "efa"));
  CAPTURE(result);
  CHECK(result.status == 0);
  CHECK(has_line(result.err, {"ucx → ", "_verbs on " + real_port().name()}));
  CHECK(has_line(result.err, {"ucx", "chosen", "idle ranks poll"}));
}

TEST_CASE("UCX declines where it lists a port that its endpoints do not take", "[ucx][lanes]") {
  const outcome result =
      run_job(on_two_hosts({}, explaining_rank()), strict_device("ucx", "useless"));
  CAPTURE(result);
  CHECK(has_line(result.out, {"ucx", "declined", "its endpoints take TCP"}));
  CHECK(has_line(result.out, {"verbs", "chosen"}));
}

TEST_CASE("UCX on an RDMA device leaves the process as it was", "[ucx]") {
  check_silent(run_job(on_two_hosts({}, ucx_job("guest"))));
}

TEST_CASE("UCX carries the job in silence while verbs cannot start the device", "[ucx]") {
  need_verbs_module();
  const command broken_verbs{"--set=transport.verbs.gid_index=200"};
  check_ring_crosses_the_device(on_two_hosts(broken_verbs, ucx_job("ring")));

  const outcome explained = run_job(on_two_hosts(broken_verbs, explaining_rank()));
  CAPTURE(explained);
  CHECK(shows_ucx_on_the_port(explained));
  CHECK(has_line(explained.out, {"verbs", "declined", "GID"}));
  CHECK(explained.err.empty());
}

TEST_CASE("without the verbs module UCX still uses the RDMA device", "[ucx]") {
  const scratch_folder modules;
  REQUIRE(run({"install", "-m755", need_ucx_module(), modules.path()}).status == 0);
  REQUIRE(run({"chmod", "a+rx", modules.path()}).status == 0);
  const command only_ucx{"--set=module_folder=" + modules.path()};
  check_ring_crosses_the_device(on_two_hosts(only_ucx, ucx_job("ring")));

  const outcome explained = run_job(on_two_hosts(only_ucx, explaining_rank()));
  CAPTURE(explained);
  CHECK(shows_ucx_on_the_port(explained));
  CHECK(has_line(explained.out, {"verbs", "declined", "verbs.so is missing"}));
}

TEST_CASE("with UCX selected on an InfiniBand port nothing is said of allow_ib", "[ucx]") {
  const scratch_folder folder;
  const command demanding{"--set=require=infiniband", "--set=probe.thorough=true"};
  check_ring_crosses_the_device(as_infiniband(folder) + on_two_hosts(demanding, ucx_job("ring")));
}

TEST_CASE("if UCX has RDMA on one rank only, all ranks take native", "[ucx]") {
  const outcome explained = run_job(on_two_hosts({}, on_rank_1("UCX_TLS=tcp", explaining_rank())));
  CAPTURE(explained);
  CHECK(explained.status == 0);
  CHECK(has_line(explained.out, {"native", "chosen"}));
  CHECK(has_line(explained.out, {"ucx", "declined", "rank 1", "only TCP"}));
}

TEST_CASE("UCX that could not pin its buffers leaves the job to verbs, or is an error", "[ucx]") {
  need_verbs_module();
  const command limited = command{"prlimit", "--memlock=8388608"} + ucx_job("ring");
  check_ring_crosses_the_device(on_two_hosts({}, limited));

  const outcome refused = run_job(on_two_hosts({"--set=messaging=ucx"}, limited));
  CAPTURE(refused);
  CHECK(refused.status == 1);
  CHECK(has_line(refused.err, {"error", "locked-memory limit is 8192 KiB"}));
}

TEST_CASE("UCX does not hang where the locked-memory limit runs out", "[ucx][memlock]") {
  need_verbs_module();
  const auto limited = [](int mebibytes) {
    return command{"prlimit", fmt::format("--memlock={}", mebibytes << 20)};
  };
  const auto check_refused = [](const outcome& result) {
    CAPTURE(result);
    CHECK(result.status == 1);
    CHECK(contains(result.err, "ulimit -l"));
  };
  SECTION("in a user namespace, whose root has no right to pin more") {
    const command contained = limited(8) + command{"unshare", "--map-root-user"};
    check_refused(
        run_job(contained + parley_run(2, command{"--set=messaging=ucx"} + ucx_job("ring"))));
  }
  SECTION("but a window needs no second worker") {
    const outcome result =
        run_job(on_two_hosts({}, limited(64) + command{program("window_job"), "large"}));
    CAPTURE(result);
    CHECK(result.out + result.err == "ucx\n");
  }
  SECTION("at a window that does not fit, which then takes TCP with a warning") {
    // TCP between hosts needs more than `lo`. The ranks connect to this machine's own address.
    const scratch_folder folder;
    const outcome result =
        run_job(as_infiniband(folder) +
                on_two_hosts({"--set=transport.tcp.interfaces=" + ports_interface()},
                             limited(64) + command{program("window_job"), "huge"}));
    CAPTURE(result);
    CHECK(result.out == "native\n");
    CHECK(occurrences(result.err, "parley:") == 1);
    CHECK(contains(result.err, "ulimit -l"));
  }
  SECTION("only as it connects, since its buffers are larger than usual") {
    check_refused(run_job(on_two_hosts({}, limited(64) + ucx_job("ring")),
                          {{"UCX_RC_VERBS_RX_BUFS_GROW", "10000"}}));
  }
}

TEST_CASE("a job on a slow port warns once of the fast one that is idle", "[ucx][idle]") {
  need_verbs_module();
  need_ucx_module();
  const made_up_host host;
  host.add({.link_layer = "InfiniBand"});
  REQUIRE(run({"sh", "-ec", R"(cd "$0"
                               ln -s /sys/class/infiniband/* sys/class/infiniband
                               ln -s /sys/class/infiniband_verbs/uverbs* sys/class/infiniband_verbs
                               ln -s /dev/infiniband/uverbs* dev/infiniband
                               find . ! -type l -exec chmod a+rwX {} +)",
               host.path()})
              .status == 0);
  const auto [limit, remedy] = GENERATE(
      table<std::string, std::string>({{"8388608", "ulimit -l"}, {"unlimited", "ucx_info -d"}}));
  const std::uint64_t before = device_counter("rcvd_pkts");
  environment variables = host.variables();
  variables["UCX_NET_DEVICES"] = "mlx5_0:1," + real_port().name();
  variables["UCX_WARN_INVALID_CONFIG"] = "n";
  variables["PARLEY_TRANSPORT_TCP_INTERFACES"] = "lo";
  const outcome result =
      run(on_two_hosts({}, command{"prlimit", "--memlock=" + limit} + ucx_job("ring")),
          {.environment = variables, .deadline = std::chrono::minutes{2}});
  CAPTURE(result);
  CHECK(result.status == 0);
  CHECK(device_counter("rcvd_pkts") - before > 100);
  CHECK(occurrences(result.err, "parley:") == 1);
  CHECK(contains(result.err, "mlx5_0:1 (InfiniBand, 200 Gb/s) is idle"));
  CHECK(contains(result.err, remedy));
}

TEST_CASE("a named UCX leaves the RDMA device alone on one host", "[ucx]") {
  const outcome result =
      run(parley_run(2, command{"--set=messaging=ucx", "--set=verbose=40"} + ucx_job("ring")),
          {.deadline = std::chrono::minutes{2}});
  CAPTURE(result);
  CHECK(has_line(result.err, {"connecting to rank 1", "/memory"}));
  CHECK_FALSE(has_line(result.err, {"connecting to", real_port().name()}));
}

}  // namespace
}  // namespace parley::test
