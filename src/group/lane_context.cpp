#include "group/lane_context.hpp"

#include <unistd.h>

#include <algorithm>
#include <map>

#include "group/group_state.hpp"

namespace parley::detail {
namespace {

constexpr std::size_t most_lines_of_a_kind = 12;

void add_briefly(std::vector<std::string>& report, const std::vector<std::string>& lines) {
  std::map<std::string, int> counts;
  for (const std::string& line : lines) ++counts[line];
  std::size_t shown = 0;
  for (const auto& [line, count] : counts) {
    if (shown++ == most_lines_of_a_kind) {
      return report.push_back(fmt::format("and {} more like these", counts.size() + 1 - shown));
    }
    report.push_back(count == 1 ? line : fmt::format("{} ({} times)", line, count));
  }
}

std::vector<std::string> promises_of(const lane& home) {
  std::vector<std::string> lines;
  for (const auto& [place, count] : home.open_promises) {
    if (count == 0) continue;
    const std::string_view file = place.first;
    // One that a container has made says nothing by its line.
    const std::string where =
        file.find("/include/c++/") != std::string_view::npos
            ? ""
            : fmt::format(" from {}:{}", file.substr(file.rfind('/') + 1), place.second);
    lines.insert(lines.end(), count, fmt::format("a promise{}, which has no value yet", where));
  }
  return lines;
}

}  // namespace

lane_context::lane_context(std::shared_ptr<lane> own, std::shared_ptr<messaging> started,
                           const surroundings& rank)
    : home(std::move(own)),
      engine(std::move(started)),
      ranks(rank.ranks),
      config(rank.config),
      owner(::getpid()),
      more_lanes(rank.more_lanes),
      lost(*this, rank.failures) {
  home->list_pending = [this](pending_work& found) {
    for (const auto& each : services_) {
      each->list_pending(found);
      found.has_other_sends = found.has_other_sends || each->is_sending();
    }
  };
}

void lane_context::register_group(group_state& made) {
  lost.examine(made);
  groups_.emplace(made.id, &made);
  ++groups_in_use;
  for (const auto& each : services_) each->on_group_made(made);
}

void lane_context::unregister_group(group_state& ended) noexcept {
  groups_.erase(ended.id);
  for (const auto& each : services_) each->on_group_ended(ended);
}

std::vector<group_state*> lane_context::groups() const {
  std::vector<group_state*> all;
  all.reserve(groups_.size());
  for (const auto& [id, each] : groups_) all.push_back(each);
  return all;
}

group_state* lane_context::find_group(std::uint64_t id) const {
  const auto found = groups_.find(id);
  return found != groups_.end() ? found->second : nullptr;
}

std::vector<std::string> lane_context::describe_waits() const {
  wait_report kinds;
  for (const auto& each : services_) each->describe_waits(kinds);
  std::vector<std::string> report;
  for (const auto& lines : kinds.waits) add_briefly(report, lines);
  add_briefly(report, promises_of(*home));
  if (home->continuations().is_due()) {
    report.emplace_back("a continuation or reduction of yours, for a thread to wait in Parley");
  }
  add_briefly(report, kinds.unreceived);
  return report;
}

void lane_context::begin_closing() {
  if (is_stopped_) return;
  for (const auto& each : services_) each->begin_closing();
}

// The highest service goes first, so that none uses one that has ended.
void lane_context::begin_step(future_base (service::*step)(), std::vector<future_base>& begun) {
  std::for_each(services_.rbegin(), services_.rend(),
                [&](const auto& layer) { begun.push_back((*layer.*step)()); });
}

void lane_context::stop() {
  home->list_pending = nullptr;
  is_stopped_ = true;
  leavers.stop();
  lost.stop();
  for (const auto& each : services_) each->stop();
}

void lane_context::release() {
  for (const auto& each : services_) each->release();
  engine.reset();
}

}  // namespace parley::detail
