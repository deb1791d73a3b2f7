#pragma once

#include <chrono>
#include <map>

#include "parley/component/watch_set.hpp"
#include "parley/error.hpp"

namespace parley::detail {

/// `patience` from now, or the clock's end if that is very far.
clock::time_point deadline_after(std::chrono::duration<double> patience);

/// The timers of a lane, whose lock guards them.
class alarms final : private descriptor_handler {
 public:
  class listener {
   public:
    /// `cause` is zero if the time has come, or else `errc::closed`.
    virtual void on_alarm(errc cause) noexcept = 0;

   protected:
    ~listener() = default;
  };

  using entry = std::multimap<clock::time_point, listener*>::iterator;

  explicit alarms(watch_set& descriptors) : descriptors_(descriptors) {}

  /// The entry is valid until it rings or is removed. Throws `std::system_error`.
  entry set(clock::time_point when, listener& told);
  void remove(entry unwanted) noexcept { waiting_.erase(unwanted); }
  [[nodiscard]] bool empty() const noexcept { return waiting_.empty(); }

  /// Rings all with `errc::closed`.
  void close() noexcept { ring_until(clock::time_point::max(), errc::closed); }

 private:
  void on_ready(std::uint32_t epoll_events) override;
  void ring_until(clock::time_point limit, errc cause) noexcept;
  void wind(clock::time_point when) noexcept;

  watch_set& descriptors_;
  descriptor timer_;
  clock::time_point wound_to_ = clock::time_point::max();
  std::multimap<clock::time_point, listener*> waiting_;
};

/// Whether a method or a remote function of this process has set a timer that has yet to ring.
bool is_function_awaiting_a_timer() noexcept;

}  // namespace parley::detail
