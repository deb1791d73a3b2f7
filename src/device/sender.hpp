#pragma once

#include <map>

#include "device/copier.hpp"
#include "device/mappings.hpp"

namespace parley::detail {

/// The side of a transfer that has the bytes. It does what the `device_receiver` asks for. Ranks
/// are the job's, and the lane is held.
class device_sender {
 public:
  /// What a report says of a transfer that carries a tagged message.
  struct message_facts {
    const operation* owner;
    match_key to;
  };

  device_sender(lane_context& context, device_copier& copier, device_mappings& mappings);

  /// Borrows `data` until `done`. The caller gets the ticket to `peer`, which is not lost.
  device_ticket offer(int peer, const located_buffer& data, step_callback done,
                      std::optional<message_facts> message = {});

  /// What this rank has offered to itself. Null if that has ended.
  [[nodiscard]] const located_buffer* find_offer(std::uint64_t id) const;

  void on_notice(int peer, const transfer_notice& said);
  void list_transfers(std::vector<open_transfer>& all) const;

  /// Fails the transfers to `peer`, which may be `any_rank`.
  void abandon(int peer, errc cause);

 private:
  struct transfer {
    std::uint64_t id;
    int peer;
    located_buffer data;
    step_callback done;
    std::optional<message_facts> message;  // until the receiver's first word
    std::vector<std::shared_ptr<void>> exports = {};
    int steps = 0;  // that use `data`
    bool is_over = false;
    step_outcome outcome = {};
  };

  using shared_transfer = std::shared_ptr<transfer>;

  void push(const shared_transfer& sent, const transfer_notice& wish);
  void send_chunk(const shared_transfer& sent, const transfer_notice& wish);
  void stage_chunk(const shared_transfer& sent, const transfer_notice& wish);

  /// Counts a step, which the result ends.
  step_callback begin_step(const shared_transfer& sent);
  void end(const shared_transfer& sent, const step_outcome& outcome);

  lane_context& context_;
  device_copier& copier_;
  device_mappings& mappings_;
  record_channel<transfer_notice> notices_;
  std::map<std::uint64_t, shared_transfer> transfers_;
  std::uint64_t last_id_ = 0;

  // The pinned ranges that peers are reading, by peer, transfer and position.
  std::map<std::tuple<int, std::uint64_t, std::uint64_t>, std::shared_ptr<std::byte>> lent_;
};

/// Whether messaging can take it as it lies.
bool may_go_directly(const lane_context& context, const located_buffer& data);

}  // namespace parley::detail
