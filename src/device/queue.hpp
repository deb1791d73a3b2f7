#pragma once

#include <deque>
#include <map>

#include "device/steps.hpp"
#include "memory/memory.hpp"
#include "selection/local_selection.hpp"

namespace parley::detail {

/// A buffer that has been checked. It keeps the layout.
struct located_buffer {
  located_buffer() = default;

  /// One in host memory.
  explicit located_buffer(const const_buffer_view& given)
      : view(const_cast<std::byte*>(given.origin), given.size, given.shape),
        shape(given.keep_shape()) {}

  [[nodiscard]] bool is_on_device() const noexcept { return view.is_on_device(); }
  [[nodiscard]] device_context& context() const noexcept { return *allocation.context; }

  [[nodiscard]] located_buffer first(std::size_t bytes) const {
    located_buffer start = *this;
    start.view.size = bytes;
    return start;
  }

  buffer_view view;  ///< Only as writable as the buffer.
  std::shared_ptr<const layout> shape;
  device_allocation allocation;
  std::shared_ptr<void> owner;  ///< Of the memory, if that is Parley's.
};

/// A lane's way to the devices. It starts the memory component at the first need, and polls for the
/// ends of work on streams. The lane is held.
class device_queue {
 public:
  using direction = device_context::direction;

  device_queue(lane& home, local_selection& selectors) : home_(home), selectors_(selectors) {}

  // For the service, which is the lane's event source.

  int poll();
  [[nodiscard]] duration longest_nap() const;

  /// Is called when there is something to poll for.
  std::function<void()> on_busy;

  /// Throws `errc::device_failed`.
  memory& component();

  /// Pinned memory that is said to be on a device counts as the host's. Throws likewise unless the
  /// driver knows all of such a buffer.
  located_buffer locate(const const_buffer_view& given);

  /// The same for one whose kind only the driver knows.
  located_buffer classify(const const_buffer_view& given);

  /// Calls `work`, which queues something in that direction, and `done` once that has ended.
  void submit(device_context& context, direction way, const std::function<void()>& work,
              step_callback done);

  /// For a mark of the program's work. `key` names the wait for `withdraw`.
  void await(const stream_mark& mark, const void* key, step_callback done);

  /// Ends such a wait with `errc::cancelled`.
  void withdraw(std::uint64_t stream, const void* key);

  [[nodiscard]] bool has_own_work() const noexcept { return own_work_ != 0; }
  [[nodiscard]] bool is_waiting() const noexcept { return !streams_.empty(); }
  [[nodiscard]] bool is_stopped() const noexcept { return is_stopped_; }

  /// Waits for Parley's own work, since that borrows buffers. All else fails with `errc::closed`.
  void stop();

  /// Without the lane, once nothing refers to a context any more.
  void release() noexcept { component_.reset(); }

 private:
  struct waiting_step {
    stream_mark mark;
    const void* key;  // null for Parley's own work
    step_callback done;
  };

  lane& home_;
  local_selection& selectors_;
  std::shared_ptr<memory> component_;
  std::map<std::uint64_t, std::deque<waiting_step>> streams_;  // none is empty
  std::size_t own_work_ = 0;
  clock::time_point last_change_;
  bool is_stopped_ = false;
};

}  // namespace parley::detail
