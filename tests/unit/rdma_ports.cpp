#include "platform/rdma_ports.hpp"

#include <unistd.h>

#include "support/catch.hpp"
#include "support/rdma.hpp"

namespace parley::test {
namespace {

using detail::finding;
using detail::list_rdma_ports;

/// The one obstacle of the host's one port, apart from this process's own limit.
finding only_obstacle(const made_up_host& host) {
  const auto ports = list_rdma_ports(host.path());
  REQUIRE(ports.size() == 1);
  std::vector<finding> found = ports[0].obstacles;
  std::erase_if(found, [](const finding& each) { return each.code == "rdma.memlock"; });
  REQUIRE(found.size() == 1);
  return found[0];
}

}  // namespace

TEST_CASE("a host without RDMA devices has no ports") {
  CHECK(list_rdma_ports(made_up_host{}.path()).empty());
}

TEST_CASE("the survey gives each port's name, state, link and speed, in order") {
  const made_up_host host;
  host.add({.device = "rxe0", .rate = "2.5 Gb/sec (1X SDR)"});
  host.add({.number = 10, .link_layer = "InfiniBand", .state = "2: INIT"});
  host.add({.number = 2, .link_layer = "InfiniBand"});
  host.add({.device = "siw0"});
  host.write("sys/class/infiniband/siw0/node_type", "4: RNIC\n");

  const auto ports = list_rdma_ports(host.path());
  REQUIRE(ports.size() == 4);
  CHECK(ports[0].name() == "mlx5_0:2");
  CHECK(ports[0].is_active());
  CHECK(ports[0].is_infiniband());
  CHECK(ports[0].gigabits_per_second == 200);
  CHECK(ports[1].name() == "mlx5_0:10");
  CHECK(ports[1].state == "init");
  CHECK(ports[2].link == "RoCE");
  CHECK(ports[2].gigabits_per_second == 2.5);
  CHECK(ports[3].link == "iWARP");
}

TEST_CASE("each fault of a port has its remedy") {
  const made_up_host host;
  const auto expect = [&](const std::string& code, const std::string& remedy) {
    const finding found = only_obstacle(host);
    CAPTURE(found.reason, found.remedy);
    CHECK(found.code == code);
    CHECK(contains(found.reason, "mlx5_0"));
    CHECK(contains(found.remedy, remedy));
  };

  SECTION("an Ethernet port is down, and so has no GID either") {
    host.add({.state = "1: DOWN", .gid = ""});
    expect("rdma.port_down", "ip link");
  }
  SECTION("an InfiniBand port has no cable") {
    host.add({.link_layer = "InfiniBand", .state = "1: DOWN"});
    expect("rdma.port_down", "cable");
  }
  SECTION("an InfiniBand fabric has no subnet manager") {
    host.add({.link_layer = "InfiniBand", .state = "2: INIT"});
    expect("rdma.port_down", "subnet manager");
  }
  SECTION("no GID") {
    host.add({.gid = "0000:0000:0000:0000:0000:0000:0000:0000"});
    expect("rdma.no_gid", "IP address");
  }
  SECTION("no provider") {
    host.add({});
    ::unlink(host.path("etc/libibverbs.d/mlx5.driver").c_str());
    expect("rdma.no_provider", "ibverbs-providers");
  }
  SECTION("no device file") {
    host.add({});
    ::unlink(host.path("dev/infiniband/uverbs_mlx5_0").c_str());
    expect("rdma.device_file", "container");
  }
  SECTION("no kernel module for device files") {
    host.add({});
    ::unlink(host.path("sys/class/infiniband_verbs/uverbs_mlx5_0/ibdev").c_str());
    expect("rdma.device_file", "ib_uverbs");
  }
}

}  // namespace parley::test
