#include "selection/election.hpp"

#include <algorithm>
#include <numeric>

#include "base/archive.hpp"

namespace parley::detail {

template <>
inline constexpr auto fields_of<device> =
    std::tuple{&device::name, &device::link, &device::gigabits_per_second};
template <>
inline constexpr auto fields_of<offer> = std::tuple{
    &offer::priority, &offer::capabilities, &offer::merit, &offer::devices, &offer::findings};
template <>
inline constexpr auto fields_of<decline> =
    std::tuple{&decline::code, &decline::reason, &decline::remedy, &decline::strands_rdma};
template <>
inline constexpr auto fields_of<named_answer> =
    std::tuple{&named_answer::component, &named_answer::said, &named_answer::failed};
template <>
inline constexpr auto fields_of<name_list> = std::tuple{&name_list::names, &name_list::excludes};
template <>
inline constexpr auto fields_of<ballot> =
    std::tuple{&ballot::responses, &ballot::listed, &ballot::transports, &ballot::required};

const std::vector<framework_rules>& frameworks() {
  static const std::vector<framework_rules> all{
      {.name = "bootstrap", .chosen_for = scope::rank},
      {.name = "progress", .chosen_for = scope::rank},
      {.name = "messaging", .chosen_for = scope::job},
      {.name = "window", .chosen_for = scope::job},
      {.name = "transport", .chosen_for = scope::pair, .implied = "self"},
      {.name = "memory", .chosen_for = scope::buffer, .implied = "host"},
      {.name = "collective", .chosen_for = scope::job, .moves_data = false},
      {.name = "balancer", .chosen_for = scope::rank}};
  return all;
}

const framework_rules& rules_of(std::string_view framework) {
  for (const framework_rules& rules : frameworks()) {
    if (rules.name == framework) return rules;
  }
  throw std::logic_error("there is no framework named " + std::string{framework});
}

bool names(const name_list& listed, std::string_view component) {
  return !listed.excludes && !listed.names.empty() && listed.allows(component);
}

bool admits(const framework_rules& rules, const name_list& listed, std::string_view component) {
  return listed.allows(component) || (component == rules.implied && !listed.excludes);
}

std::string as_setting(std::string_view framework, const name_list& listed) {
  return std::string{framework} + (listed.excludes ? "=^" : "=") + joined(listed.names, ",");
}

requirement requirement_named(std::string_view name) {
  if (name == "infiniband") return requirement::infiniband;
  return name == "rdma" ? requirement::rdma : requirement::none;
}

std::string_view name_of(requirement required) {
  if (required == requirement::infiniband) return "infiniband";
  return required == requirement::rdma ? "rdma" : "none";
}

const answer& ballot::answer_of(std::string_view component) const {
  static const answer absent =
      decline{.code = "selection.absent", .reason = "this build of Parley does not have it"};
  for (const named_answer& each : responses) {
    if (each.component == component) return each.said;
  }
  return absent;
}

const offer* ballot::offer_of(std::string_view component) const {
  return std::get_if<offer>(&answer_of(component));
}

void ballot::strike(std::string_view component, const finding& cause) {
  for (named_answer& each : responses) {
    const auto* offered = std::get_if<offer>(&each.said);
    if (each.component != component || offered == nullptr) continue;
    const bool had_rdma = has(offered->capabilities, capability::rdma);
    each.said = decline{cause.code, cause.reason, cause.remedy, had_rdma};
    each.failed = true;
  }
}

bool operator==(const ballot& left, const ballot& right) {
  const auto all_of = [](const ballot& cast) {
    return std::tie(cast.responses, cast.listed.names, cast.listed.excludes, cast.transports.names,
                    cast.transports.excludes, cast.required);
  };
  return all_of(left) == all_of(right);
}

std::string pack_ballot(const ballot& cast) { return pack(cast); }
ballot unpack_ballot(std::string_view bytes) { return unpack<ballot>(bytes); }

void election::add(const ballot& cast) {
  auto same = std::find_if(kinds.begin(), kinds.end(),
                           [&](const kind& known) { return known.cast == cast; });
  if (same == kinds.end()) same = kinds.insert(same, {cast, {}});
  same->ranks.push_back(static_cast<int>(kind_of.size()));
  kind_of.push_back(static_cast<std::size_t>(same - kinds.begin()));
}

void election::count(const rank_values& ballots) {
  for (rank_set& ranks : ballots.ranks_by_kind()) {
    kinds.push_back({unpack_ballot(ballots[ranks.front()]), std::move(ranks)});
  }
  for (int rank = 0; rank < ballots.ranks(); ++rank) kind_of.push_back(ballots.kind_of(rank));
}

bool election::spans_hosts() const {
  return std::adjacent_find(host_of.begin(), host_of.end(), std::not_equal_to{}) != host_of.end();
}

rank_set election::everyone() const {
  rank_set all(kind_of.size());
  std::iota(all.begin(), all.end(), 0);
  return all;
}

std::vector<std::string> election::components() const {
  std::vector<std::string> all;
  for (const kind& each : kinds) {
    for (const named_answer& given : each.cast.responses) {
      if (std::find(all.begin(), all.end(), given.component) == all.end()) {
        all.push_back(given.component);
      }
    }
  }
  return all;
}

}  // namespace parley::detail
