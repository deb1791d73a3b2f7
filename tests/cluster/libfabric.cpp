// When transport/libfabric is chosen and loaded, and what it leaves alone.
#include "cluster/jobs.hpp"
#include "support/rdma.hpp"
#include "support/ucx.hpp"

namespace parley::test {
namespace {

outcome between_two_hosts(const command& settings, const command& words,
                          const environment& variables = {}) {
  need_module("libfabric");
  const hosts cluster(2);
  return run(parley_run(2, settings + cluster.place({0, 1}, words)), {.environment = variables});
}

const command naming_it{"--set=transport=libfabric", "--set=transport.libfabric.providers=tcp"};

}  // namespace

TEST_CASE("libfabric wins on the adapters that need it, and explain says so") {
  const auto [provider, link] = GENERATE(table<std::string, std::string>(
      {{"cxi", "Slingshot"}, {"efa", "EFA"}, {"opx", "Omni-Path"}, {"psm3", "RoCE"}}));
  const made_up_host host;
  host.add_adapter_for(provider);
  environment variables = host.variables();
  variables.merge(strict_device("fabric", provider));
  const outcome result =
      between_two_hosts({"--set=require=rdma", "--set=explain=true", "--set=probe.thorough=true"},
                        transfer("all", 1 << 20), variables);
  CAPTURE(provider, result);
  CHECK(result.out == "ok\n");
  CHECK(contains(result.err, link + " between hosts"));
  CHECK(has_line(result.err, {"libfabric", "chosen", "its provider " + provider}));
  CHECK(contains(result.err, "idle ranks poll") == (provider == "efa" || provider == "opx"));
  CHECK(contains(result.err, "left to transport/libfabric") == (provider != "cxi"));
  CHECK_FALSE(contains(result.err, "warning"));
}

TEST_CASE("libfabric registers a buffer once, and again when its pages are replaced") {
  environment variables = strict_device("fabric", "cxi");
  check_transferred(
      between_two_hosts({"--set=transport=libfabric"}, transfer("remap", 1 << 18), variables));
  variables["STRICT_COUNTS"] = "1";
  const outcome result =
      between_two_hosts({"--set=transport=libfabric"}, transfer("slices", 1 << 16), variables);
  CAPTURE(result);
  CHECK(result.out == "ok\n");
  CHECK(occurrences(result.err, "registrations: 1\n") == 2);
}

TEST_CASE("a fabric that falls silent during a job ends it") {
  need_module("libfabric");
  const hosts cluster(2);
  conversation talk(
      cluster, {0, 1},
      naming_it + command{"--set=transport.libfabric.connect_timeout=500ms", without_tethers});
  talk.ask(1);
  cluster.cut_off(1);
  check_failed_once(talk.end_with("ask 1"), {"libfabric.no_answer"});
}

TEST_CASE("a job beside such an adapter warns once if libfabric lacks its provider") {
  const made_up_host host;
  host.add_adapter_for("cxi");
  const outcome result = between_two_hosts({}, transfer("all", 8), host.variables());
  CAPTURE(result);
  CHECK(result.out == "ok\n");
  CHECK(occurrences(result.err, "parley:") == 1);
  CHECK(contains(result.err, "no provider for cxi0, which needs cxi"));
}

TEST_CASE("no network library is loaded on one host, nor between hosts without adapters") {
  const made_up_host host;
  environment variables = host.variables();
  variables["LD_DEBUG"] = "files";
  const outcome apart = between_two_hosts({}, transfer("all", 8), variables);
  host.add_adapter_for("cxi");
  host.add({});
  const outcome together = run(parley_run(2, transfer("all", 8)), {.environment = variables});
  for (const outcome& each : {apart, together}) {
    CHECK(each.out == "ok\n");
    CHECK(contains(each.err, "libparley.so"));
    for (const char* library : {"libfabric.so", "libibverbs.so", "libucp.so"})
      CHECK_FALSE(contains(each.err, library));
  }
}

TEST_CASE("Open MPI's spellings name libfabric") {
  const command spelling =
      GENERATE(command{"--mca", "btl", "ofi"},
               command{"--mca", "pml", "cm", "--mca", "mtl", "ofi", "--mca", "btl", "^openib",
                       "--mca", "mtl_ofi_provider_include", "TCP"});
  const outcome result =
      between_two_hosts(spelling + command{"--set=explain=true"}, transfer("all", 8));
  CAPTURE(result);
  CHECK(result.out == "ok\n");
  CHECK(has_line(result.err, {"other hosts", "libfabric on eth0"}));
}

TEST_CASE("libfabric leaves the program's signal handlers, and wakes a sleeper for each message") {
  for (const char* mode : {"guest", "naps", "leftovers"})
    check_silent(between_two_hosts(naming_it, {program("ucx_job"), mode}));
}

TEST_CASE("libfabric's log goes through Parley's") {
  const outcome result =
      between_two_hosts(naming_it, transfer("all", 8), {{"FI_LOG_LEVEL", "info"}});
  CAPTURE(result);
  CHECK(result.out == "ok\n");
  CHECK(has_line(result.err, {"parley:", "libfabric: core"}));
}

TEST_CASE("a provider or a device that libfabric lacks gives one error with those that it has") {
  check_failed_once(between_two_hosts(naming_it + command{"--set=transport.libfabric.devices=eth7"},
                                      transfer("all", 8)),
                    {"devices=eth7", "on eth0", "fi_info"});
}

TEST_CASE("a fabric that carries nothing ends the job, with the remedy") {
  need_module("libfabric");
  const hosts cluster(2);
  cluster.cut_off(1);
  const command impatient{"--set=transport.libfabric.connect_timeout=300ms",
                          "--set=partition.watch=false"};
  check_failed_once(
      run(parley_run(2, naming_it + impatient + cluster.place({0, 1}, transfer("one", 8)))),
      {"libfabric.no_answer", "fi_pingpong"});
}

}  // namespace parley::test
