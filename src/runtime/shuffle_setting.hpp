#pragma once

#include <cstdint>
#include <optional>

#include "parley/component/control.hpp"
#include "parley/component/job.hpp"
#include "parley/component/settings.hpp"

namespace parley::detail {

/// The parameter `shuffle`. From `begin` to its end, this rank shuffles if that says so.
class shuffle_setting {
 public:
  /// Throws `failure` for a bad value.
  explicit shuffle_setting(const settings& config);
  shuffle_setting(const shuffle_setting&) = delete;
  shuffle_setting& operator=(const shuffle_setting&) = delete;
  ~shuffle_setting();

  /// The first rank says how to repeat the run.
  void begin(const job& ranks, control& plane) const;

 private:
  bool is_on_;
  std::optional<std::uint64_t> seed_;  // without one, the job's key gives it
  duration longest_delay_;
};

}  // namespace parley::detail
