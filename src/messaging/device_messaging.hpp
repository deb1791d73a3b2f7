#pragma once

#include <functional>
#include <vector>

#include "messaging/receive_operation.hpp"
#include "parley/component/bytes.hpp"

namespace parley::detail {

struct open_transfer;

/// The layer that moves the messages whose buffer is on a device, as messaging and groups see it.
/// Such a message shares the matcher and the order of all others. The lane is held.
class device_messaging {
 public:
  virtual operation* send(match_key to, const const_buffer_view& data, bool is_synchronous) = 0;

  /// Any `prepare` is given the receive before that is posted, and may set its `scope`. It is not
  /// called if the buffer is refused.
  virtual operation* receive(match_key from, const buffer_view& room,
                             const std::function<void(receive_operation&)>& prepare) = 0;

  /// As `matcher::owner::fetch`, for a message that a device sends. The room may be any.
  virtual void fetch(receive_operation& matched, bytes_view ticket) = 0;

  /// Copies a device's bytes, and waits for that.
  virtual void read(writable_bytes to, const const_buffer_view& from) = 0;

  virtual void list_transfers(std::vector<open_transfer>& all) const = 0;

 protected:
  ~device_messaging() = default;
};

}  // namespace parley::detail
