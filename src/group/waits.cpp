#include "group/waits.hpp"

#include <fmt/core.h>

#include <map>

#include "call/service.hpp"
#include "collective/start.hpp"
#include "messaging/matcher.hpp"
#include "window/service.hpp"

namespace parley::detail {
namespace {

constexpr std::size_t most_lines_of_a_kind = 12;

std::string who(int rank) { return rank == any_rank ? "any rank" : fmt::format("rank {}", rank); }

std::string which_message(match_key key) {
  return fmt::format("{} with {}{}", who(key.peer),
                     key.tag == any_tag.value ? "any tag" : fmt::format("tag {}", key.tag),
                     key.context == 0 ? "" : " in another group than the world");
}

/// Empty for the program's own message.
std::string purpose_of(const operation& step, match_key key) {
  if (traffic_in(key.context) == traffic::function) return "a call's large argument or result";
  const char* const named = step.follower != nullptr ? step.follower->purpose() : nullptr;
  return named != nullptr ? named : "";
}

/// Dropping a group starts a collective, which no program waits for.
bool is_housekeeping(match_key key) {
  return traffic_in(key.context) == traffic::collective && key.tag == retirement_tag;
}

std::vector<std::string> receives_in(const matcher& matching) {
  std::vector<std::string> lines;
  for (const receive_operation* each : matching.waiting()) {
    if (is_housekeeping(each->key)) continue;
    const std::string purpose = purpose_of(*each, each->key);
    lines.push_back(purpose.empty() ? "a receive from " + which_message(each->key)
                                    : fmt::format("{}, for {}", purpose, who(each->key.peer)));
  }
  return lines;
}

std::vector<std::string> transfers_in(const messaging& engine) {
  std::vector<std::string> lines;
  for (const auto& [peer, owner, unmatched, bytes] : engine.open_transfers()) {
    const std::string purpose = unmatched ? purpose_of(*owner, *unmatched) : "";
    if (!unmatched) {
      lines.push_back("a transfer that is under way with " + who(peer));
    } else if (purpose.empty()) {
      lines.push_back(fmt::format("a send of {} bytes to {}", bytes, which_message(*unmatched)));
    } else {
      lines.push_back(fmt::format("{}, for {}", purpose, who(peer)));
    }
  }
  return lines;
}

std::vector<std::string> unreceived_in(const matcher& matching) {
  std::vector<std::string> lines;
  for (const match_key key : matching.unreceived()) {
    if (traffic_in(key.context) != traffic::user) continue;
    lines.push_back("arrived, but not received: a message from " + which_message(key));
  }
  return lines;
}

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

}  // namespace

std::vector<std::string> describe_waits(const rank_services& services) {
  std::vector<std::string> report;
  add_briefly(report, receives_in(services.engine->matching()));
  add_briefly(report, transfers_in(*services.engine));
  add_briefly(report, services.calls->describe_waits());
  add_briefly(report, services.windows->describe_waits());
  add_briefly(report, unreceived_in(services.engine->matching()));
  return report;
}

}  // namespace parley::detail
