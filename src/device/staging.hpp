#pragma once

#include <deque>

#include "base/free_ranges.hpp"
#include "device/queue.hpp"
#include "platform/peer_arenas.hpp"

namespace parley::detail {

/// Pinned host memory, through which the chunks of a pipeline pass in one direction. Pinning takes
/// far longer than a transfer, so it is done once. Other ranks of the host can map it. The lane is
/// held, also where a range is dropped.
///
/// A range on the way to the host waits only for a receiver that has room already. One on the way
/// from it waits only for such a range. So no ranks wait for each other in a circle.
class staging_pool {
 public:
  /// It is null if the pool has stopped.
  using range_callback = std::function<void(std::shared_ptr<std::byte>)>;

  /// Throws.
  staging_pool(device_context& context, std::size_t size);

  /// Serves in order. `bytes` is at most the size.
  void take(std::size_t bytes, range_callback taken);

  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  [[nodiscard]] const arena_address& address() const noexcept { return address_; }
  [[nodiscard]] std::size_t offset_of(const std::byte* range) const noexcept {
    return static_cast<std::size_t>(range - memory_.get());
  }

  void stop();

 private:
  void serve();

  std::size_t size_;
  descriptor file_;
  arena_address address_;
  std::shared_ptr<std::byte> memory_;
  free_ranges free_;
  std::deque<std::pair<std::size_t, range_callback>> waiting_;
  bool is_serving_ = false;
};

}  // namespace parley::detail
