#pragma once

#include <sys/epoll.h>

#include <cstdint>
#include <unordered_map>

#include "parley/component/descriptor.hpp"
#include "parley/component/event_source.hpp"

namespace parley::detail {

/// The descriptors that wake a lane. The lane's lock guards it.
class watch_set {
 public:
  watch_set();

  /// Starts watching, or changes the events or the handler. Handlers may call this and `forget`.
  void watch(int number, descriptor_handler& handler, std::uint32_t epoll_events = EPOLLIN);

  /// Call it before closing the descriptor.
  void forget(int number) noexcept;

  /// Calls the handlers of ready descriptors, without waiting, and returns their number.
  int dispatch();

  /// Readable while any watched descriptor is ready.
  [[nodiscard]] int get() const noexcept { return epoll_.get(); }

 private:
  descriptor epoll_;
  std::unordered_map<int, descriptor_handler*> handlers_;
};

}  // namespace parley::detail
