#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "reactor/alarms.hpp"

namespace parley::detail::native {

/// Finds out whether a peer's large messages come sooner by a direct copy or through the link.
///
/// Within a host the first costs the kernel's work for each page, and the second a copy on each
/// side and a sender that is polling. Which is faster differs by a factor of two in either
/// direction, with the processor, the size and the program. So each size takes the way that was
/// faster, and spends about a hundredth of its time on trying the other.
class protocol_tuner {
 public:
  /// Ways that overlap cannot be timed, so it is asked only while nothing is under way.
  void begin(std::size_t bytes, clock::time_point now) noexcept {
    const record& known = record_for(bytes);
    is_trial_ = known.allowance > 0;
    pulls_ = known.prefers_pulling() != is_trial_;
    since_ = now;
  }

  [[nodiscard]] bool pulls() const noexcept { return pulls_; }

  void note_arrival(std::size_t bytes, clock::time_point now) noexcept {
    record& known = record_for(bytes);
    const float taken =
        static_cast<float>((now - std::exchange(since_, now)).count()) / static_cast<float>(bytes);
    float& cost = known.costs[pulls_];
    if (is_trial_) {
      const float usual = known.costs[!pulls_];
      known.allowance -= std::clamp(taken - usual, usual / 8, 2 * usual);
      cost = taken;
    } else {
      // One interruption must not unseat it.
      cost = cost == 0 ? taken : cost + (std::min(taken, 2 * cost) - cost) / 8;
      known.allowance += cost / 100;
    }
  }

 private:
  /// In nanoseconds for each byte.
  struct record {
    [[nodiscard]] bool prefers_pulling() const noexcept {
      return costs[1] != 0 && costs[1] < costs[0];
    }

    std::array<float, 2> costs{};  ///< Of reading and of pulling; zero before the first.
    float allowance = 0;
  };

  record& record_for(std::size_t bytes) noexcept {
    return records_[std::min<std::size_t>(std::bit_width((bytes - 1) >> 15U), records_.size() - 1)];
  }

  std::array<record, 12> records_{};  // for each power of two from 32 KiB on
  clock::time_point since_;
  bool pulls_ = false;
  bool is_trial_ = false;
};

}  // namespace parley::detail::native
