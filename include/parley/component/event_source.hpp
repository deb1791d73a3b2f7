#pragma once

#include <cstdint>

#include "parley/component/parameter.hpp"

namespace parley::detail {

/// Something that a lane polls: a set of queues, sockets or a worker. Every call comes with the
/// lane held, from whichever thread holds it, and must not block.
class event_source {
 public:
  static constexpr duration no_limit = duration::max();

  /// Does what can be done now, and returns how many things that was. Zero lets the lane sleep.
  virtual int poll() = 0;

  /// Comes before every poll but those of a tight loop, and there before about one in a hundred. A
  /// source whose `poll` leaves out what has long been silent looks at all of it here.
  virtual void slow_poll() {}

  /// In place of those two, when the program tests once while a progress actor sleeps on the
  /// lane's descriptors. A source may leave to that actor what would cost it a system call.
  virtual int glance() {
    slow_poll();
    return poll();
  }

  /// The lane is about to sleep: make every event wake it through a watched descriptor. Returns
  /// the longest safe sleep; zero if there is work. The lane polls once more before it sleeps.
  virtual duration arm() { return no_limit; }

  /// The lane is polling again, so wake-ups are a waste.
  virtual void disarm() {}

  /// While this is false the lane skips `poll`.
  bool wants_poll = true;

 protected:
  ~event_source() = default;
};

/// Is told, with the lane held, that a watched descriptor is ready: on waking, and about every
/// 50 µs while the lane spins. Watching is level-triggered, so it must take the event away.
class descriptor_handler {
 public:
  virtual void on_ready(std::uint32_t epoll_events) = 0;

 protected:
  ~descriptor_handler() = default;
};

}  // namespace parley::detail
