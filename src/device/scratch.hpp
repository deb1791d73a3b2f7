#pragma once

#include <vector>

#include "device/queue.hpp"

namespace parley::detail {

/// Host memory of Parley's own. Throws `std::bad_alloc`.
located_buffer host_scratch(std::size_t bytes);

/// Device memory of Parley's own. Allocating and exporting it take far longer than a collective, so
/// a block stays for a while after its last use. The lane is held.
class device_scratch {
 public:
  device_scratch(lane& home, device_queue& queue)
      : queue_(queue), timer_(home, [this] { review(); }) {}

  /// It is free again when the last copy of the result is gone. Throws.
  located_buffer take(device_context& context, std::size_t bytes);

  void stop() noexcept;

 private:
  struct block {
    // A count of one cannot rise without the lane, and its device work has been seen to end.
    [[nodiscard]] bool is_free() const noexcept { return whole.owner.use_count() == 1; }

    located_buffer whole;
    bool was_used = true;  // since the last review
  };

  void review();

  device_queue& queue_;
  review_timer timer_;
  std::vector<block> blocks_;
};

}  // namespace parley::detail
