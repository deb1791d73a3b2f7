#pragma once

#include "platform/ucx/module/context.hpp"

namespace parley::detail::ucx {

/// What an endpoint to another host gets. UCX lists a device even if no endpoint can take it.
enum class network_lanes {
  as_listed,
  rdma_without_wake_ups,  ///< As on EFA, which has no events.
  only_tcp,
};

/// Makes such an endpoint to this process, once, if `found` has an RDMA port that the job may need.
network_lanes try_network_lanes(const log_route& log, const inventory& found,
                                const surroundings& here);

}  // namespace parley::detail::ucx
