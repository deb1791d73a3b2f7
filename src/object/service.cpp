#include "object/service.hpp"

#include "rpc/service.hpp"
#include "selection/decision.hpp"

namespace parley::detail {

rpc::endpoint& open_endpoint_of(const group& members) {
  group_state& state = group_state::of(members);
  const lane::guard held(*state.home);
  if (state.home->is_closed()) throw error(errc::closed);
  return rpc::function_service::endpoint_of(state);
}

object_service& object_service::of(const group& members) {
  return group_state::of(members).context->get<object_service>();
}

std::pair<std::string, std::shared_ptr<balancer>> object_service::strategy() {
  const std::scoped_lock lock(choosing_);
  if (!strategy_.second) {
    election alone{.framework = std::string(balancer::framework), .host_of = {0}};
    alone.add(selectors_.ballot_on(balancer::framework));
    const decision made = decide(std::move(alone));
    if (made.error) throw failure({made.error->code, made.error->summary, made.error->remedy});
    const std::string name = made.winners.begin()->first;
    strategy_ = {name, std::static_pointer_cast<balancer>(
                           selectors_.make(balancer::framework, {name, &home_}))};
  }
  return strategy_;
}

void object_service::note_balance(const balance_record& last) {
  constexpr std::size_t most_names = 64;
  const lane::guard held(home_);
  if (balances_.size() == most_names && !balances_.contains(last.title)) return;
  balance_record& all = balances_[last.title];
  const std::uint64_t times = all.times + 1;
  const std::uint64_t moved = all.moved + last.moved;
  if (last.moved != 0 || all.moved == 0) all = last;
  all.times = times;
  all.moved = moved;
}

std::vector<balance_record> object_service::balances() const {
  std::vector<balance_record> all;
  all.reserve(balances_.size());
  for (const auto& [title, each] : balances_) all.push_back(each);
  return all;
}

bool object_service::begin_quiet(std::uint64_t group_id) {
  const lane::guard held(home_);
  return quiet_groups_.insert(group_id).second;
}

void object_service::end_quiet(std::uint64_t group_id) noexcept {
  const lane::guard held(home_);
  quiet_groups_.erase(group_id);
}

void object_service::describe_waits(wait_report& report) const {
  std::vector<std::string> lines;
  for (const std::string& each : executors.suspended(std::nullopt))
    lines.push_back(each + ", which is suspended");
  report.waits.push_back(std::move(lines));
}

}  // namespace parley::detail
