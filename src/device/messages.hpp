#pragma once

#include "device/receiver.hpp"

namespace parley::detail {

/// The envelope of a message whose bytes are on a device. It is an active message, and those keep
/// their place among the tagged ones.
struct device_envelope {
  std::uint32_t context;
  int tag;
  std::uint64_t size;
  bool is_eager;       ///< Its sender must not have to wait for a receive.
  std::string ticket;  ///< A `device_ticket`.
};

template <>
inline constexpr auto fields_of<device_envelope> =
    std::tuple{&device_envelope::context, &device_envelope::tag, &device_envelope::size,
               &device_envelope::is_eager, &device_envelope::ticket};

/// Tagged messages with a buffer on a device, at either end.
///
/// Every such message waits at its sender, since copying it out costs more than the transfer. But
/// programs rely on short sends not waiting for a receive. So a short one that no receive takes
/// soon is fetched into host memory.
class device_messages final : public device_messaging {
 public:
  device_messages(lane_context& context, device_queue& queue, device_copier& copier,
                  device_sender& sender, device_receiver& receiver);

  operation* send(match_key to, const const_buffer_view& data, bool is_synchronous) override;
  operation* receive(match_key from, const buffer_view& room,
                     const std::function<void(receive_operation&)>& prepare) override;
  void fetch(receive_operation& matched, bytes_view ticket) override;
  void read(writable_bytes to, const const_buffer_view& from) override;
  void list_transfers(std::vector<open_transfer>& all) const override;

  /// Fetches the short messages that have waited long enough, and returns how many.
  int poll();

  /// When the next one has; the clock's end if none waits.
  [[nodiscard]] clock::time_point next_due() const noexcept { return next_due_; }

 private:
  class device_receive;

  void on_envelope(int source, const device_envelope& said);

  lane_context& context_;
  device_queue& queue_;
  device_copier& copier_;
  device_sender& sender_;
  device_receiver& receiver_;
  record_channel<device_envelope> envelopes_;

  // The short ones that have not matched, by sender and ticket.
  std::map<std::pair<int, std::string>, clock::time_point> due_;
  clock::time_point next_due_ = clock::time_point::max();
};

}  // namespace parley::detail
