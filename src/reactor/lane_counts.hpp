#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <string_view>

#include "parley/counters.hpp"

namespace parley::detail {

/// What the layers on a lane count in one place. The lane guards it.
struct lane_counts {
  /// Who wants to hear of each message by itself, which the fastest ways do not provide.
  enum listener : std::uint8_t { trace = 1, shuffle = 2, policy = 4, actor = 8 };

  std::uint8_t listeners = 0;

  // A short message of the application's is counted only by its peer, which saves it these sums.

  /// Of the messages that were started or have arrived while anyone listened.
  std::uint64_t bytes_sent = 0;
  std::uint64_t bytes_received = 0;

  /// Of the messages that are counted, but not finished.
  std::uint64_t unfinished_sent = 0;
  std::uint64_t unfinished_received = 0;

  std::chrono::steady_clock::time_point last_arrival;  ///< Only while a policy listens.

  /// Only the lane's progress actor writes it, so that may also read it without the lane.
  counters::work background;

  std::array<counters::collective_calls, 16> collectives{};  ///< By `collective_kind`.
};

/// Adds what was done between `before` and `after`.
inline void add_work(counters::work& sum, const counters::work& before,
                     const counters::work& after) noexcept {
  sum.polls += after.polls - before.polls;
  sum.empty_polls += after.empty_polls - before.empty_polls;
  sum.bytes_sent += after.bytes_sent - before.bytes_sent;
  sum.bytes_received += after.bytes_received - before.bytes_received;
  sum.time += after.time - before.time;
}

/// The counters that components make for themselves. Any thread may use it.
class custom_counters {
 public:
  std::atomic<std::uint64_t>& named(std::string_view name) {
    const std::scoped_lock lock(mutex_);
    return all_[std::string(name)];
  }

  [[nodiscard]] std::map<std::string, std::uint64_t> values() const {
    const std::scoped_lock lock(mutex_);
    return {all_.begin(), all_.end()};
  }

 private:
  mutable std::mutex mutex_;  // no other lock is taken under it
  std::map<std::string, std::atomic<std::uint64_t>> all_;
};

}  // namespace parley::detail
