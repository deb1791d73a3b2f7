// What all topologies share, and graphs. Ranks are never reordered.
#include "mpi/topologies/topology.hpp"

#include <algorithm>

namespace parley::mpi {
namespace {

std::vector<int> listed_ranks(const int* ranks, int count, const group& members,
                              const char* argument) {
  const auto given = array_at(ranks, not_negative(count, "a degree", MPI_ERR_ARG), argument);
  for (const int rank : given) checked_rank(rank, members, argument);
  return {given.begin(), given.end()};
}

std::vector<int> listed_weights(const int* weights, std::size_t count) {
  if (weights == MPI_UNWEIGHTED || count == 0) return std::vector<int>(count, 1);
  const auto given = array_at(weights == MPI_WEIGHTS_EMPTY ? nullptr : weights,
                              static_cast<int>(count), "weights");
  for (const int weight : given) not_negative(weight, "a weight", MPI_ERR_ARG);
  return {given.begin(), given.end()};
}

std::vector<int> neighbours_in(const topology& graph, int rank) {
  const auto node = static_cast<std::size_t>(rank);
  if (node >= graph.index.size())
    refuse(MPI_ERR_RANK, "rank is {}, and the graph has {} nodes", rank, graph.index.size());
  return {graph.edges.begin() + (node == 0 ? 0 : graph.index[node - 1]),
          graph.edges.begin() + graph.index[node]};
}

int place_in_graph(const group& members, int nnodes) {
  if (nnodes < 0 || nnodes > members.size())
    refuse(MPI_ERR_ARG, "nnodes is {}, and comm has {} ranks", nnodes, members.size());
  return members.rank() < nnodes ? members.rank() : MPI_UNDEFINED;
}

/// One end of an edge, for the rank that is there.
struct edge_end {
  int other;
  int weight;
  int is_incoming;
};

using ends_by_rank = std::vector<std::vector<edge_end>>;

ends_by_rank exchanged(const group& members, const ends_by_rank& given) {
  std::vector<std::size_t> counts;
  for (const auto& each : given) counts.push_back(each.size());
  members.alltoall(counts, counts).get();
  ends_by_rank taken;
  for (const std::size_t count : counts) taken.emplace_back(count);
  members.alltoall(given, taken).get();
  return taken;
}

}  // namespace

const topology& topology_of(MPI_Comm comm, int kind) {
  const auto& shape = communicator_of(comm).shape;
  if (shape && shape->kind == kind) return *shape;
  refuse(MPI_ERR_TOPOLOGY, "comm has no {} topology",
         kind == MPI_CART    ? "Cartesian"
         : kind == MPI_GRAPH ? "graph"
                             : "distributed graph");
}

MPI_Comm with_topology(MPI_Comm made, topology shape) {
  if (communicator* const owner = find_communicator(made)) {
    owner->shape = std::make_shared<topology>(std::move(shape));
    owner->neighbourhood = owner->members.duplicate().get();
  }
  return made;
}

void give_list(const std::vector<int>& values, int* to, int room, const char* argument) {
  const int count = std::min(not_negative(room, "the room for a list", MPI_ERR_ARG),
                             static_cast<int>(values.size()));
  std::copy_n(values.begin(), count, array_at(to, count, argument).begin());
}

extern "C" {

int MPI_Topo_test(MPI_Comm comm, int* status) {
  return guarded(__func__, comm, [&] {
    const auto& shape = communicator_of(comm).shape;
    at(status, "status") = shape ? shape->kind : MPI_UNDEFINED;
  });
}

int MPI_Graph_create(MPI_Comm comm_old, int nnodes, const int* index, const int* edges,
                     int /*reorder*/, MPI_Comm* comm_graph) {
  return guarded(__func__, comm_old, [&] {
    const communicator& parent = intracommunicator_of(comm_old);
    const int place = place_in_graph(parent.members, nnodes);
    const auto ends = array_at(index, nnodes, "index");
    if (!std::ranges::is_sorted(ends) || (nnodes > 0 && ends[0] < 0))
      refuse(MPI_ERR_ARG, "index must rise from 0 on");
    topology graph{
        .kind = MPI_GRAPH,
        .index = {ends.begin(), ends.end()},
        .edges = listed_ranks(edges, nnodes > 0 ? ends.back() : 0, parent.members, "one of edges")};
    if (place != MPI_UNDEFINED) graph.sources = graph.destinations = neighbours_in(graph, place);
    at(comm_graph, "comm_graph") =
        with_topology(split(parent, std::min(place, 0), 0), std::move(graph));
  });
}

int MPI_Graph_map(MPI_Comm comm, int nnodes, const int* /*index*/, const int* /*edges*/,
                  int* newrank) {
  return guarded(__func__, comm, [&] {
    at(newrank, "newrank") = place_in_graph(communicator_of(comm).members, nnodes);
  });
}

int MPI_Graphdims_get(MPI_Comm comm, int* nnodes, int* nedges) {
  return guarded(__func__, comm, [&] {
    const topology& graph = topology_of(comm, MPI_GRAPH);
    at(nnodes, "nnodes") = static_cast<int>(graph.index.size());
    at(nedges, "nedges") = static_cast<int>(graph.edges.size());
  });
}

int MPI_Graph_get(MPI_Comm comm, int maxindex, int maxedges, int* index, int* edges) {
  return guarded(__func__, comm, [&] {
    give_list(topology_of(comm, MPI_GRAPH).index, index, maxindex, "index");
    give_list(topology_of(comm, MPI_GRAPH).edges, edges, maxedges, "edges");
  });
}

int MPI_Graph_neighbors_count(MPI_Comm comm, int rank, int* nneighbors) {
  return guarded(__func__, comm, [&] {
    at(nneighbors, "nneighbors") =
        static_cast<int>(neighbours_in(topology_of(comm, MPI_GRAPH), rank).size());
  });
}

int MPI_Graph_neighbors(MPI_Comm comm, int rank, int maxneighbors, int* neighbors) {
  return guarded(__func__, comm, [&] {
    give_list(neighbours_in(topology_of(comm, MPI_GRAPH), rank), neighbors, maxneighbors,
              "neighbors");
  });
}

int MPI_Dist_graph_create_adjacent(MPI_Comm comm_old, int indegree, const int* sources,
                                   const int* sourceweights, int outdegree, const int* destinations,
                                   const int* destweights, MPI_Info /*info*/, int /*reorder*/,
                                   MPI_Comm* comm_dist_graph) {
  return guarded(__func__, comm_old, [&] {
    const communicator& parent = intracommunicator_of(comm_old);
    topology graph{.kind = MPI_DIST_GRAPH,
                   .sources = listed_ranks(sources, indegree, parent.members, "one of sources"),
                   .destinations =
                       listed_ranks(destinations, outdegree, parent.members, "one of destinations"),
                   .is_weighted = sourceweights != MPI_UNWEIGHTED};
    graph.source_weights = listed_weights(sourceweights, graph.sources.size());
    graph.destination_weights = listed_weights(destweights, graph.destinations.size());
    at(comm_dist_graph, "comm_dist_graph") = with_topology(split(parent, 0, 0), std::move(graph));
  });
}

int MPI_Dist_graph_create(MPI_Comm comm_old, int n, const int* sources, const int* degrees,
                          const int* destinations, const int* weights, MPI_Info /*info*/,
                          int /*reorder*/, MPI_Comm* comm_dist_graph) {
  return guarded(__func__, comm_old, [&] {
    const communicator& parent = intracommunicator_of(comm_old);
    const std::vector<int> nodes = listed_ranks(sources, n, parent.members, "one of sources");
    std::vector<int> from;
    auto node = nodes.begin();
    for (const int degree : array_at(degrees, n, "degrees")) {
      from.insert(from.end(),
                  static_cast<std::size_t>(not_negative(degree, "a degree", MPI_ERR_ARG)), *node++);
    }
    const std::vector<int> to = listed_ranks(destinations, static_cast<int>(from.size()),
                                             parent.members, "one of destinations");
    const std::vector<int> weight = listed_weights(weights, from.size());
    ends_by_rank ends(static_cast<std::size_t>(parent.members.size()));
    for (std::size_t edge = 0; edge < from.size(); ++edge) {
      ends[static_cast<std::size_t>(from[edge])].push_back({to[edge], weight[edge], false});
      ends[static_cast<std::size_t>(to[edge])].push_back({from[edge], weight[edge], true});
    }
    topology graph{.kind = MPI_DIST_GRAPH, .is_weighted = weights != MPI_UNWEIGHTED};
    for (const auto& from_one_rank : exchanged(parent.members, ends)) {
      for (const edge_end each : from_one_rank) {
        (each.is_incoming ? graph.sources : graph.destinations).push_back(each.other);
        (each.is_incoming ? graph.source_weights : graph.destination_weights)
            .push_back(each.weight);
      }
    }
    at(comm_dist_graph, "comm_dist_graph") = with_topology(split(parent, 0, 0), std::move(graph));
  });
}

int MPI_Dist_graph_neighbors_count(MPI_Comm comm, int* indegree, int* outdegree, int* weighted) {
  return guarded(__func__, comm, [&] {
    const topology& graph = topology_of(comm, MPI_DIST_GRAPH);
    at(indegree, "indegree") = static_cast<int>(graph.sources.size());
    at(outdegree, "outdegree") = static_cast<int>(graph.destinations.size());
    at(weighted, "weighted") = graph.is_weighted;
  });
}

int MPI_Dist_graph_neighbors(MPI_Comm comm, int maxindegree, int* sources, int* sourceweights,
                             int maxoutdegree, int* destinations, int* destweights) {
  return guarded(__func__, comm, [&] {
    const topology& graph = topology_of(comm, MPI_DIST_GRAPH);
    give_list(graph.sources, sources, maxindegree, "sources");
    give_list(graph.destinations, destinations, maxoutdegree, "destinations");
    if (!graph.is_weighted) return;
    if (sourceweights != MPI_UNWEIGHTED)
      give_list(graph.source_weights, sourceweights, maxindegree, "sourceweights");
    if (destweights != MPI_UNWEIGHTED)
      give_list(graph.destination_weights, destweights, maxoutdegree, "destweights");
  });
}

}  // extern "C"
}  // namespace parley::mpi
