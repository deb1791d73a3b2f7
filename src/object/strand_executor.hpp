#pragma once

#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "object/strand.hpp"
#include "parley/detail/keyed_core.hpp"

namespace parley::detail {

class strand_executors;

/// The placement of one suspended method. It makes each further step timed work of the method's
/// shard.
class strand_executor final : public executor {
 public:
  struct method {
    keyed_core* owner = nullptr;  ///< Null while the executor is free.
    unsigned shard = 0;
    std::uint64_t hash = 0;
    float* load = nullptr;
  };

  strand_executor(strand_executors& all, lane& owner, placement behind)
      : executor(owner), all_(all), behind_(behind) {}

  void submit(runnable& due, priority level) noexcept override;

 private:
  friend class strand_executors;
  class step;

  strand_executors& all_;
  placement behind_;

  // The mutex of `all_` guards these.
  method served_;
  std::function<std::string()> describe_;
  std::uint64_t generation_ = 0;
};

/// What a method has started may keep its placement for longer than the method lasts. So executors
/// live as long as the lane, and serve again for the same placement. Its mutex comes after the
/// lane.
class strand_executors {
 public:
  explicit strand_executors(lane& home) : home_(home) {}

  strand_executor& take(const strand_executor::method& served,
                        std::function<std::string()> describe);

  /// Returns the load of the method that it has served.
  const float* give_back(strand_executor& used) noexcept;

  /// The methods of that group, or of all.
  [[nodiscard]] std::vector<std::string> suspended(std::optional<std::uint64_t> group_id) const;

  /// How many they have taken so far.
  [[nodiscard]] std::uint64_t steps() const;

 private:
  friend class strand_executor;

  lane& home_;
  mutable std::mutex mutex_;
  std::deque<strand_executor> all_;
  std::map<std::pair<executor*, priority>, std::vector<strand_executor*>> free_;
  std::uint64_t steps_ = 0;
};

}  // namespace parley::detail
