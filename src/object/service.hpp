#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "group/lane_context.hpp"
#include "object/strand_executor.hpp"
#include "parley/component/balancer.hpp"
#include "rpc/endpoint.hpp"
#include "selection/local_selection.hpp"

namespace parley::detail {

/// All that `balance` has done to the collections of one name.
struct balance_record {
  std::string title;
  std::uint64_t times = 0;
  std::uint64_t moved = 0;

  // Of the last time that it moved any, or else of the last time.
  std::string strategy = {};
  std::string reason = {};
  double imbalance_before = 1;
  double imbalance_after = 1;
};

/// Throws `errc::closed`. Without the lane.
rpc::endpoint& open_endpoint_of(const group& members);

/// What the collections of one lane share. Only `describe_waits` and `balances` come with the lane.
class object_service final : public service {
 public:
  object_service(lane_context& context, local_selection& selectors)
      : home_(*context.home), selectors_(selectors), executors(home_) {}

  static object_service& of(const group& members);

  /// Chooses it at the first call, and gives its name too. Throws `failure`.
  std::pair<std::string, std::shared_ptr<balancer>> strategy();

  void note_balance(const balance_record& last);
  [[nodiscard]] std::vector<balance_record> balances() const;

  /// A group has one quiet point at a time. `begin_quiet` says whether it was free.
  [[nodiscard]] bool begin_quiet(std::uint64_t group_id);
  void end_quiet(std::uint64_t group_id) noexcept;

  void describe_waits(wait_report& report) const override;

 private:
  lane& home_;
  local_selection& selectors_;
  std::mutex choosing_;  // guards the next
  std::pair<std::string, std::shared_ptr<balancer>> strategy_;
  std::map<std::string, balance_record> balances_;  // the lane guards these two
  std::set<std::uint64_t> quiet_groups_;

 public:
  strand_executors executors;
};

}  // namespace parley::detail
