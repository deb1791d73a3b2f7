#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>

#include "parley/detail/window_core.hpp"
#include "reactor/lane.hpp"

namespace parley::detail {

/// Under `shuffle`, keeps a copy of each of a window's puts and accumulates, and starts it after a
/// random time or at the next flush. Accumulates to one rank stay in order. The lane is held.
class shuffled_accesses final : private alarms::listener {
 public:
  /// Returns null if the access needs its buffer no longer.
  using starter = std::function<operation*(int rank, const access& wanted)>;

  /// `id` tells the window from the others of this rank.
  shuffled_accesses(lane& home, std::uint64_t id, starter start)
      : home_(home), id_(id), start_(std::move(start)) {}
  shuffled_accesses(const shuffled_accesses&) = delete;
  shuffled_accesses& operator=(const shuffled_accesses&) = delete;
  ~shuffled_accesses() = default;

  /// Returns false if the caller must start it now. What has to precede that has then started.
  bool try_hold(int rank, const access& wanted, bool is_on_host);

  /// Starts all that is held for that rank, or for `any_rank`.
  void release(int rank);

  /// For a flush, and without the lane: sleeps until all that is held is due. A flush that
  /// released them at once would hide the delay from a message that went before it.
  void await_due() const;

  /// Forgets all. Call it before the destructor.
  void stop() noexcept;

 private:
  struct held_access;

  void on_alarm(errc cause) noexcept override;
  void release_if(const std::function<bool(clock::time_point, const held_access&)>& is_due);
  void set_alarm();

  lane& home_;
  std::uint64_t id_;
  starter start_;
  std::multimap<clock::time_point, std::shared_ptr<held_access>> held_;
  std::size_t held_bytes_ = 0;
  std::uint64_t count_ = 0;
  std::map<int, clock::time_point> last_atomic_;  // by rank
  std::optional<alarms::entry> alarm_;
  std::atomic<clock::time_point> last_due_{};  // it orders nothing
};

}  // namespace parley::detail
