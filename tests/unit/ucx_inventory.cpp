#include "platform/ucx/inventory.hpp"
#include "support/catch.hpp"

namespace parley::detail::ucx {
namespace {

const job one_host{.size = 2, .hosts = 1, .host_of = {0, 0}};
const job two_hosts{.size = 2, .hosts = 2, .host_of = {0, 1}};

const rdma_port infiniband{"mlx5_0", 1, "active", "InfiniBand", 200};
const rdma_port roce{"mlx5_1", 1, "active", "RoCE", 100};

const std::vector<resource> plain{
    {"self", "memory"}, {"tcp", "lo"}, {"tcp", "net7"}, {"sysv", "memory"}, {"cma", "memory"}};

inventory with_rdma() {
  inventory found{plain};
  for (const char* port : {"mlx5_0:1", "mlx5_1:1"}) {
    for (const char* transport : {"rc_verbs", "ud_verbs"}) {
      found.resources.push_back({transport, port});
    }
  }
  return found;
}

rdma_port with_obstacle(rdma_port port, const char* code) {
  port.obstacles.push_back({code, "the reason", "the remedy"});
  return port;
}

TEST_CASE("UCX's resources are read from its text, without those that only make connections") {
  CHECK(resources_in("#     component 0  :  self\n"
                     "#      resource 0  :  md 0  dev 0  flags -- self/memory0\n"
                     "#      resource 9  :  md 1  dev 1  flags -s tcp/eth0.12\n"
                     "#      resource 10 :  md 2  dev 2  flags -- rc_verbs/rxe0:1\n"
                     "#      resource 11 :  md 2  dev 2  flags a- ud_verbs/rxe0:1\n") ==
        std::vector<resource>{{"self", "memory0"}, {"tcp", "eth0.12"}, {"rc_verbs", "rxe0:1"}});
}

TEST_CASE("of an endpoint's lanes, the one that carries messages comes first") {
  CHECK(lanes_in("#   peer: <no debug data>\n"
                 "#   lane[0]:  4:tcp/eth0.12.0 md[4]   -> md[4]/tcp/sysdev[255] am_bw#0\n"
                 "#   lane[1]: 12:rc_verbs/mlx5_0:1.1 md[2] -> md[2]/ib/sysdev[255] am wireup\n") ==
        std::vector<resource>{{"rc_verbs", "mlx5_0:1"}, {"tcp", "eth0.12"}});
}

TEST_CASE("UCX offers RDMA and InfiniBand only if it drives such a port") {
  const surroundings here{two_hosts, {infiniband, roce}};
  inventory found = with_rdma();
  const auto both = std::get<offer>(assess(found, here, false));
  CHECK(both.priority == 60);
  CHECK(has(both.capabilities, capability::rdma | capability::infiniband));
  CHECK(both.devices == std::vector<device>{{"lo", "loopback"},
                                            {"net7", "Ethernet"},
                                            {"mlx5_0:1", "InfiniBand", 200},
                                            {"mlx5_1:1", "RoCE", 100}});

  std::erase_if(found.resources, [](const resource& each) { return each.device == "mlx5_0:1"; });
  const auto only_roce = std::get<offer>(assess(found, here, false));
  CHECK(has(only_roce.capabilities, capability::rdma));
  CHECK_FALSE(has(only_roce.capabilities, capability::infiniband));
}

TEST_CASE("UCX with nothing better than TCP declines unless it is named") {
  const surroundings here{two_hosts, {roce}};
  const auto unexplained = std::get<decline>(assess({plain}, here, false));
  CHECK(unexplained.code == "ucx.no_rdma");
  CHECK(unexplained.strands_rdma);

  const auto chosen = std::get<decline>(assess({plain, "tcp,sm"}, here, false));
  CHECK(chosen.reason.find("UCX_TLS=tcp,sm") != std::string::npos);
  CHECK_FALSE(chosen.strands_rdma);

  const auto named = std::get<offer>(assess({plain}, here, true));
  CHECK(has(named.capabilities, capability::reaches_network));
  CHECK_FALSE(has(named.capabilities, capability::rdma));
}

TEST_CASE("a named UCX that cannot reach the other ranks declines with a remedy") {
  const inventory local{{{"self", "memory"}, {"posix", "memory"}, {"tcp", "lo"}}, "sm,tcp"};
  CHECK(std::holds_alternative<offer>(assess(local, {one_host}, true)));
  CHECK(std::get<decline>(assess(local, {two_hosts}, true)).code == "ucx.no_transport");

  const inventory alone{{{"self", "memory"}, {"cma", "memory"}}, "self,cma"};
  CHECK(std::holds_alternative<offer>(assess(alone, {job{}}, true)));
  CHECK_FALSE(std::get<decline>(assess(alone, {one_host}, true)).remedy.empty());
}

TEST_CASE("on one host UCX keeps to loopback unless the user chose otherwise") {
  const surroundings here{one_host, {infiniband, roce}};
  inventory found = with_rdma();
  CHECK(narrowed_devices(found, here) == "lo");
  found.transport_list = "all";
  CHECK(narrowed_devices(found, here) == "lo,mlx5_0:1,mlx5_1:1");
  found.device_list = "all";
  CHECK_FALSE(narrowed_devices(found, here));
}

TEST_CASE("a requirement takes from UCX every device that does not meet it") {
  surroundings here{two_hosts, {infiniband, roce}};
  CHECK_FALSE(narrowed_devices(with_rdma(), here));
  here.required = capability::rdma;
  CHECK(narrowed_devices(with_rdma(), here) == "mlx5_0:1,mlx5_1:1");
  here.required = capability::infiniband;
  CHECK(narrowed_devices(with_rdma(), here) == "mlx5_0:1");
}

TEST_CASE("UCX is worth loading only for several hosts and a port that it could use") {
  CHECK(rule_out({one_host, {infiniband}})->code == "ucx.not_needed");
  CHECK(rule_out({two_hosts})->code == "ucx.no_rdma");
  CHECK_FALSE(rule_out({two_hosts, {with_obstacle(roce, "rdma.no_provider")}}));

  rdma_port down = with_obstacle(infiniband, "rdma.port_down");
  down.state = "down";
  CHECK_FALSE(rule_out({two_hosts, {down, roce}}));
  CHECK_FALSE(rule_out({two_hosts, {down}})->strands_rdma);
  CHECK(rule_out({two_hosts, {down, with_obstacle(roce, "rdma.memlock")}}) ==
        decline{"rdma.memlock", "the reason", "the remedy", true});
}

TEST_CASE("a path has each wire that carries data once, and names all their devices") {
  const std::vector<resource> lanes = lanes_in(
      "#   lane[0]: 1:ud_verbs/mlx5_2:1.0 md[1] -> md[1]/ib/sysdev[255] keepalive wireup\n"
      "#   lane[1]: 2:rc_verbs/mlx5_0:1.0 md[2] -> md[2]/ib/sysdev[255] rma_bw#0\n"
      "#   lane[2]: 2:rc_verbs/mlx5_0:1.1 md[2] -> md[2]/ib/sysdev[255] rma_bw#1 wireup\n"
      "#   lane[3]: 3:rc_verbs/mlx5_1:1.0 md[3] -> md[3]/ib/sysdev[255] am\n",
      lane_use::data);
  const path way = path_over(lanes, {infiniband, roce});
  CHECK(way.device == "mlx5_1:1,mlx5_0:1");
  CHECK(way.wires == std::vector<path::wire>{{"rc_verbs", "mlx5_1:1", "RoCE", 100},
                                             {"rc_verbs", "mlx5_0:1", "InfiniBand", 200}});
  CHECK(path_over({lanes.front()}, {roce}) == path{"ucx", "rc_verbs", "mlx5_1:1", "RoCE", 100});
}

TEST_CASE("UCX's offer tells of a faster port that it lacks, unless the user left that out") {
  const surroundings here{two_hosts, {with_obstacle(infiniband, "rdma.device_file"), roce}};
  inventory found = with_rdma();
  const auto findings = [&] { return std::get<offer>(assess(found, here, false)).findings; };
  CHECK(findings().empty());

  std::erase_if(found.resources, [](const resource& each) { return each.device == "mlx5_0:1"; });
  const std::vector expected{passed_over(infiniband, here.ports[0].obstacles[0])};
  CHECK(findings() == expected);
  found.transport_list = "rc,sm,self";
  found.device_list = "mlx5_0:1,mlx5_1:1";
  CHECK(findings() == expected);
  found.device_list = "mlx5_1:1";
  CHECK(findings().empty());
}

TEST_CASE("a connection that UCX makes without the port that both ends expect is a finding") {
  const surroundings here{two_hosts, {infiniband, roce}};
  const device expected = expected_port(with_rdma(), here).value();
  CHECK(expected.name == "mlx5_0:1");
  CHECK(check_lanes({{"tcp", "net7"}}, expected, expected, here.ports));
  CHECK(check_lanes({{"rc_verbs", "mlx5_1:1"}}, expected, expected, here.ports));
  CHECK_FALSE(check_lanes({{"rc_verbs", "mlx5_1:1"}, {"rc_verbs", "mlx5_0:1"}}, expected, expected,
                          here.ports));
  CHECK_FALSE(check_lanes({{"tcp", "net7"}}, expected, {"other", "RoCE", 200}, here.ports));
}

}  // namespace
}  // namespace parley::detail::ucx
