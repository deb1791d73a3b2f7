#pragma once

#include "device/folds.hpp"
#include "device/messages.hpp"

namespace parley::detail {

/// All that one lane does with buffers on devices. A rank that uses no GPU has one too, since
/// others may send to it from theirs. It starts and allocates nothing before the first such buffer.
class device_service final : public service, private event_source {
 public:
  device_service(lane_context& context, local_selection& selectors);

  [[nodiscard]] counters::device_traffic count() const;

  void on_peer_lost(int rank) override;
  void describe_waits(wait_report& report) const override;
  [[nodiscard]] bool is_sending() const override { return !is_idle(); }
  [[nodiscard]] bool has_running_code() const override { return queue.is_waiting(); }
  void release() override;

  device_queue queue;
  device_scratch scratch;
  device_copier copier;
  device_mappings mappings;
  device_sender sender;
  device_receiver receiver;
  device_folds folds;

 private:
  /// Takes part in the lane's draining, and stops before messaging does.
  struct member_of_lane final : instance {
    explicit member_of_lane(device_service& service) : owner(service) {}
    [[nodiscard]] bool is_idle() const override { return owner.is_idle(); }
    void stop() override { owner.stop_transfers(); }

    device_service& owner;
  };

  int poll() override;
  duration arm() override;
  [[nodiscard]] bool is_idle() const noexcept;
  void abandon(int peer, errc cause);
  void stop_transfers();

  lane& home_;
  device_messages messages_;
  member_of_lane member_{*this};
};

}  // namespace parley::detail
