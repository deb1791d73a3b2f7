#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "parley/component/transport.hpp"
#include "platform/rdma_ports.hpp"

// What the front of `transport/verbs` and its module know of each other.
namespace parley::detail::verbs {

inline constexpr std::uint16_t partition_mask = 0x7fff;

/// The user's settings; the front's parameters describe them.
struct tuning {
  int gid_index;
  std::uint16_t partition_key;
  std::uint8_t service_level;
  std::uint8_t traffic_class;
  bool relaxes_ordering;
  std::size_t cache_limit;
  std::size_t packet_limit;
  std::uint32_t receive_buffers;
  std::uint32_t credits;
  std::size_t rdma_threshold;
  duration connect_timeout;
  bool has_default_timeout;
  bool has_other_port = false;
  std::uint8_t key_shift = 0;  ///< A second port's keys take the upper half of a `remote_memory`'s.
};

/// What a port that works can do.
struct port_abilities {
  bool shares_receives;
  bool caches_ordinary_memory;
};

/// Both throw `failure` if the port cannot be used.
struct entry {
  port_abilities (*try_port)(const rdma_port&, const tuning&);
  std::unique_ptr<transport> (*activate)(const rdma_port&, const tuning&, const activation&);
};

}  // namespace parley::detail::verbs
