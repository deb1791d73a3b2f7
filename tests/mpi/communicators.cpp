#include <array>
#include <string>

#include "suite.hpp"

namespace suite {
namespace {

/// Notes its members, and frees it.
void note_and_free(MPI_Comm comm) {
  note(comm == MPI_COMM_NULL);
  if (comm == MPI_COMM_NULL) return;
  int count = 0;
  MPI_Comm_size(comm, &count);
  std::vector<int> members(count);
  MPI_Allgather(&rank, 1, MPI_INT, members.data(), 1, MPI_INT, comm);
  note(members);
  MPI_Comm_free(&comm);
}

MPI_Group random_group(MPI_Group world) {
  std::vector<int> ranks;
  for (int each = 0; each < size; ++each) {
    if (draw(0, 2) != 0)
      ranks.insert(ranks.begin() + draw(0, static_cast<int>(ranks.size())), each);
  }
  MPI_Group made;
  (draw(0, 3) != 0 ? MPI_Group_incl : MPI_Group_excl)(world, static_cast<int>(ranks.size()),
                                                      ranks.data(), &made);
  return made;
}

void attributes() {
  int deletions = 0;
  int key = 0;
  const auto count_deletion = [](MPI_Comm, int, void*, void* state) {
    return ++*static_cast<int*>(state) * MPI_SUCCESS;
  };
  MPI_Comm_create_keyval(MPI_COMM_DUP_FN, count_deletion, &key, &deletions);
  MPI_Comm first;
  MPI_Comm second;
  MPI_Comm_dup(MPI_COMM_WORLD, &first);
  MPI_Comm_set_attr(first, key, &key);
  MPI_Request request;
  MPI_Comm_idup(first, &second, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  void* value = nullptr;
  int flag = 0;
  int likeness = 0;
  MPI_Comm_get_attr(second, key, &value, &flag);
  MPI_Comm_compare(first, second, &likeness);
  EXPECT(flag != 0 && value == &key && likeness == MPI_CONGRUENT);

  std::array<char, MPI_MAX_OBJECT_NAME> name{};
  MPI_Comm_set_name(second, "second");
  MPI_Comm_get_name(second, name.data(), &flag);
  EXPECT(std::string(name.data(), flag) == "second");
  MPI_Comm_free_keyval(&key);
  note_and_free(first);
  note_and_free(second);
  EXPECT(deletions == 2);
}

}  // namespace

void communicators() {
  MPI_Group world;
  MPI_Comm_group(MPI_COMM_WORLD, &world);
  for (int round = 0; round < 6; ++round) {
    MPI_Comm made;
    const int colour = pattern(size, draw(0, 99))[rank] % 3;
    MPI_Comm_split(MPI_COMM_WORLD, colour == 2 ? MPI_UNDEFINED : colour, draw(-1, 1) * rank, &made);
    note_and_free(made);

    std::array groups{random_group(world), random_group(world), MPI_GROUP_NULL};
    std::array{MPI_Group_union, MPI_Group_intersection, MPI_Group_difference}[round % 3](
        groups[0], groups[1], &groups[2]);
    MPI_Comm_create(MPI_COMM_WORLD, groups[2], &made);
    note_and_free(made);
    int place = 0;
    MPI_Group_rank(groups[0], &place);
    if (place != MPI_UNDEFINED) {
      MPI_Comm_create_group(MPI_COMM_WORLD, groups[0], round, &made);
      note_and_free(made);
    }
    for (MPI_Group& each : groups) MPI_Group_free(&each);
  }
  MPI_Group_free(&world);
  attributes();
}

void topologies() {
  for (const int nodes : {1, 12, 30, 64, 97}) {
    std::vector<int> dims(3);
    MPI_Dims_create(nodes, 3, dims.data());
    note(dims);
  }
  std::array dims{0, 0};
  MPI_Dims_create(size, 2, dims.data());
  const std::array periods{size == 3 ? 1 : 0, 0};
  MPI_Comm grid;
  MPI_Cart_create(MPI_COMM_WORLD, 2, dims.data(), periods.data(), 0, &grid);
  std::vector<int> expected(4);
  for (int axis = 0; axis < 2; ++axis)
    MPI_Cart_shift(grid, axis, 1, &expected[2 * axis], &expected[2 * axis + 1]);
  std::vector<int> got(4, MPI_PROC_NULL);
  MPI_Neighbor_allgather(&rank, 1, MPI_INT, got.data(), 1, MPI_INT, grid);
  EXPECT(got == expected);
  MPI_Cart_coords(grid, rank, 2, got.data());
  note(got[0] * 10 + got[1]);
  const std::array remains{1, 0};
  MPI_Comm column;
  MPI_Cart_sub(grid, remains.data(), &column);
  note_and_free(column);
  note_and_free(grid);

  // Each rank names an edge between two others.
  const int one = 1;
  MPI_Comm graph;
  MPI_Dist_graph_create(MPI_COMM_WORLD, 1, &next, &one, &rank, &next, MPI_INFO_NULL, 0, &graph);
  MPI_Dist_graph_neighbors(graph, 1, &got[0], &got[1], 1, &got[2], &got[3]);
  EXPECT(got == std::vector{next, next, previous, rank});
  MPI_Request request;
  MPI_Ineighbor_alltoall(&rank, 1, MPI_INT, got.data(), 1, MPI_INT, graph, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  EXPECT(got[0] == next);
  note_and_free(graph);
}

}  // namespace suite
