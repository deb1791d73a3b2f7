#pragma once

#include "device/sender.hpp"
#include "device/ways.hpp"

namespace parley::detail {

/// The side of a transfer that has the room. It chooses the way. Ranks are the job's, and the lane
/// is held.
///
/// A GPU takes over 100 µs to switch between processes. So of two ranks that share one, the lower
/// does the copies in both directions.
class device_receiver {
 public:
  device_receiver(lane_context& context, device_copier& copier, device_mappings& mappings,
                  device_sender& sender);

  /// Fills `room` with the first of the bytes, and lets their sender go. An empty one takes none.
  void fetch(int peer, const device_ticket& ticket, const located_buffer& room, step_callback done);

  void on_notice(int peer, const transfer_notice& said);
  void list_transfers(std::vector<open_transfer>& all) const;
  [[nodiscard]] bool is_idle() const noexcept { return transfers_.empty(); }

  /// The rank that last copied into that context's memory on its own GPU, if any has.
  [[nodiscard]] std::optional<int> copier_for(const device_context& context) const;

  void count(device_way way, std::size_t bytes);
  [[nodiscard]] const device_way_counts& counts() const noexcept { return counts_; }

  /// Fails the transfers from `peer`, which may be `any_rank`.
  void abandon(int peer, errc cause);

 private:
  struct staged_chunk {
    std::size_t bytes;
    step_callback done;
  };

  struct transfer {
    int peer;
    std::uint64_t id;
    located_buffer room;
    std::size_t longest_chunk;
    step_callback done;
    std::vector<std::shared_ptr<void>> exports = {};
    bool awaits_push = false;
    bool shares_device = false;
    step_outcome abandoned = {};

    // By position.
    std::map<std::size_t, operation*> receives = {};
    std::map<std::size_t, staged_chunk> awaited = {};
  };

  using shared_transfer = std::shared_ptr<transfer>;

  bool try_mapping(const shared_transfer& wanted, const device_ticket& ticket);
  [[nodiscard]] device_way pipeline_for(const transfer& wanted, const device_ticket& ticket) const;
  void run_pipeline(const shared_transfer& wanted, device_way why);
  void receive_chunk(const shared_transfer& wanted, std::size_t position, std::size_t bytes,
                     const step_callback& done);
  void receive_message(const shared_transfer& wanted, transfer_notice::kind wish,
                       std::size_t position, const buffer_view& room, step_callback done);
  void on_filled(const shared_transfer& wanted, const transfer_notice& said);
  void abandon(const shared_transfer& wanted, const step_outcome& cause);
  step_callback ending(const shared_transfer& wanted);

  lane_context& context_;
  device_copier& copier_;
  device_mappings& mappings_;
  device_sender& sender_;
  record_channel<transfer_notice> notices_;
  bool shares_pinned_memory_;
  std::map<std::pair<int, std::uint64_t>, shared_transfer> transfers_;
  std::map<const device_context*, int> copiers_;
  std::set<int> unmapped_stagings_;  // the peers whose chunks must come as messages
  int last_tag_ = 0;
  device_way_counts counts_{};
};

}  // namespace parley::detail
