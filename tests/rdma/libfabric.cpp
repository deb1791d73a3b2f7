// transport/libfabric on a real device.
#include "base/environment.hpp"
#include "support/catch.hpp"
#include "support/rdma.hpp"

namespace parley::test {

TEST_CASE("libfabric passes the conformance suite over verbs", "[libfabric][conformance]") {
  need_module("libfabric");
  environment variables{{"PARLEY_TEST_SMALL", "1"}};
  if (GENERATE(false, true)) {
    const std::string other{detail::variable("TEST_OTHER_LIBFABRIC")};
    if (other.empty()) skip("configure with PARLEY_OTHER_LIBFABRIC to test a second libfabric");
    variables["LD_PRELOAD"] = other + "/lib/libfabric.so.1";
  }
  const std::uint64_t before = device_counter("rcvd_pkts");
  const outcome result = run(parley_run(2, {"--set=transport=libfabric",
                                            "--set=transport.libfabric.providers=verbs;ofi_rxm",
                                            built("bin/job_tests"), "~[.]"}),
                             {.environment = variables, .deadline = std::chrono::minutes{3}});
  CAPTURE(variables, result);
  CHECK(result.status == 0);
  CHECK(result.err.empty());
  CHECK(device_counter("rcvd_pkts") - before > 1000);
}

TEST_CASE("over libfabric, memory whose pages are replaced sends and receives its new contents",
          "[libfabric][cache]") {
  need_module("libfabric");
  const outcome result = run(parley_run(2, {"--set=transport=libfabric",
                                            "--set=transport.libfabric.providers=verbs;ofi_rxm",
                                            program("transfer"), "remap", "262144"}),
                             {.deadline = std::chrono::minutes{2}});
  CAPTURE(result);
  CHECK(result.out + result.err == "ok\n");
}

}  // namespace parley::test
