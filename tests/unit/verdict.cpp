// The verdict function, on seeded random jobs, against a model that looks at every pair of ranks.
#include <algorithm>
#include <random>
#include <set>

#include "platform/rdma_ports.hpp"
#include "selection/activation_round.hpp"
#include "selection/consequences.hpp"
#include "selection/idle_ports.hpp"
#include "selection/policy.hpp"
#include "support/catch.hpp"

namespace parley::detail {
namespace {

constexpr unsigned jobs_per_property = 300;

struct random_job {
  std::vector<int> host_of;
  std::vector<ballot> ballots;

  explicit random_job(unsigned seed) : dice(seed) {
    const int hosts = 1 + below(3);
    std::vector<ballot> kinds(static_cast<std::size_t>(1 + below(3)));
    for (ballot& cast : kinds) cast = any_ballot();
    for (int left = 1 + below(7); left > 0; --left) {
      host_of.push_back(below(hosts));
      ballots.push_back(kinds[dice() % kinds.size()]);
    }
  }

  [[nodiscard]] int size() const { return static_cast<int>(ballots.size()); }

  [[nodiscard]] election votes(const std::string& framework) const {
    election all{.framework = framework, .host_of = host_of};
    for (const ballot& cast : ballots) all.add(unpack_ballot(pack_ballot(cast)));
    return all;
  }

  int below(int limit) { return static_cast<int>(dice() % static_cast<unsigned>(limit)); }

  ballot any_ballot() {
    ballot cast{.required = below(5) == 0 ? requirement::rdma : requirement::none};
    for (const char* name : {"a", "b", "c", "d"}) {
      offer made{.priority = below(4)};
      for (const capability reach :
           {capability::reaches_self, capability::reaches_host, capability::reaches_network}) {
        if (below(4) != 0) made.capabilities = made.capabilities | reach;
      }
      if (below(3) == 0) {
        made.capabilities = made.capabilities | capability::rdma;
        made.devices = {{"port", below(3) == 0 ? "RoCE" : "InfiniBand"}};
      }
      cast.responses.push_back({name, below(4) == 0 ? answer{decline{"no", "it cannot"}} : made});
    }
    return cast;
  }

  std::mt19937 dice;
};

/// The model: the best component that all of `ranks` offer and that `suits` them.
template <class Suits>
std::optional<std::string> modelled_best(const election& votes, const rank_set& ranks,
                                         bool crosses_hosts, Suits suits) {
  std::set<std::pair<int, std::string>> ranked;
  for (const std::string& name : votes.components()) {
    int priority = 100;
    bool possible = true;
    bool all_rdma = true;
    bool rdma_required = false;
    std::set<std::string> links;
    for (const int rank : ranks) {
      const offer* made = votes.ballot_of(rank).offer_of(name);
      possible = possible && made != nullptr;
      if (!possible) break;
      priority = std::min(priority, made->priority);
      all_rdma = all_rdma && has(made->capabilities, capability::rdma);
      rdma_required = rdma_required || votes.ballot_of(rank).required == requirement::rdma;
      for (const device& port : made->devices) links.insert(port.link);
    }
    if (!possible || !suits(name, all_rdma && links.size() > 1)) continue;
    if (crosses_hosts && rdma_required && !all_rdma) continue;
    ranked.emplace(-priority, name);
  }
  return ranked.empty() ? std::nullopt : std::optional{ranked.begin()->second};
}

std::optional<std::string> modelled_transport(const election& votes, int first, int second) {
  const bool near = votes.on_one_host(first, second);
  const capability other = near ? capability::reaches_host : capability::reaches_network;
  const capability needed = first == second ? capability::reaches_self : other;
  return modelled_best(votes, {first, second}, !near, [&](const std::string& name, bool clash) {
    return !clash && has(votes.ballot_of(first).offer_of(name)->capabilities, needed) &&
           has(votes.ballot_of(second).offer_of(name)->capabilities, needed);
  });
}

TEST_CASE("a job gets the best component that every rank offers, or one error") {
  int failures = 0;
  for (unsigned seed = 0; seed < jobs_per_property; ++seed) {
    CAPTURE(seed);
    const election votes = random_job(seed).votes("messaging");
    const bool spread = votes.spans_hosts();
    const auto expected =
        modelled_best(votes, votes.everyone(), spread,
                      [&](const auto&, bool clash) { return !(clash && spread); });
    const decision made = decide(votes);
    REQUIRE(made.open == expected.has_value());
    if (expected) {
      REQUIRE(made.winners == std::map<std::string, rank_set>{{*expected, votes.everyone()}});
    } else {
      ++failures;
      REQUIRE(made.error.value().details.size() >= votes.components().size());
    }
  }
  CHECK(failures > 0);
  CHECK(failures < int{jobs_per_property} / 2);
}

TEST_CASE("both ends of a pair choose the same transport, and ranks run exactly those they need") {
  int opened = 0;
  for (unsigned seed = 0; seed < jobs_per_property; ++seed) {
    CAPTURE(seed);
    const election votes = random_job(seed).votes("transport");
    std::map<std::string, rank_set> needed;
    rank_set cut_off;
    for (const int rank : votes.everyone()) {
      for (const int peer : votes.everyone()) {
        const auto best = best_for_pair(votes.ballot_of(rank), votes.ballot_of(peer),
                                        distance_between(votes, rank, peer));
        REQUIRE(best == modelled_transport(votes, rank, peer));
        REQUIRE(best == modelled_transport(votes, peer, rank));
        add_ranks(best ? needed[*best] : cut_off, {rank});
      }
    }
    const decision made = decide(votes);
    if (cut_off.empty()) {
      ++opened;
      REQUIRE(made.winners == needed);
    } else {
      REQUIRE(made.error.value().ranks == cut_off);
      REQUIRE(made.winners.empty());
    }
  }
  CHECK(opened > int{jobs_per_property} / 4);
  CHECK(opened < int{jobs_per_property});
}

TEST_CASE("the order of components and of ranks does not change who wins") {
  const std::string framework = GENERATE("progress", "messaging", "transport");
  for (unsigned seed = 0; seed < jobs_per_property; ++seed) {
    CAPTURE(framework, seed);
    random_job made_up(seed);
    const decision before = decide(made_up.votes(framework));
    std::reverse(made_up.ballots.begin(), made_up.ballots.end());
    std::reverse(made_up.host_of.begin(), made_up.host_of.end());
    for (ballot& cast : made_up.ballots) {
      std::shuffle(cast.responses.begin(), cast.responses.end(), made_up.dice);
    }
    const decision after = decide(made_up.votes(framework));
    for (int rank = 0; rank < made_up.size(); ++rank) {
      REQUIRE(before.winners_on(rank) == after.winners_on(made_up.size() - 1 - rank));
    }
  }
}

TEST_CASE("a verdict gives each component one fate on each rank, with a reason") {
  const std::string framework = GENERATE("progress", "messaging", "transport");
  for (unsigned seed = 0; seed < jobs_per_property; ++seed) {
    CAPTURE(framework, seed);
    const decision made = decide(random_job(seed).votes(framework));
    std::map<std::string, std::multiset<int>> covered;
    std::map<std::string, rank_set> chosen;
    for (const verdict::candidate& each : candidates_of(made)) {
      REQUIRE_FALSE(each.why.empty());
      covered[each.component].insert(each.ranks.begin(), each.ranks.end());
      if (each.outcome == verdict::outcome::chosen) add_ranks(chosen[each.component], each.ranks);
    }
    REQUIRE(chosen == made.winners);
    for (const std::string& name : made.votes.components()) {
      REQUIRE(rank_set(covered[name].begin(), covered[name].end()) == made.votes.everyone());
    }
    // Nothing that merely declined or lost is worth a warning.
    REQUIRE(start_warnings(made).empty());
    REQUIRE(deferred_warnings({made}, 0).empty());
  }
}

TEST_CASE("falling back ends, and never with a component on a rank where it fails") {
  const std::string framework = GENERATE("progress", "messaging", "transport");
  for (unsigned seed = 0; seed < jobs_per_property; ++seed) {
    CAPTURE(framework, seed);
    random_job made_up(seed);
    std::set<std::pair<int, std::string>> broken;
    for (const char* name : {"a", "b", "c", "a"})
      broken.emplace(made_up.below(made_up.size()), name);

    decision made = decide(made_up.votes(framework));
    for (std::size_t rounds = 0; made.open; ++rounds) {
      REQUIRE(rounds <= broken.size());
      std::vector<std::string> packed;
      bool any_failed = false;
      for (const int rank : made.votes.everyone()) {
        std::vector<attempt> attempts;
        for (const std::string& name : made.winners_on(rank)) {
          attempts.push_back({name});
          if (broken.contains({rank, name})) attempts.back().failed = finding{"broken", "it broke"};
          any_failed = any_failed || attempts.back().failed;
        }
        packed.push_back(pack_attempts(attempts));
      }
      const activation_round tried{rank_values(packed)};
      REQUIRE(tried.first_failure().has_value() == any_failed);
      if (!any_failed) break;
      made = decide(tried.without_failures(made.votes));
    }
  }
}

TEST_CASE("a ballot that is cut short is refused") {
  const std::string bytes = pack_ballot(random_job(1).ballots.front());
  for (std::size_t kept = 0; kept < bytes.size(); ++kept) {
    REQUIRE_THROWS_AS(unpack_ballot(bytes.substr(0, kept)), failure);
  }
}

/// What one host's RDMA components answer.
struct host_answers {
  answer ucx;
  answer verbs;
};

offer on_ports(int priority, std::vector<device> ports, std::vector<finding> findings = {}) {
  return {.priority = priority,
          .capabilities = capability::reaches_host | capability::reaches_network | capability::rdma,
          .devices = std::move(ports),
          .findings = std::move(findings)};
}

/// The decisions of a job with one rank on each host.
std::vector<decision> decide_with(const std::vector<host_answers>& hosts) {
  election messaging{.framework = "messaging"};
  election transport{.framework = "transport"};
  const offer native{.priority = 30, .capabilities = capability::over_transports};
  const offer tcp{.priority = 10,
                  .capabilities = capability::reaches_self | capability::reaches_network,
                  .devices = {{"eth0", "Ethernet", 10}}};
  for (const host_answers& each : hosts) {
    messaging.host_of.push_back(static_cast<int>(messaging.host_of.size()));
    messaging.add({{{"native", native}, {"ucx", each.ucx}}});
    transport.add({{{"tcp", tcp}, {"verbs", each.verbs}}});
  }
  transport.host_of = messaging.host_of;
  std::vector all{decide(messaging)};
  if (all[0].winners.contains("native")) all.push_back(decide(transport));
  return all;
}

TEST_CASE("a faster port that is passed over gives all ranks one warning with every cause") {
  const device fast{"mlx5_0:1", "InfiniBand", 200};
  const device slow{"mlx5_1:1", "RoCE", 25};
  const decline no_device{"no_device", "no RDMA device found"};
  const decline cannot_pin{"rdma.memlock", "the limit is low", "raise the limit", true};
  const finding left = passed_over({"mlx5_0", 1, "active", "InfiniBand", 200},
                                   {"verbs.left_to_ucx", "it is left to UCX", "set allow_ib"});
  const host_answers both{on_ports(60, {fast, slow}), on_ports(50, {slow}, {left})};
  const host_answers only_slow{on_ports(60, {slow}), on_ports(50, {slow})};
  const host_answers only_fast{on_ports(60, {fast}), on_ports(50, {fast})};

  const auto check_warns = [](const std::vector<host_answers>& hosts, const rank_set& slowed,
                              const std::vector<std::string>& parts) {
    const std::vector<decision> all = decide_with(hosts);
    std::set<std::string> texts;
    for (const int rank : all[0].votes.everyone()) {
      for (const deferred_warning& each : deferred_warnings(all, rank)) {
        texts.insert(to_text(each.warning));
      }
    }
    REQUIRE(texts.size() == 1);
    CHECK(find_idle_ports(all, 0).value().slowed_peers == slowed);
    for (const std::string& part : parts) {
      CAPTURE(*texts.begin(), part);
      CHECK(texts.begin()->find(part) != std::string::npos);
    }
  };
  const auto is_silent = [](const std::vector<host_answers>& hosts) {
    return deferred_warnings(decide_with(hosts), 0).empty();
  };

  const host_answers limited{cannot_pin, both.verbs};
  check_warns({limited, limited}, {1}, {"mlx5_0:1", "allow_ib", "raise the limit"});
  check_warns({limited, both, only_slow}, {1, 2}, {"allow_ib", "raise the limit"});
  check_warns({both, both, only_slow}, {2}, {"mlx5_0:1", "working InfiniBand port"});
  check_warns({only_fast, only_slow}, {1}, {"does not use RDMA", "no link type in common"});
  check_warns({only_fast, only_fast, {no_device, no_device}}, {2}, {"on rank 2, no RDMA device"});

  CHECK(is_silent({both, both}));
  CHECK(is_silent({limited}));
  CHECK(is_silent({{cannot_pin, only_fast.verbs}, only_fast}));
  const decline excluded{"selection.excluded", "the list leaves it out"};
  CHECK(is_silent({only_fast, {excluded, excluded}}));
}

}  // namespace
}  // namespace parley::detail
