// The lowest ranks are one side, and the rest the other.
#include <algorithm>
#include <numeric>

#include "suite.hpp"

namespace suite {
namespace {

struct two_sides {
  MPI_Comm comm;
  bool is_low;
  int place;
  int own;
  int others;
  int first_other;  ///< In the world.
};

void rooted_across(const two_sides& sides, int length) {
  const bool is_root = sides.is_low && sides.place == 0;
  const int root = is_root ? MPI_ROOT : sides.is_low ? MPI_PROC_NULL : 0;
  std::vector<int> data = pattern(length, rank);
  MPI_Bcast(data.data(), length, MPI_INT, root, sides.comm);
  EXPECT(data == pattern(length, sides.is_low ? rank : 0));

  std::vector<int> all = pattern(length * sides.others, 9);
  MPI_Scatter(all.data(), length, MPI_INT, data.data(), length, MPI_INT, root, sides.comm);
  std::ranges::fill(all, 0);
  MPI_Gather(data.data(), length, MPI_INT, all.data(), length, MPI_INT, root, sides.comm);
  EXPECT(!is_root || all == pattern(length * sides.others, 9));

  std::vector<int> most(length);
  MPI_Reduce(data.data(), most.data(), length, MPI_INT, MPI_MAX, root, sides.comm);
  if (is_root) note(most);
}

void mutual_across(const two_sides& sides, int length) {
  std::vector<int> others(sides.others);
  std::vector<int> wanted(sides.others);
  std::iota(wanted.begin(), wanted.end(), sides.first_other);
  MPI_Allgather(&rank, 1, MPI_INT, others.data(), 1, MPI_INT, sides.comm);
  EXPECT(others == wanted);

  const std::vector<int> data = pattern(length * sides.own * sides.others, rank);
  std::vector<int> result(data.size());
  MPI_Request request;
  MPI_Ialltoall(data.data(), length, MPI_INT, result.data(), length, MPI_INT, sides.comm, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  note(result);
  MPI_Allreduce(data.data(), result.data(), length, MPI_INT, MPI_SUM, sides.comm);
  note(result);
  MPI_Reduce_scatter_block(data.data(), result.data(), length * sides.others, MPI_INT, MPI_SUM,
                           sides.comm);
  note(result);
  MPI_Barrier(sides.comm);
}

}  // namespace

void intercommunicators() {
  const int low = draw(1, size - 1);
  two_sides sides{MPI_COMM_NULL, rank < low, 0, 0, 0, rank < low ? low : 0};
  MPI_Comm side;
  MPI_Comm made;
  MPI_Comm_split(MPI_COMM_WORLD, sides.is_low, 0, &side);
  MPI_Intercomm_create(side, 0, MPI_COMM_WORLD, sides.first_other, 7, &made);
  MPI_Comm_split(made, 0, 0, &sides.comm);
  MPI_Comm_free(&side);
  MPI_Comm_free(&made);
  MPI_Comm_rank(sides.comm, &sides.place);
  MPI_Comm_size(sides.comm, &sides.own);
  MPI_Comm_remote_size(sides.comm, &sides.others);

  MPI_Request sent;
  MPI_Isend(&rank, 1, MPI_INT, 0, 0, sides.comm, &sent);
  for (int each = 0; sides.place == 0 && each < sides.others; ++each) {
    int sender = -1;
    MPI_Status status;
    MPI_Recv(&sender, 1, MPI_INT, MPI_ANY_SOURCE, 0, sides.comm, &status);
    EXPECT(sender == sides.first_other + status.MPI_SOURCE);
  }
  MPI_Wait(&sent, MPI_STATUS_IGNORE);

  for (const int length : {1, draw(2, 40'000)}) {
    rooted_across(sides, length);
    mutual_across(sides, length);
  }

  MPI_Intercomm_merge(sides.comm, sides.is_low, &made);
  int place = 0;
  MPI_Comm_rank(made, &place);
  EXPECT(place == (rank + size - low) % size);
  MPI_Comm_free(&made);
  MPI_Comm_free(&sides.comm);
}

}  // namespace suite
