#include "selection/policy.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <map>
#include <tuple>

namespace parley::detail {
namespace {

class ranking {
 public:
  void consider(const std::string& component, int priority) {
    if (!best_ || priority > priority_ || (priority == priority_ && component < *best_)) {
      best_ = component;
      priority_ = priority;
    }
  }
  [[nodiscard]] std::optional<std::string> best() const { return best_; }

 private:
  std::optional<std::string> best_;
  int priority_ = 0;
};

bool all_have(const std::vector<const offer*>& offers, capability wanted) {
  return std::all_of(offers.begin(), offers.end(),
                     [&](const offer* each) { return has(each->capabilities, wanted); });
}

bool all_on_link(const std::vector<const offer*>& offers, std::string_view link) {
  return std::all_of(offers.begin(), offers.end(), [&](const offer* each) {
    return std::any_of(each->devices.begin(), each->devices.end(),
                       [&](const device& port) { return port.link == link; });
  });
}

bool share_a_link(const std::vector<const offer*>& offers) {
  const std::vector<device>& ports = offers.front()->devices;
  return std::any_of(ports.begin(), ports.end(),
                     [&](const device& port) { return all_on_link(offers, port.link); });
}

std::string unmet(requirement required, const std::vector<const offer*>& offers) {
  if (required == requirement::rdma &&
      !(all_have(offers, capability::rdma) && share_a_link(offers))) {
    return "it would not use RDMA, and require=rdma is set";
  }
  if (required == requirement::infiniband && !all_have(offers, capability::infiniband)) {
    return "it would not use InfiniBand, and require=infiniband is set";
  }
  return {};
}

std::string out_of_reach(const std::vector<const offer*>& offers, distance apart) {
  if (apart == distance::same_rank) {
    return all_have(offers, capability::reaches_self) ? "" : "it reaches only other ranks";
  }
  const bool near = all_have(offers, capability::reaches_host);
  const bool far = all_have(offers, capability::reaches_network);
  if (apart == distance::same_host ? near : far) return {};
  if (far) return "it reaches only other hosts";
  return near ? "it does not reach other hosts" : "it reaches no other rank";
}

}  // namespace

distance distance_between(const election& votes, int first, int second) {
  if (first == second) return distance::same_rank;
  return votes.on_one_host(first, second) ? distance::same_host : distance::other_host;
}

std::string pair_obstacle(const std::string& component, const ballot& first, const ballot& second,
                          distance apart) {
  const std::vector offers{first.offer_of(component), second.offer_of(component)};
  if (std::string why = out_of_reach(offers, apart); !why.empty()) return why;
  if (all_have(offers, capability::rdma) && !share_a_link(offers)) return no_common_link;
  if (apart != distance::other_host) return {};
  return unmet(std::max(first.required, second.required), offers);
}

std::string job_obstacle(const std::string& component, const election& votes) {
  std::vector<const offer*> offers;
  rank_set without;
  requirement required = requirement::none;
  bool named = false;
  const name_list* wanted_transports = nullptr;
  for (const auto& [cast, ranks] : votes.kinds) {
    if (const offer* offered = cast.offer_of(component)) {
      offers.push_back(offered);
    } else {
      add_ranks(without, ranks);
    }
    required = std::max(required, cast.required);
    named = named || names(cast.listed, component);
    if (!cast.transports.excludes && !cast.transports.names.empty()) {
      wanted_transports = &cast.transports;
    }
  }
  if (!without.empty()) return name_ranks(without) + " cannot use it";
  if (!rules_of(votes.framework).moves_data) return {};

  if (all_have(offers, capability::needs_mapping)) {
    if (votes.spans_hosts()) return "the ranks are not on one host";
    if (votes.is_for_own_memory) return "the memory is the program's own, and cannot be shared";
  }

  // What is required of the network is then checked for each pair of ranks.
  if (all_have(offers, capability::over_transports)) return {};

  const bool choice_is_the_users =
      std::any_of(votes.kinds.begin(), votes.kinds.end(),
                  [](const election::kind& each) { return !each.cast.listed.names.empty(); });
  const bool uses_what_is_wanted =
      wanted_transports == nullptr ||
      (all_have(offers, capability::needs_mapping) && wanted_transports->allows("shm"));
  if (!uses_what_is_wanted && !choice_is_the_users) {
    return fmt::format("it would ignore {}", as_setting("transport", *wanted_transports));
  }
  if (!votes.spans_hosts()) return {};
  if (!named && all_have(offers, capability::rdma) && !share_a_link(offers)) return no_common_link;
  return unmet(required, offers);
}

std::optional<std::string> best_for_rank(const ballot& cast) {
  ranking offers;
  for (const named_answer& each : cast.responses) {
    if (const auto* offered = std::get_if<offer>(&each.said)) {
      offers.consider(each.component, offered->priority);
    }
  }
  return offers.best();
}

std::optional<std::string> best_for_pair(const ballot& first, const ballot& second,
                                         distance apart) {
  ranking offers;
  for (const named_answer& each : first.responses) {
    const offer* here = std::get_if<offer>(&each.said);
    const offer* there = second.offer_of(each.component);
    if (here != nullptr && there != nullptr &&
        pair_obstacle(each.component, first, second, apart).empty()) {
      offers.consider(each.component, std::min(here->priority, there->priority));
    }
  }
  return offers.best();
}

std::optional<std::string> best_for_job(const election& votes) {
  ranking offers;
  for (const std::string& component : votes.components()) {
    if (!job_obstacle(component, votes).empty()) continue;
    int priority = std::numeric_limits<int>::max();
    for (const election::kind& each : votes.kinds) {
      priority = std::min(priority, each.cast.offer_of(component)->priority);
    }
    offers.consider(component, priority);
  }
  return offers.best();
}

std::vector<pair_class> pair_classes(const election& votes) {
  std::map<std::pair<int, std::size_t>, std::size_t> population;  // by host and kind
  for (std::size_t rank = 0; rank < votes.kind_of.size(); ++rank) {
    ++population[{votes.host_of[rank], votes.kind_of[rank]}];
  }

  std::vector<pair_class> classes;
  std::map<std::tuple<std::size_t, std::size_t, distance>, std::size_t> index_of;
  const auto add = [&](int rank, std::size_t peer_kind, distance apart) {
    const std::size_t own_kind = votes.kind_of[static_cast<std::size_t>(rank)];
    const auto [entry, is_new] = index_of.try_emplace({own_kind, peer_kind, apart}, classes.size());
    if (is_new) {
      const election::kind& peers = votes.kinds[peer_kind];
      const int peer = *std::find_if(peers.ranks.begin(), peers.ranks.end(), [&](int other) {
        return distance_between(votes, rank, other) == apart;
      });
      classes.push_back({apart, {}, peer, best_for_pair(votes.ballot_of(rank), peers.cast, apart)});
    }
    classes[entry->second].ranks.push_back(rank);
  };

  for (const int rank : votes.everyone()) {
    const std::size_t own_kind = votes.kind_of[static_cast<std::size_t>(rank)];
    add(rank, own_kind, distance::same_rank);
    for (std::size_t kind = 0; kind < votes.kinds.size(); ++kind) {
      const auto found = population.find({votes.host_of[static_cast<std::size_t>(rank)], kind});
      const std::size_t here = found == population.end() ? 0 : found->second;
      if (here > (kind == own_kind ? 1U : 0U)) add(rank, kind, distance::same_host);
      if (here < votes.kinds[kind].ranks.size()) add(rank, kind, distance::other_host);
    }
  }
  return classes;
}

}  // namespace parley::detail
