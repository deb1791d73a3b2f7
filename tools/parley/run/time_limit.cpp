#include "run/time_limit.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "config/parameter_text.hpp"
#include "config/wording.hpp"

namespace parley::tool {
namespace {

constexpr std::chrono::seconds time_for_reports{2};

/// Null if the rank has spoken for itself.
const char* why_no_report(const pmi_server::member& rank) {
  if (rank.owes_report) return "no answer, as from a process that is stopped";
  if (rank.listens) return nullptr;
  switch (rank.reached) {
    case pmi_server::stage::outside: return "no runtime has been started";
    case pmi_server::stage::joined: return "the runtime is starting";
    case pmi_server::stage::waiting: return "the runtime is starting, and waits for the others";
    default: return "the runtime has ended, but the process has not";
  }
}

}  // namespace

time_limit::time_limit(clock::duration allowed) : allowed_(allowed) {
  if (allowed > clock::duration::zero()) due_ = clock::now() + allowed;
}

void time_limit::watch(waiter& turn) const {
  if (due_) turn.wake_by(*due_);
}

std::optional<std::string> time_limit::check(const std::vector<running_job>& all) {
  if (!std::exchange(has_asked_, true)) {
    for (const running_job& each : all) each.pmi->ask_for_reports();
    due_ = clock::now() + time_for_reports;
  }
  const auto owes_reports = [](const running_job& each) {
    return std::ranges::any_of(each.ranks, [&](int rank) { return (*each.pmi)[rank].owes_report; });
  };
  if (clock::now() < *due_ && std::ranges::any_of(all, owes_reports)) return std::nullopt;
  due_.reset();
  has_asked_ = false;

  std::string cause = fmt::format("the job has not ended within {} (--timeout)",
                                  detail::to_text(detail::parameter_value{allowed_}));
  for (const running_job& each : all) {
    std::map<std::string, detail::rank_set> silent;
    for (const int rank : each.ranks) {
      if (const char* const why = why_no_report((*each.pmi)[rank])) silent[why].push_back(rank);
    }
    for (const auto& [why, ranks] : silent)
      cause += fmt::format("\n  {}{}: {}", detail::name_ranks(ranks), each.suffix, why);
  }
  return cause;
}

}  // namespace parley::tool
