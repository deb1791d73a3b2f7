#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/rdma_ports.hpp"
#include "parley/component/answer.hpp"
#include "parley/component/job.hpp"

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
  bool user_chose_transports = false;  ///< `UCX_TLS` is set.
  bool user_chose_devices = false;     ///< `UCX_NET_DEVICES` is set.
};

/// What this rank knows without UCX.
struct surroundings {
  job ranks;
  std::vector<rdma_port> ports = {};
  capability required = capability::none;  ///< Of traffic between hosts.
  std::optional<finding> cannot_pin = {};  ///< The locked-memory limit is too low for UCX's RDMA.
};

bool is_tcp(const resource& used);

/// The resources in the text of `ucp_context_print_info`.
std::vector<resource> resources_in(std::string_view context_info);

/// The lanes in the text of `ucp_ep_print_info`. The one that carries messages comes first.
std::vector<resource> lanes_in(std::string_view endpoint_info);

/// `rc_verbs/mlx5_0:1, cma/memory`.
std::string to_text(const std::vector<resource>& resources);

/// The link behind a resource. The name is empty for memory.
device device_of(const resource& used, const std::vector<rdma_port>& ports);

/// The value for `UCX_NET_DEVICES`, if the job must use fewer devices than UCX would.
std::optional<std::string> narrowed_devices(const inventory& found, const surroundings& here);

/// Why UCX is not worth loading for a user who did not name it, if so.
std::optional<decline> rule_out(const surroundings& here);

/// The answer of the component's probe.
answer assess(const inventory& found, const surroundings& here, bool named);

}  // namespace parley::detail::ucx
