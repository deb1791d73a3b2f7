#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "parley/component/answer.hpp"
#include "parley/component/job.hpp"
#include "parley/verdict.hpp"
#include "platform/rdma_ports.hpp"

// What UCX has, and what follows from that. Nothing here calls UCX.
namespace parley::detail::ucx {

/// One of UCX's transports on one device, in UCX's spelling: `rc_verbs` on `mlx5_0:1`.
struct resource {
  std::string transport;
  std::string device;

  friend bool operator==(const resource&, const resource&) = default;
};

/// What UCX finds under the user's settings.
struct inventory {
  std::vector<resource> resources;
  std::optional<std::string> transport_list = {};  ///< `UCX_TLS`, if it is set.
  std::optional<std::string> device_list = {};     ///< `UCX_NET_DEVICES`, if it is set.
  std::vector<resource> unlisted = {};  ///< What UCX would have, if that list matches no device.
  bool lists_unused_rdma = false;  ///< Its endpoints took none of that, so `resources` lack it.
  bool can_sleep = true;           ///< Otherwise asking for wake-ups would cost it RDMA.
};

/// A worker pins its receive buffers, 38 MiB in one piece, only as it connects.
inline constexpr std::size_t pinned_by_worker = std::size_t{64} << 20U;

/// What this rank knows without UCX.
struct surroundings {
  job ranks;
  std::vector<rdma_port> ports = {};
  capability required = capability::none;  ///< Of traffic between hosts.
  std::optional<finding> cannot_pin = {};  ///< The locked-memory limit is too low for UCX's RDMA.
};

bool is_tcp(const resource& used);

/// Whether it is TCP or on an RDMA port.
bool is_network(const resource& used, const std::vector<rdma_port>& ports);

bool is_rdma(const resource& used, const std::vector<rdma_port>& ports);

/// The resources in the text of `ucp_context_print_info`.
std::vector<resource> resources_in(std::string_view context_info);

/// Which of an endpoint's lanes: all, or not those that only make and check the connection.
enum class lane_use { any, data };

/// The lanes in the text of `ucp_ep_print_info`. The one that carries messages comes first.
std::vector<resource> lanes_in(std::string_view endpoint_info, lane_use wanted = lane_use::any);

/// `rc_verbs/mlx5_0:1, cma/memory`.
std::string to_text(const std::vector<resource>& resources);

/// The link behind a resource. The name is empty for memory.
device device_of(const resource& used, const std::vector<rdma_port>& ports);

/// The path that consists of `wires`, which may repeat. The first stays first.
path path_over(std::vector<resource> wires, const std::vector<rdma_port>& ports);

/// The host's fastest active port, if UCX drives it and the user left the choice to UCX.
std::optional<device> expected_port(const inventory& found, const surroundings& here);

/// A finding if two ranks expect ports of one link type, and their `lanes` take none as fast.
std::optional<finding> check_lanes(const std::vector<resource>& lanes, const device& expected,
                                   const device& peers, const std::vector<rdma_port>& ports);

/// The value for `UCX_NET_DEVICES`, if the job must use fewer devices than UCX would.
std::optional<std::string> narrowed_devices(const inventory& found, const surroundings& here);

/// Why UCX is not worth loading for a user who did not name it, if so.
std::optional<decline> rule_out(const surroundings& here);

/// The answer of the component's probe.
answer assess(const inventory& found, const surroundings& here, bool named);

}  // namespace parley::detail::ucx
