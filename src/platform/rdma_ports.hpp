#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "parley/component/finding.hpp"

// What the kernel says of this host's RDMA hardware. It needs no libibverbs, which has side effects
// and leaves out without a word the devices that it cannot use.
namespace parley::detail {

struct rdma_port {
  std::string device;  ///< `mlx5_0`.
  int number = 1;
  std::string state;  ///< `active`, `down`, `init` or `armed`.
  std::string link;   ///< `InfiniBand`, `RoCE` or `iWARP`.
  double gigabits_per_second = 0;

  /// Why this process cannot use the port: `rdma.port_down`, `rdma.device_file`,
  /// `rdma.no_provider` (for the system's libibverbs), `rdma.no_gid` or `rdma.memlock`.
  std::vector<finding> obstacles = {};

  std::string local_cpus = {};  ///< Those near the device, as `0-15,32-47`; empty if unknown.
  std::string subnet = {};      ///< InfiniBand's prefix. Ports of two subnets are not joined.

  /// `mlx5_0:1`.
  [[nodiscard]] std::string name() const { return device + ':' + std::to_string(number); }
  [[nodiscard]] bool is_active() const { return state == "active"; }
  [[nodiscard]] bool is_infiniband() const { return link == "InfiniBand"; }

  friend bool operator==(const rdma_port&, const rdma_port&) = default;
};

/// All ports, by device and number, as `sys`, `dev` and `etc` under the folder `root` show them.
std::vector<rdma_port> list_rdma_ports(const std::string& root);

/// The ports of this host. `SYSFS_PATH`, which libibverbs obeys too, moves the root to its parent.
std::vector<rdma_port> list_rdma_ports();

/// An adapter that is at its best through libfabric.
struct fabric_device {
  std::string name;      ///< `cxi0`.
  std::string provider;  ///< `cxi`, `efa`, `opx` or `psm3`.
  std::string link;      ///< `Slingshot`, `EFA`, `Omni-Path` or `RoCE`.
  double gigabits_per_second = 0;
  std::string local_cpus = {};
};

/// This host's, but for those whose port is down.
std::vector<fabric_device> list_fabric_devices();

bool has_active_port(const std::vector<rdma_port>& ports);

inline constexpr std::string_view memlock_remedy =
    "raise the locked-memory limit (ulimit -l unlimited, or memlock in /etc/security/limits.conf)";

/// How many bytes this process may pin.
std::size_t locked_memory_limit();

/// An `rdma.memlock` finding if this process may not pin `needed` bytes.
std::optional<finding> check_locked_memory(std::size_t needed);

inline constexpr std::string_view port_passed_over = "rdma.port_passed_over";

/// The finding of that code, for an offer that leaves out an active port which is faster than all
/// that it has, although the user did not ask for that. Selection makes one warning of all these.
finding passed_over(const rdma_port& port, const finding& cause);

}  // namespace parley::detail
