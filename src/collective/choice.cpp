#include "collective/choice.hpp"

#include "collective/algorithms.hpp"

namespace parley::detail {
namespace {

// Below the first a message's time is mostly latency, and above the second mostly bandwidth.
constexpr std::size_t short_message = std::size_t{16} << 10U;
constexpr std::size_t long_message = std::size_t{64} << 10U;

// Passing a part through other ranks pays only if it is this small, and the ranks are this many.
constexpr std::size_t short_part = 256;
constexpr int many_ranks = 8;

const collective_tuning& tuning_of(team ranks) noexcept { return ranks.run->members().tuning; }

algorithm forced_or(algorithm forced, algorithm best) noexcept {
  return forced == algorithm::automatic ? best : forced;
}

// Where ranks take turns on the CPUs, each round costs every rank a turn, and a flat tree has two.
bool prefers_flat(team ranks) noexcept { return ranks.is_crowded && ranks.size > 2; }

bool relays_parts(team ranks, std::size_t part_size) noexcept {
  return !ranks.is_crowded && ranks.size >= many_ranks && part_size <= short_part;
}

tree_shape shape_of(algorithm chosen) noexcept {
  return chosen == algorithm::flat ? tree_shape::flat : tree_shape::binomial;
}

// Within one team.

routine barrier_among(team ranks, bytes_view /*in*/ = {}, writable_bytes /*out*/ = {}) {
  const algorithm best = prefers_flat(ranks) ? algorithm::flat : algorithm::dissemination;
  if (forced_or(tuning_of(ranks).barrier, best) == algorithm::flat) {
    return allreduce_flat(ranks, {}, {});
  }
  return barrier_dissemination(ranks);
}

algorithm broadcast_algorithm(team ranks, std::size_t size) noexcept {
  algorithm best = algorithm::binomial;
  if (ranks.size >= many_ranks && size >= long_message) best = algorithm::ring;
  if (prefers_flat(ranks)) best = algorithm::flat;
  return forced_or(tuning_of(ranks).broadcast, best);
}

routine broadcast_among(team ranks, int root, writable_bytes data) {
  const algorithm chosen = broadcast_algorithm(ranks, data.size());
  if (chosen == algorithm::ring) return broadcast_ring(ranks, root, data);
  return broadcast_tree(ranks, root, buffer_view(data), shape_of(chosen));
}

routine reduce_among(team ranks, int root, bytes_view in, writable_bytes out) {
  algorithm best = algorithm::binomial;
  if (ranks.size > 2 && in.size() >= long_message && !ranks.is_crowded) {
    best = algorithm::rabenseifner;
  }
  if (prefers_flat(ranks) && in.size() <= short_message) best = algorithm::flat;
  const algorithm chosen = forced_or(tuning_of(ranks).reduce, best);
  if (chosen != algorithm::rabenseifner) return reduce_tree(ranks, root, in, out, shape_of(chosen));
  return reduce_rabenseifner(ranks, root, in, out);
}

algorithm best_allreduce(team ranks, std::size_t size) noexcept {
  if (size <= short_message) {
    return prefers_flat(ranks) ? algorithm::flat : algorithm::recursive_doubling;
  }
  // Without a power of two, Rabenseifner's algorithm sends the whole buffer twice more.
  const bool is_uneven = (ranks.size & (ranks.size - 1)) != 0;
  return is_uneven && size >= short_message * static_cast<std::size_t>(ranks.size)
             ? algorithm::ring
             : algorithm::rabenseifner;
}

routine allreduce_among(team ranks, bytes_view in, writable_bytes out) {
  const algorithm chosen = forced_or(tuning_of(ranks).allreduce, best_allreduce(ranks, in.size()));
  if (chosen == algorithm::recursive_doubling) return allreduce_doubling(ranks, in, out);
  if (chosen == algorithm::flat) return allreduce_flat(ranks, in, out);
  if (chosen == algorithm::ring && ranks.commutes()) return allreduce_ring(ranks, in, out);
  return allreduce_rabenseifner(ranks, in, out);
}

algorithm allgather_algorithm(team ranks, const output_parts& data) noexcept {
  algorithm best = algorithm::ring;
  if (ranks.size > 3 && data.total_size() <= long_message) best = algorithm::bruck;
  if (prefers_flat(ranks) && data.total_size() <= short_message) best = algorithm::flat;
  const algorithm chosen = forced_or(tuning_of(ranks).allgather, best);
  return chosen == algorithm::flat && data.is_list() ? algorithm::bruck : chosen;
}

routine allgather_among(team ranks, output_parts data) {
  const algorithm chosen = allgather_algorithm(ranks, data);
  if (chosen == algorithm::flat) return allgather_flat(ranks, data);
  return chosen == algorithm::bruck ? allgather_bruck(ranks, data)
                                    : allgather_ring(ranks, data.view(ranks.rank), data);
}

/// For a gather, a scatter or an alltoall: whether parts pass through other ranks. `forced` is its
/// parameter's value, and `straight` the algorithm in which they do not.
bool relays(team ranks, bool is_list, std::size_t part_size, algorithm forced,
            algorithm straight) noexcept {
  if (is_list) return false;
  return forced == algorithm::automatic ? relays_parts(ranks, part_size) : forced != straight;
}

bool gather_relays(team ranks, const output_parts& out, std::size_t part_size) noexcept {
  return relays(ranks, out.is_list(), part_size, tuning_of(ranks).gather, algorithm::flat);
}

bool scatter_relays(team ranks, const input_parts& in, std::size_t part_size) noexcept {
  return relays(ranks, in.is_list(), part_size, tuning_of(ranks).scatter, algorithm::flat);
}

bool alltoall_relays(team ranks, const input_parts& in, const output_parts& out) noexcept {
  return relays(ranks, in.is_list() || out.is_list(), in[0].size(), tuning_of(ranks).alltoall,
                algorithm::pairwise);
}

// Within each host, and between their leaders.

bool works_by_host(const collective_group& members) noexcept {
  const std::size_t hosts = members.members->leaders().size();
  return hosts > 1 && hosts < static_cast<std::size_t>(members.size) && members.tuning.by_host;
}

bool works_by_host(team all) noexcept { return works_by_host(all.run->members()); }

bool reduces_by_host(team all) noexcept {
  return works_by_host(all) && (all.commutes() || all.run->members().members->is_sorted_by_host());
}

bool gathers_by_host(team all, const output_parts& data) noexcept {
  return works_by_host(all) && !data.is_list() && all.run->members().members->is_sorted_by_host();
}

bool gathers_in_a_ring(team all, const output_parts& data) noexcept {
  return !gathers_by_host(all, data) && allgather_algorithm(all, data) == algorithm::ring;
}

struct host_teams {
  explicit host_teams(team all) noexcept : list(all.run->members().members.get()) {
    const std::vector<int>& here = list->neighbours();
    host = {all.run, here.data(), place_on_host(all.rank), static_cast<int>(here.size()),
            tuning_of(all).is_crowded};
    leaders = {all.run, list->leaders().data(), list->host_of(all.rank),
               static_cast<int>(list->leaders().size()), false};
  }

  [[nodiscard]] bool leads() const noexcept { return host.rank == 0; }

  [[nodiscard]] int place_on_host(int rank) const noexcept {
    const std::vector<int>& here = list->neighbours();
    return static_cast<int>(std::ranges::lower_bound(here, rank) - here.begin());
  }

  const member_list* list;
  team host;
  team leaders;  ///< Its `rank` is the number of this host, also for a rank that does not lead.
};

routine allreduce_by_host(team all, bytes_view in, writable_bytes out,
                          routine (*among_leaders)(team, bytes_view, writable_bytes)) {
  const host_teams teams(all);
  co_await reduce_among(teams.host, 0, in, out);
  if (teams.leads()) co_await among_leaders(teams.leaders, out, out);
  co_await broadcast_among(teams.host, 0, out);
}

routine broadcast_by_host(team all, int root, writable_bytes data) {
  const host_teams teams(all);
  const int first_host = teams.list->host_of(root);
  const int first_leader = teams.leaders.in_group(first_host);
  if (root != first_leader) {
    if (all.rank == root) all.send(first_leader, data);
    if (all.rank == first_leader) all.receive(root, data);
    co_await all.settle();
  }
  if (teams.leads()) co_await broadcast_among(teams.leaders, first_host, data);
  const bool has_root = teams.leaders.rank == first_host;
  co_await broadcast_among(teams.host, has_root ? teams.place_on_host(root) : 0, data);
}

routine reduce_by_host(team all, int root, bytes_view in, writable_bytes out) {
  const host_teams teams(all);
  const int last_host = teams.list->host_of(root);
  const int last_leader = teams.leaders.in_group(last_host);
  if (teams.leads() && all.rank != root) out = all.scratch(in.size());
  co_await reduce_among(teams.host, 0, in, out);
  if (teams.leads()) co_await reduce_among(teams.leaders, last_host, out, out);
  if (root == last_leader) co_return;
  if (all.rank == last_leader) all.send(root, out);
  if (all.rank == root) all.receive(last_leader, out);
  co_await all.settle();
}

// The parts of a host lie side by side, so its leader passes them on as one.
routine allgather_by_host(team all, output_parts data) {
  const host_teams teams(all);
  const std::size_t part_size = data[0].size();
  std::vector<writable_bytes> by_host;
  for (int host = 0; host < teams.leaders.size; ++host) {
    const int first = teams.leaders.in_group(host);
    const int end = host + 1 < teams.leaders.size ? teams.leaders.in_group(host + 1) : all.size;
    by_host.emplace_back(data[first].data(), part_size * static_cast<std::size_t>(end - first));
  }
  const output_parts hosts(by_host);
  co_await gather(teams.host, 0, data[all.rank],
                  output_parts(hosts[teams.leaders.rank], teams.host.size));
  if (teams.leads()) co_await allgather_among(teams.leaders, hosts);
  co_await broadcast_among(teams.host, 0, data.whole());
}

}  // namespace

bool takes_the_plain_way(const collective_group& members, algorithm forced) noexcept {
  return forced == algorithm::automatic && !members.tuning.check && !works_by_host(members) &&
         !prefers_flat(whole_team(members, nullptr));
}

routine barrier(team all) {
  return works_by_host(all) ? allreduce_by_host(all, {}, {}, barrier_among) : barrier_among(all);
}

routine broadcast(team all, int root, writable_bytes data) {
  return works_by_host(all) ? broadcast_by_host(all, root, data) : broadcast_among(all, root, data);
}

routine reduce(team all, int root, bytes_view in, writable_bytes out) {
  return reduces_by_host(all) ? reduce_by_host(all, root, in, out)
                              : reduce_among(all, root, in, out);
}

routine allreduce(team all, bytes_view in, writable_bytes out) {
  return reduces_by_host(all) ? allreduce_by_host(all, in, out, allreduce_among)
                              : allreduce_among(all, in, out);
}

routine gather(team all, int root, bytes_view in, output_parts out) {
  return gather_relays(all, out, in.size()) ? gather_binomial(all, root, in, out.whole())
                                            : gather_flat(all, root, const_buffer_view(in), out);
}

routine scatter(team all, int root, input_parts in, writable_bytes out) {
  return scatter_relays(all, in, out.size()) ? scatter_binomial(all, root, in.whole(), out)
                                             : scatter_flat(all, root, in, buffer_view(out));
}

routine allgather(team all, output_parts data) {
  return gathers_by_host(all, data) ? allgather_by_host(all, data) : allgather_among(all, data);
}

routine allgather(team all, const const_buffer_view& in, output_parts out) {
  bool is_apart = true;
  for (int rank = 0; rank < all.size && is_apart; ++rank) is_apart = !overlap(in, out.view(rank));
  if (is_apart && gathers_in_a_ring(all, out)) return allgather_ring(all, in, out);
  all.copy(out.view(all.rank), in);
  return allgather(all, out);
}

routine alltoall(team all, input_parts in, output_parts out) {
  return alltoall_relays(all, in, out) ? alltoall_bruck(all, in.whole(), out.whole())
                                       : alltoall_pairwise(all, in, out);
}

std::optional<routine> move_strided(team all, const collective_call& call) {
  const auto in = input_parts::of(call.input, all.size);
  const auto out = output_parts::of(call.output, all.size);
  switch (call.kind) {
    case collective_kind::broadcast: {
      const algorithm chosen = broadcast_algorithm(all, call.output.whole.size());
      if (works_by_host(all) || chosen == algorithm::ring) return std::nullopt;
      return broadcast_tree(all, call.root, view_of(call.output), shape_of(chosen));
    }
    case collective_kind::gather:
      if (gather_relays(all, out, call.input.whole.size())) return std::nullopt;
      return gather_flat(all, call.root, view_of(call.input), out);
    case collective_kind::scatter:
      if (scatter_relays(all, in, call.output.whole.size())) return std::nullopt;
      return scatter_flat(all, call.root, in, view_of(call.output));
    case collective_kind::allgather:
      if (!gathers_in_a_ring(all, out)) return std::nullopt;
      return allgather(all, view_of(call.input), out);
    default:
      if (alltoall_relays(all, in, out) || is_in_place(in, out, all.size)) return std::nullopt;
      return alltoall_pairwise(all, in, out);
  }
}

routine reduce_scatter(team all, input_parts in, writable_bytes out) {
  const std::size_t total = in.total_size();
  const bool has_long_parts = total >= short_message * static_cast<std::size_t>(all.size);
  algorithm best = has_long_parts ? algorithm::ring : algorithm::pairwise;
  if (all.size >= many_ranks && total <= short_message) best = algorithm::binomial;
  if (prefers_flat(all) && total <= short_message) best = algorithm::flat;
  const algorithm chosen = forced_or(tuning_of(all).reduce_scatter, best);
  if (chosen == algorithm::binomial || chosen == algorithm::flat) {
    return reduce_scatter_tree(all, in, out, shape_of(chosen));
  }
  if (chosen == algorithm::ring && all.commutes()) return reduce_scatter_ring(all, in, out);
  return reduce_scatter_pairwise(all, in, out);
}

}  // namespace parley::detail
