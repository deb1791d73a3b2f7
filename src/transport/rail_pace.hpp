#pragma once

#include "parley/component/parameter.hpp"

namespace parley::detail {

/// How long a rail takes to bring a large unit, from the packet that announces it. Units take the
/// rails in turns, so one rail that is far slower than its port says would hold up all.
class rail_pace {
 public:
  void begin(clock::time_point now) noexcept { since_ = now; }

  /// Returns whether this rail has now been far slower than `other` many times in a row.
  bool end(clock::time_point now, std::size_t bytes, const rail_pace& other) noexcept {
    const duration taken = now - since_;
    const double cost = static_cast<double>(taken.count()) / static_cast<double>(bytes);
    usual_cost_ += (cost - usual_cost_) / 4;
    const bool lags =
        taken > shortest_lag && other.usual_cost_ != 0 && cost > far_slower * other.usual_cost_;
    lags_ = lags ? lags_ + 1 : 0;
    return lags_ == lags_in_a_row;
  }

 private:
  static constexpr duration shortest_lag = std::chrono::milliseconds{2};  // less may be the CPU's
  static constexpr double far_slower = 8;
  static constexpr int lags_in_a_row = 16;

  clock::time_point since_;
  double usual_cost_ = 0;  // in nanoseconds for each byte
  int lags_ = 0;
};

}  // namespace parley::detail
