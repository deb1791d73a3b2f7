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
///
/// Two layers share the links. Packets go straight to the one that calls `deliver_to`, if any does,
/// and that passes on those of the other, the guest.
class fabric final : public instance, private packet_sink {
 public:
  struct member {
    std::shared_ptr<transport> carrier;
    reporter log;
    std::string name = {};
  };

  /// Returns false if the packet makes no sense.
  using guest = std::function<bool(int source, bytes_view payload)>;

  /// The header of all of the guest's packets.
  static constexpr std::uint64_t guest_header = 0xff;

  /// `choose` gives the index of the member that serves a peer.
  fabric(std::vector<member> members, std::function<std::size_t(int peer)> choose)
      : members_(std::move(members)), choose_(std::move(choose)) {
    deliver_to(*this);
  }

  void deliver_to(packet_sink& sink) {
    for (const member& each : members_) each.carrier->deliver_to(sink);
  }

  void set_guest(guest taker) { guest_ = std::move(taker); }

  /// Returns false unless the guest takes the packet.
  bool pass_to_guest(int source, std::uint64_t header, bytes_view payload) const {
    return header == guest_header && guest_ && guest_(source, payload);
  }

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

 private:
  void on_packet(int source, std::uint64_t header, bytes_view payload) override {
    if (pass_to_guest(source, header, payload)) return;
    members_.front().log.lost(source, {.code = "transport.bad_packet",
                                       .reason = "it sent a packet that makes no sense here",
                                       .remedy = "run the same build of Parley on all ranks"});
  }
  writable_bytes stream_target(int /*source*/) override { return {}; }
  void on_streamed(int /*source*/, std::size_t /*bytes*/) override {}

  std::vector<member> members_;
  std::function<std::size_t(int)> choose_;
  std::map<std::pair<int, const member*>, link*> links_;
  guest guest_;
};

}  // namespace parley::detail
