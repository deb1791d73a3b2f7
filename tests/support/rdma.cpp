#include "support/rdma.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <fstream>
#include <thread>

#include "support/catch.hpp"

namespace parley::test {

made_up_host::made_up_host() {
  write("etc/libibverbs.d/mlx5.driver", "driver mlx5\n");
  write("sys/class/infiniband_verbs/abi_version", "6\n");
}

void made_up_host::add(const made_up_port& port) const {
  const std::string folder =
      fmt::format("sys/class/infiniband/{}/ports/{}/", port.device, port.number);
  write(folder + "link_layer", port.link_layer + '\n');
  write(folder + "state", port.state + '\n');
  write(folder + "rate", port.rate + '\n');
  write(folder + "gids/0", port.gid + '\n');
  write(fmt::format("sys/class/infiniband_verbs/uverbs_{}/ibdev", port.device), port.device + '\n');
  write("dev/infiniband/uverbs_" + port.device, "");
  const std::string adapter = "sys/class/infiniband/" + port.device + "/device/";
  write(adapter + "local_cpulist", port.local_cpus + '\n');
  std::ignore = ::symlink(("../drivers/" + port.driver).c_str(), path(adapter + "driver").c_str());
}

void made_up_host::add_adapter_for(const std::string& provider) const {
  if (provider == "cxi") write("sys/class/cxi/cxi0/device/properties/speed", "200000\n");
  if (provider == "efa") add({.device = "efa_0", .link_layer = "Unknown", .driver = "efa"});
  if (provider == "opx") add({.device = "hfi1_0", .link_layer = "InfiniBand", .driver = "hfi1"});
  if (provider == "psm3") add({.device = "irdma0", .driver = "ice"});
}

environment made_up_host::variables(const std::string& script) const {
  environment all = script.empty() ? environment{} : scripted_libibverbs(script);
  all["SYSFS_PATH"] = path("sys");
  return all;
}

environment scripted_libibverbs(const std::string& script) {
  need_verbs_module();
  return {{"LD_PRELOAD", built("tests/rdma/scripted_verbs.so")},
          {"ASAN_OPTIONS", "verify_asan_link_order=0"},
          {"STAND_IN_SCRIPT", script}};
}

environment strict_device(const std::string& layer, const std::string& profile) {
  need_module(layer == "fabric" ? "libfabric" : layer);
  return {{"LD_PRELOAD", built("tests/rdma/strict_" + layer + ".so")}, {"STRICT_DEVICE", profile}};
}

void need_module(const std::string& name) {
  if (::access(built("lib/parley/" + name + ".so").c_str(), F_OK) != 0) {
    skip("this build has no " + name + " module");
  }
}

second_port::second_port() {
  std::string parent;
  std::ifstream{"/sys/class/infiniband/rxe0/parent"} >> parent;
  if (parent != "dummy0") skip("a second port is made only in the test bed's guest");
  const outcome made = run({"sh", "-ec", R"(
    ip link add dummy1 type dummy; ip address add 198.51.100.1/24 dev dummy1; ip link set dummy1 up
    rdma link add rxe1 type rxe netdev dummy1; chmod a+rw /dev/infiniband/*)"});
  CAPTURE(made);
  REQUIRE(made.status == 0);
}

second_port::~second_port() { run({"sh", "-c", "rdma link delete rxe1; ip link delete dummy1"}); }

detail::rdma_port real_port() {
  for (const detail::rdma_port& port : detail::list_rdma_ports()) {
    if (port.obstacles.empty()) return port;
  }
  skip("no usable RDMA port: run this under tools/rdma-testbed");
}

std::uint64_t device_counter(const std::string& name, const std::string& device) {
  const detail::rdma_port port = real_port();
  // The kernel serves a counter from its cache for 10 ms.
  std::this_thread::sleep_for(std::chrono::milliseconds{20});
  std::ifstream file{
      fmt::format("/sys/class/infiniband/{}/ports/{}/hw_counters/{}", device, port.number, name)};
  std::uint64_t count = 0;
  if (!(file >> count)) skip(port.name() + " has no counter " + name);
  return count;
}

command as_separate_hosts(const command& words, int ranks_per_host) {
  if (run({"setpriv", "--reuid=61000", "true"}).status != 0) {
    skip("only root can give ranks users of their own");
  }
  return command{"prlimit",
                 "--memlock=unlimited",
                 "sh",
                 "-c",
                 R"(exec setpriv --reuid=$((61000 + PMI_RANK / $0)) "$@")",
                 std::to_string(ranks_per_host)} +
         words;
}

}  // namespace parley::test
