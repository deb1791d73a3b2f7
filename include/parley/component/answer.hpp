#pragma once

#include <string>
#include <variant>
#include <vector>

#include "parley/component/finding.hpp"

namespace parley::detail {

enum class capability : unsigned {
  none = 0,
  reaches_self = 1U << 0U,
  reaches_host = 1U << 1U,     ///< Other ranks of this host.
  reaches_network = 1U << 2U,  ///< Ranks of other hosts.
  rdma = 1U << 3U,
  infiniband = 1U << 4U,
  over_transports = 1U << 5U,  ///< It moves its data through the `transport` framework.
  needs_mapping = 1U << 6U,    ///< It reaches only memory that Parley allocates on this host.
};

constexpr capability operator|(capability left, capability right) {
  return static_cast<capability>(static_cast<unsigned>(left) | static_cast<unsigned>(right));
}

constexpr bool has(capability set, capability wanted) { return (set | wanted) == set; }

/// A network interface or an RDMA port.
struct device {
  std::string name;  ///< `eth0`, `mlx5_0:1`.
  std::string link;  ///< As in `parley::path`.
  double gigabits_per_second = 0;

  friend bool operator==(const device&, const device&) = default;
};

struct offer {
  int priority = 0;
  capability capabilities = capability::none;
  std::string merit = {};  ///< What it is good for, in a few words, for `parley explain`.
  std::vector<device> devices = {};
  std::vector<finding> findings = {};  ///< Warnings if it wins, shown at its first use.

  friend bool operator==(const offer&, const offer&) = default;
};

struct decline {
  std::string code;
  std::string reason;
  std::string remedy = {};
  /// An active RDMA port goes unused, which is worth a warning if TCP carries the traffic instead.
  bool strands_rdma = false;

  friend bool operator==(const decline&, const decline&) = default;
};

using answer = std::variant<offer, decline>;

}  // namespace parley::detail
