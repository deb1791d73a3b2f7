#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "parley/component/transport.hpp"
#include "platform/rdma_ports.hpp"

// What the front of `transport/verbs` and its module know of each other.
namespace parley::detail::verbs {

/// The user's settings; the front's parameters describe them.
struct tuning {
  int gid_index;
  std::size_t packet_limit;
  std::uint32_t receive_buffers;
  std::uint32_t credits;
  std::size_t rdma_threshold;
  duration connect_timeout;
};

/// Both throw `failure` if the port cannot be used.
struct entry {
  void (*try_port)(const rdma_port&, const tuning&);
  std::unique_ptr<transport> (*activate)(const rdma_port&, const tuning&, const activation&);
};

}  // namespace parley::detail::verbs
