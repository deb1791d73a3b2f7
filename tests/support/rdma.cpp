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
}

environment made_up_host::variables(const std::string& script) const {
  environment all = script.empty() ? environment{} : scripted_libibverbs(script);
  all["SYSFS_PATH"] = path("sys");
  return all;
}

environment scripted_libibverbs(const std::string& script) {
  need_verbs_module();
  return {{"LD_PRELOAD", built("tests/rdma/ibverbs_stand_in.so")},
          {"ASAN_OPTIONS", "verify_asan_link_order=0"},
          {"STAND_IN_SCRIPT", script}};
}

void need_verbs_module() {
  if (::access(built("lib/parley/verbs.so").c_str(), F_OK) != 0) {
    skip("this build has no verbs module");
  }
}

detail::rdma_port real_port() {
  for (const detail::rdma_port& port : detail::list_rdma_ports()) {
    if (port.obstacles.empty()) return port;
  }
  skip("no usable RDMA port: run this under tools/rdma-testbed");
}

std::uint64_t device_counter(const std::string& name) {
  const detail::rdma_port port = real_port();
  // The kernel serves a counter from its cache for 10 ms.
  std::this_thread::sleep_for(std::chrono::milliseconds{20});
  std::ifstream file{fmt::format("/sys/class/infiniband/{}/ports/{}/hw_counters/{}", port.device,
                                 port.number, name)};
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
