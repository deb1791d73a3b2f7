#include "selection/idle_ports.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "platform/rdma_ports.hpp"
#include "selection/policy.hpp"

namespace parley::detail {
namespace {

/// Why one component leaves a port idle.
struct idle_cause {
  std::string origin;
  finding found;
};

bool is_rdma_port(const offer& made, const device& each) {
  return has(made.capabilities, capability::rdma) && each.link != "Ethernet" &&
         each.link != "loopback";
}

/// The fastest of an offer's devices that `suits`; null if none does.
template <class Suits>
const device* fastest_of(const offer& made, Suits suits) {
  const device* best = nullptr;
  for (const device& each : made.devices) {
    if (!suits(each)) continue;
    if (best == nullptr || each.gigabits_per_second > best->gigabits_per_second) best = &each;
  }
  return best;
}

/// The fastest RDMA port of `own` for which `peer` has one of the same link type.
const device* fastest_shared_port(const offer& own, const offer& peer) {
  return fastest_of(own, [&](const device& port) {
    return is_rdma_port(own, port) && std::ranges::any_of(peer.devices, [&](const device& other) {
             return is_rdma_port(peer, other) && other.link == port.link;
           });
  });
}

bool is_users_choice(const decline& no) {
  return !no.strands_rdma &&
         (no.code == "selection.excluded" || no.code.ends_with(".no_allowed_port"));
}

/// A user who names transports has chosen against the messaging components that use none.
bool is_overruled(const decision& made, int rank) {
  const ballot& cast = made.votes.ballot_of(rank);
  return rules_of(made.votes.framework).chosen_for == scope::job && cast.listed.names.empty() &&
         !cast.transports.excludes && !cast.transports.names.empty();
}

/// Why other ranks keep a rank from using `component` with `peer`; empty if they do not, or if the
/// user made them.
std::string why_others_cannot(const decision& made, const std::string& component, int peer) {
  const election& votes = made.votes;
  const bool needs_all =
      rules_of(votes.framework).chosen_for == scope::job && !made.winners.contains(component);
  for (const auto& [cast, ranks] : votes.kinds) {
    if (!needs_all && !includes(ranks, peer)) continue;
    const auto* no = std::get_if<decline>(&cast.answer_of(component));
    if (no == nullptr) continue;
    return is_users_choice(*no) ? "" : fmt::format("on {}, {}", name_ranks(ranks), no->reason);
  }
  if (needs_all) return job_obstacle(component, votes) == no_common_link ? no_common_link : "";
  return "some of the other ranks use no port of that link type";
}

/// What the traffic from one rank to a rank on another host takes, and what it might have taken.
class crossing {
 public:
  /// `open` are the frameworks that carry traffic. The first of them picks the carrier.
  crossing(const std::vector<const decision*>& open, int rank, int peer)
      : open_(open), rank_(rank), peer_(peer) {
    const election& votes = open.front()->votes;
    carrier_ =
        rules_of(votes.framework).chosen_for == scope::pair
            ? best_for_pair(votes.ballot_of(rank), votes.ballot_of(peer), distance::other_host)
                  .value()
            : open.front()->winners.begin()->first;
    own_ = votes.ballot_of(rank).offer_of(carrier_);
    port_ = fastest_shared_port(*own_, *votes.ballot_of(peer).offer_of(carrier_));
  }

  [[nodiscard]] bool uses_rdma() const noexcept { return port_ != nullptr; }

  /// Empty if the rank is on its fastest port, or on the one that the user chose.
  [[nodiscard]] std::vector<idle_cause> causes() const {
    std::vector<idle_cause> all;
    for (const finding& each : own_->findings) {
      if (each.code != port_passed_over) continue;
      all.push_back({open_.front()->votes.origin_of(carrier_), each});
    }
    // A component that declined matters only if the carrier did not take the port in its place.
    const bool is_port_left = !uses_rdma() || !all.empty();
    for (const decision* made : open_) {
      if (is_overruled(*made, rank_)) continue;
      for (const named_answer& each : made->votes.ballot_of(rank_).responses) {
        const auto* no = std::get_if<decline>(&each.said);
        std::optional<finding> found;
        if (no == nullptr) {
          found = lack_of_others(*made, each.component, std::get<offer>(each.said));
        } else if (no->strands_rdma && is_port_left) {
          found = finding{no->code, no->reason, no->remedy};
        }
        if (found) all.push_back({made->votes.origin_of(each.component), *std::move(found)});
      }
    }
    return all;
  }

 private:
  [[nodiscard]] double speed() const {
    const device* used = port_;
    if (used == nullptr) {
      used = fastest_of(*own_, [this](const device& each) { return !is_rdma_port(*own_, each); });
    }
    return used != nullptr ? used->gigabits_per_second : 0;
  }

  [[nodiscard]] std::optional<finding> lack_of_others(const decision& made,
                                                      const std::string& component,
                                                      const offer& offered) const {
    const device* const best =
        fastest_of(offered, [&](const device& each) { return is_rdma_port(offered, each); });
    if (best == nullptr || best->gigabits_per_second <= speed()) return std::nullopt;
    const std::string why = why_others_cannot(made, component, peer_);
    if (why.empty()) return std::nullopt;
    return finding{.code = std::string{port_passed_over},
                   .reason = fmt::format("{} ({}, {:g} Gb/s) is passed over: {}", best->name,
                                         best->link, best->gigabits_per_second, why),
                   .remedy = fmt::format("give every host a working {} port (`parley explain` "
                                         "shows what each lacks), or use only hosts that have one",
                                         best->link)};
  }

  const std::vector<const decision*>& open_;
  int rank_;
  int peer_;
  std::string carrier_;
  const offer* own_;
  const device* port_;
};

/// Ranks that gave the same answers in every framework.
struct like_ranks {
  rank_set ranks;
  bool spans_hosts = false;
};

std::vector<like_ranks> group_ranks(const std::vector<const decision*>& open) {
  const election& votes = open.front()->votes;
  std::vector<like_ranks> groups;
  std::map<std::vector<std::size_t>, std::size_t> index_of;
  for (const int rank : votes.everyone()) {
    std::vector<std::size_t> kinds;
    kinds.reserve(open.size());
    for (const decision* made : open) {
      kinds.push_back(made->votes.kind_of[static_cast<std::size_t>(rank)]);
    }
    const auto [entry, is_new] = index_of.try_emplace(std::move(kinds), groups.size());
    like_ranks& group = is_new ? groups.emplace_back() : groups[entry->second];
    group.ranks.push_back(rank);
    group.spans_hosts = group.spans_hosts || !votes.on_one_host(group.ranks.front(), rank);
  }
  return groups;
}

void add_new(std::vector<std::string>& texts, std::string text) {
  if (!text.empty() && std::ranges::count(texts, text) == 0) texts.push_back(std::move(text));
}

}  // namespace

std::optional<idle_ports> find_idle_ports(const std::vector<decision>& all, int rank) {
  // Last opened first: the transport's reason is the one that explains the path that was taken.
  std::vector<const decision*> open;
  for (const decision& made : all) {
    const framework_rules& rules = rules_of(made.votes.framework);
    if (made.open && rules.moves_data && rules.chosen_for != scope::rank) {
      open.insert(open.begin(), &made);
    }
  }
  if (open.empty() || !open.front()->votes.spans_hosts()) return std::nullopt;
  const election& votes = open.front()->votes;

  idle_ports idle{.warning = {.severity = severity::warning}};
  diagnostic& warning = idle.warning;
  std::vector<std::string> remedies;
  bool has_rdma = false;
  const std::vector<like_ranks> groups = group_ranks(open);
  for (const like_ranks& own : groups) {
    for (const like_ranks& peers : groups) {
      const int first = own.ranks.front();
      const int second = peers.ranks.front();
      if (!own.spans_hosts && !peers.spans_hosts && votes.on_one_host(first, second)) continue;
      const crossing way{open, first, second};
      const std::vector<idle_cause> causes = way.causes();
      if (causes.empty()) continue;
      if (warning.ranks.empty()) {
        warning.origin = causes.front().origin;
        warning.code = causes.front().found.code;
      }
      for (const auto& [origin, found] : causes) {
        add_new(warning.details, origin + ": " + found.reason);
        add_new(remedies, found.remedy);
      }
      has_rdma = has_rdma || way.uses_rdma();
      add_ranks(warning.ranks, own.ranks);
      if (includes(own.ranks, rank)) add_ranks(idle.slowed_peers, peers.ranks);
      if (includes(peers.ranks, rank)) add_ranks(idle.slowed_peers, own.ranks);
    }
  }
  std::erase_if(idle.slowed_peers, [&](int peer) { return votes.on_one_host(rank, peer); });
  if (idle.slowed_peers.empty()) return std::nullopt;
  warning.summary = has_rdma ? "traffic between hosts passes over a faster RDMA port"
                             : "traffic between hosts does not use RDMA, although a port is active";
  warning.remedy = joined(remedies, "; or ");
  return idle;
}

void complete_failed_probe(named_answer& given) {
  auto* const no = std::get_if<decline>(&given.said);
  if (no == nullptr || !no->code.starts_with("probe.")) return;
  if (given.component == "libfabric") {
    no->strands_rdma = !list_fabric_devices().empty();
  } else if (given.component == "ucx" || given.component == "verbs") {
    no->strands_rdma = has_active_port(list_rdma_ports());
  } else {
    return;
  }
  if (no->remedy.empty()) no->remedy = "check its device and driver";
}

}  // namespace parley::detail
