#pragma once

#include <memory>
#include <string>
#include <vector>

#include "parley/component/transport.hpp"

// What the front of `transport/libfabric` and its module know of each other.
namespace parley::detail::libfabric {

/// One way in which libfabric offers all that the transport needs.
struct domain {
  /// `tcp` for `tcp;ofi_rxm`.
  [[nodiscard]] std::string core() const { return provider.substr(0, provider.find(';')); }

  std::string provider;
  std::string name;
  std::string network;  ///< What libfabric calls the fabric.
  bool is_ipv6 = false;

  friend bool operator==(const domain&, const domain&) = default;
};

struct choice {
  domain taken;
  device behind;
  bool is_rdma = false;
  std::size_t equals = 1;  ///< Devices among which it is the nearest.
  bool may_sleep = false;  ///< On the provider's descriptor, if it gives one.
};

/// The user's settings; the front's parameters describe them.
struct tuning {
  std::size_t rdma_threshold;
  std::size_t cache_limit;
  duration connect_timeout;
};

/// All throw `failure`.
struct entry {
  /// In libfabric's order of preference. An empty `provider` asks all.
  std::vector<domain> (*survey)(const std::string& provider, const reporter& log);
  bool (*gives_descriptor)(const domain&, const reporter& log);
  std::unique_ptr<transport> (*activate)(const choice&, const tuning&, const activation&);
};

}  // namespace parley::detail::libfabric
