#pragma once

#include <string>

namespace parley {

/// The way that messages take to a peer.
struct path {
  std::string component;  ///< The messaging component: `native` or `ucx`.
  std::string transport;  ///< What it uses: `shm`, `tcp`, `rc_verbs`, …
  std::string device;     ///< `eth0`, `mlx5_0:1`, …; empty for memory.
  std::string link;       ///< `memory`, `loopback`, `Ethernet`, `RoCE` or `InfiniBand`.
  double gigabits_per_second = 0;  ///< The link's nominal speed; 0 if unknown.

  friend bool operator==(const path&, const path&) = default;
};

}  // namespace parley
