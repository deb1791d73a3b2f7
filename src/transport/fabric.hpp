#pragma once

#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "transport/transport.hpp"

namespace parley::detail {

/// What `control::open("transport")` gives: the transports that won a pair with this rank, and
/// which of them serves each peer. The control plane starts and stops them. Use with the lane held.
class fabric final : public instance {
 public:
  struct member {
    std::shared_ptr<transport> carrier;
    reporter log;
  };

  /// `choose` gives the index of the member that serves a peer.
  fabric(std::vector<member> members, std::function<std::size_t(int peer)> choose)
      : members_(std::move(members)), choose_(std::move(choose)) {}

  void deliver_to(packet_sink& sink) {
    for (const member& each : members_) each.carrier->deliver_to(sink);
  }

  link& connect(int peer) {
    const member& chosen = members_.at(choose_(peer));
    chosen.log.used(peer);
    return chosen.carrier->connect(peer);
  }

  [[nodiscard]] path path_to(int peer) const {
    return members_.at(choose_(peer)).carrier->path_to(peer);
  }

 private:
  std::vector<member> members_;
  std::function<std::size_t(int)> choose_;
};

}  // namespace parley::detail
