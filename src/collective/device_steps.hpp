#pragma once

#include <deque>
#include <functional>
#include <vector>

#include "device/queue.hpp"
#include "parley/detail/collective_call.hpp"

namespace parley::detail {

class collective;
class device_service;
struct team;

/// Takes the steps of a collective that has buffers on a device, so that the algorithms need not
/// know. The lane is held.
///
/// An algorithm counts on a copy having ended when its next step begins. On a device it ends later,
/// so the steps that follow it wait in a queue.
class device_steps {
 public:
  explicit device_steps(collective& run);

  void send(team ranks, int to, const const_buffer_view& data);
  void receive(team ranks, int from, const buffer_view& room);
  void copy(const buffer_view& to, const const_buffer_view& from);

  /// Only for a built-in operation, on aligned operands on the device.
  void fold(bytes_view left, bytes_view right, writable_bytes out);

  /// Lives as long as this. Without a `context`, or once the collective has failed, it is on the
  /// host.
  writable_bytes scratch(device_context* where, std::size_t bytes);

  /// A step that waits for no other.
  void start_copy(const located_buffer& to, const located_buffer& from);

  void fail(const step_outcome& outcome) noexcept;

  device_service& devices;
  device_context* context = nullptr;  ///< In which an algorithm gets its scratch memory.

  /// Whether the other ranks still need this one after each fold, so that one of them may do it.
  bool may_delegate = false;

 private:
  void in_order(std::function<void()> step);
  void take_waiting();

  /// Begins a step that holds back the later ones, and returns what ends it.
  step_callback begin_exclusive();

  /// On the host, and empty, if the collective has failed or does so now.
  located_buffer classify(const const_buffer_view& given);

  collective& run_;
  std::deque<std::function<void()>> waiting_;
  bool is_busy_ = false;
  bool is_taking_ = false;
  std::vector<std::shared_ptr<void>> scratch_;
};

/// What a device can do of the call's operation; nothing for any other.
std::optional<arithmetic> device_arithmetic(const collective_call& call) noexcept;

}  // namespace parley::detail
