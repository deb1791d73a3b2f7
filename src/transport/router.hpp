#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "parley/component/transport.hpp"

namespace parley::detail {

/// What opening `transport` gives: the transports that won a pair with this rank, and which of
/// them serves each peer. The control plane starts and stops them. Use with the lane held.
class transport_router final : public instance, private packet_sink {
 public:
  struct member {
    std::shared_ptr<transport> carrier;
    reporter log;
    std::string name = {};
  };

  /// `choose` gives the index of the member that serves a peer.
  transport_router(std::vector<member> members, std::function<std::size_t(int peer)> choose)
      : members_(std::move(members)), choose_(std::move(choose)) {
    refuse_packets();
  }

  /// Until then, and after `refuse_packets`, the sender of a packet is lost.
  void deliver_to(packet_sink& sink) {
    for (const member& each : members_) each.carrier->deliver_to(sink);
  }

  void refuse_packets() { deliver_to(*this); }

  /// These two need no lane.
  [[nodiscard]] const std::vector<member>& members() const noexcept { return members_; }
  [[nodiscard]] const member& member_for(int peer) const { return members_.at(choose_(peer)); }

  /// May throw `failure`.
  link& connect(int peer) { return connect(peer, member_for(peer)); }

  link& connect(int peer, const member& chosen) {
    link*& way = links_[{peer, &chosen}];
    if (way == nullptr) {
      chosen.log.used(peer);
      way = &chosen.carrier->connect(peer);
    }
    return *way;
  }

  void close_links_to(int peer) noexcept {
    for (const member& each : members_) {
      if (const auto found = links_.find({peer, &each}); found != links_.end() && found->second) {
        found->second->close();
      }
    }
  }

  [[nodiscard]] path path_to(int peer) const { return member_for(peer).carrier->path_to(peer); }

  /// `source` has sent nonsense, and so is lost.
  void reject(int source) const {
    members_.front().log.lost(source, {.code = "transport.bad_packet",
                                       .reason = "it sent a packet that makes no sense here",
                                       .remedy = "run the same build of Parley on all ranks"});
  }

 private:
  void on_packet(int source, std::uint64_t /*header*/, bytes_view /*payload*/) override {
    reject(source);
  }

  std::vector<member> members_;
  std::function<std::size_t(int)> choose_;
  std::map<std::pair<int, const member*>, link*> links_;
};

}  // namespace parley::detail
