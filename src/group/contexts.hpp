#pragma once

#include <climits>
#include <cstdint>
#include <utility>
#include <vector>

#include "messaging/match_key.hpp"

// Each rank picks the contexts on which it receives a group's traffic, and tells the other members.
// So making a group needs no agreement, and a rank's groups never limit those of another.
namespace parley::detail {

/// A group's contexts follow each other in this order.
enum class traffic : std::uint32_t {
  user,
  collective,
  subgroup_request,
  subgroup_reply,
  window,
  function,
  device,  ///< The chunks of a transfer with a GPU's memory. Only the world's is used.
  offers,  ///< The two of `experimental::side_channel`.
  parts,
  count
};

/// Whether its messages count among a group's `sent` and `received`.
constexpr bool is_the_programs(traffic kind) noexcept {
  return kind == traffic::user || kind == traffic::offers || kind == traffic::parts;
}

constexpr traffic traffic_in(std::uint32_t context) noexcept {
  return static_cast<traffic>(context % static_cast<std::uint32_t>(traffic::count));
}

/// The tag of the collective with which a group ends. No other has it.
inline constexpr int retirement_tag = INT_MAX;

/// The groups that one rank can be in, the world included.
inline constexpr int most_groups = 1 << 16;

/// The contexts of one lane, which guards it. The first are the world's.
class context_pool {
 private:
  friend class context_lease;

  static constexpr auto stride = static_cast<std::uint32_t>(traffic::count);

  int groups_ = 1;
  std::uint32_t first_unused_ = stride;
  std::vector<std::uint32_t> returned_;
};

/// One group's contexts, and its place among `most_groups`. Use and destroy it with the lane held.
class context_lease {
 public:
  /// What `first` is for the world, and when the pool had nothing to give.
  static constexpr std::uint32_t none = 0;

  context_lease() = default;

  explicit context_lease(context_pool& pool) : pool_(&pool) {
    if (pool.groups_ == most_groups) return;
    if (!pool.returned_.empty()) {
      first_ = pool.returned_.back();
      pool.returned_.pop_back();
    } else if (pool.first_unused_ + context_pool::stride <= context_count) {
      first_ = std::exchange(pool.first_unused_, pool.first_unused_ + context_pool::stride);
    }
    has_place_ = first_ != none;
    if (has_place_) ++pool.groups_;
  }

  context_lease(context_lease&& other) noexcept
      : pool_(other.pool_),
        first_(std::exchange(other.first_, none)),
        has_place_(std::exchange(other.has_place_, false)) {}

  ~context_lease() {
    give_up_place();
    if (first_ != none) pool_->returned_.push_back(first_);
  }

  [[nodiscard]] std::uint32_t first() const noexcept { return first_; }

  /// Messages may come on the contexts at any time, so no other group ever gets them.
  void forfeit() noexcept { first_ = none; }

  /// The place is free as soon as this rank is done with the group; the contexts only when all are.
  void give_up_place() noexcept {
    if (std::exchange(has_place_, false)) --pool_->groups_;
  }

 private:
  context_pool* pool_ = nullptr;
  std::uint32_t first_ = none;
  bool has_place_ = false;
};

}  // namespace parley::detail
