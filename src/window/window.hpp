#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "parley/component/bytes.hpp"
#include "parley/component/component.hpp"
#include "parley/detail/window_core.hpp"
#include "window/attached_memory.hpp"
#include "window/control.hpp"

// The `window` framework. Parts that are mapped into this process need no component, and neither do
// locks, notifications and fences. A component reaches the other parts.
namespace parley::detail {

class messaging;
class transport_router;

/// What every rank knows of one rank's part in a window.
struct window_member {
  int job_rank = 0;
  std::uint64_t id = 0;  ///< What that rank calls the window. It never uses an id twice.
  int place = -1;        ///< In the `host_control`, if it shares that with this rank.
};

/// What a component is told of a new window. Ranks are those of the window's group.
struct window_plan {
  std::vector<window_member> members;
  int rank;
  writable_bytes memory;  ///< This rank's part.
  bool is_allocated;      ///< So the parts on this host could be mapped.
  bool wants_device_atomics;
  std::shared_ptr<transport_router> transports =
      {};  ///< For a component that offers `over_transports`.
  messaging* engine =
      nullptr;  ///< If it shares them. Else they end with the windows of this group.
  const attached_memory* attached = nullptr;  ///< Of a dynamic window, which has no `memory`.
  const host_control* control = nullptr;
  exclusion guard = {};  ///< Of this rank's part.
};

/// A component's way to the parts of one window, and theirs to this rank's. It is made and
/// destroyed without the lane; all calls after `address` come with the lane held.
class window_route {
 public:
  window_route() = default;
  window_route(const window_route&) = delete;
  window_route& operator=(const window_route&) = delete;
  virtual ~window_route() = default;

  /// What the other ranks need in order to reach this one's part: any bytes.
  [[nodiscard]] virtual std::string address() const = 0;

  /// All ranks have attached. None sends anything until all have started.
  virtual void start(const address_book& addresses) = 0;

  /// Whether operations on an allocated part on this host should take its mapping.
  [[nodiscard]] virtual bool prefers_mapping(int /*rank*/) const { return true; }

  /// The same on all ranks. If so, all atomics come here, also those on mapped parts.
  [[nodiscard]] virtual bool has_device_atomics() const = 0;

  /// `wanted` has been checked, is not empty, and has its offset in bytes. The caller owns the
  /// operation, which may be done already, or null if it is complete locally.
  virtual operation* begin(int rank, const access& wanted) = 0;

  /// Null if nothing is incomplete. Flushes of one rank complete in order.
  virtual operation* flush(int rank, completion wanted) = 0;

  /// The ranks that a flush of all must visit. Any call but `flush` may change the list.
  virtual const std::vector<int>& targets_in_use() = 0;

  [[nodiscard]] virtual bool needs_flush(int rank) const = 0;
  [[nodiscard]] virtual bool is_idle() const = 0;
  [[nodiscard]] virtual bool is_busy_with(int rank) const = 0;

  /// What is under way with that rank fails with `cause`, and so does a flush that it makes void.
  virtual void lose(int rank, errc cause) = 0;

  /// Only after `start`. It is idle, unless the runtime is ending and has stopped the component;
  /// what remains fails with `errc::closed`.
  virtual void stop() = 0;
};

/// A component is activated for the first window that it wins, and stays until the runtime ends.
/// It is started with no addresses, since only the ranks of each window take part in it.
class window : public instance {
 public:
  static constexpr std::string_view framework = "window";

  /// Null if every part is mapped. Any thread may call it, without the lane. Throws `failure`.
  virtual std::unique_ptr<window_route> attach(const window_plan& plan) = 0;
};

}  // namespace parley::detail
