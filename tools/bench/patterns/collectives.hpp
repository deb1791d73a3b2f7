#pragma once

#include "patterns/halos.hpp"
#include "patterns/messages.hpp"

// Collectives as solvers, transforms and training loops use them, and making communicators.
namespace parley::bench::patterns {

inline void dot_product(const trial& job, int part) {
  const double mine = job.mine(part);
  double sum = 0;
  MPI_Allreduce(&mine, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  job.check_sum({&sum, 1}, part);
}

inline void conjugate_gradients(trial& job) {
  halo sides({64, 64});
  job.time([&] {
    sides.exchange(job);
    dot_product(job, 0);
    dot_product(job, 1);
  });
}

/// The pipelined variant reduces while the halo travels.
inline void pipelined_gradients(trial& job) {
  halo sides({64, 64});
  field mine(3);
  field sums(3);
  job.time([&] {
    MPI_Request request{};
    job.write(mine.all());
    MPI_Iallreduce(mine.at(), sums.at(), 3, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD, &request);
    sides.exchange(job);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    job.check_sum(sums.all());
  });
}

inline void time_allreduce(trial& job, int count, MPI_Op sum) {
  field data(count);
  job.time([&] {
    job.write(data.all());
    MPI_Allreduce(MPI_IN_PLACE, data.at(), count, MPI_DOUBLE, sum, MPI_COMM_WORLD);
    job.check_sum(data.all());
  });
}

template <int Count>
void allreduce(trial& job) {
  time_allreduce(job, Count, MPI_SUM);
}

inline void user_allreduce(trial& job) {
  const auto add = [](void* in, void* in_out, int* count, MPI_Datatype* /*type*/) {
    for (int index = 0; index < *count; ++index) {
      static_cast<double*>(in_out)[index] += static_cast<const double*>(in)[index];
    }
  };
  MPI_Op operation{};
  MPI_Op_create(add, 1, &operation);
  time_allreduce(job, 4, operation);
  MPI_Op_free(&operation);
}

/// LU finds the pivot, whose owner then broadcasts its row.
inline void pivot_search(trial& job) {
  constexpr int count = 128;
  field row(count);
  job.time([&] {
    const int owner = job.step() % 2;
    struct {
      double size;
      int rank;
    } pivot{job.rank == owner ? job.mine() : 0, job.rank};
    MPI_Allreduce(MPI_IN_PLACE, &pivot, 1, MPI_DOUBLE_INT, MPI_MAXLOC, MPI_COMM_WORLD);
    job.require(pivot.rank == owner && pivot.size == job.value_of(owner));
    if (job.rank == owner) job.write(row.all());
    MPI_Bcast(row.at(), count, MPI_DOUBLE, owner, MPI_COMM_WORLD);
    if (job.rank != owner) job.check(row.all());
  });
}

/// Training sums each layer's gradients as soon as it has them.
inline void gradient_buckets(trial& job) {
  constexpr int buckets = 4;
  constexpr int count = 8192;
  field data(buckets * count);
  std::array<MPI_Request, buckets> requests{};
  job.time([&] {
    for (int each = 0; each < buckets; ++each) {
      job.write(data.part(each * count, count), each);
      MPI_Iallreduce(MPI_IN_PLACE, data.at(each * count), count, MPI_DOUBLE, MPI_SUM,
                     MPI_COMM_WORLD, &requests[each]);
    }
    wait_for_all(requests);
    for (int each = 0; each < buckets; ++each) job.check_sum(data.part(each * count, count), each);
  });
}

/// Rank 0 broadcasts its input, a few numbers at a time.
inline void parameter_broadcasts(trial& job) {
  field data(4);
  job.time([&] {
    for (int each = 0; each < 16; ++each) {
      if (job.rank == 0) job.write(data.all(), each);
      MPI_Bcast(data.at(), 4, MPI_DOUBLE, 0, MPI_COMM_WORLD);
      if (job.rank != 0) job.check(data.all(), each);
    }
    MPI_Barrier(MPI_COMM_WORLD);
  });
}

/// The root takes turns, as with the panels of a factorisation.
inline void panel_broadcast(trial& job) {
  constexpr int count = 8192;
  field panel(count);
  job.time([&] {
    const int root = job.step() % 2;
    if (job.rank == root) job.write(panel.all());
    MPI_Bcast(panel.at(), count, MPI_DOUBLE, root, MPI_COMM_WORLD);
    if (job.rank != root) job.check(panel.all());
  });
}

/// A matrix product has a panel of each rank under way at once.
inline void overlapped_broadcasts(trial& job) {
  constexpr int count = 2048;
  field panels(2 * count);
  std::array<MPI_Request, 2> requests{};
  job.time([&] {
    job.write(panels.part(job.rank * count, count));
    for (const int root : {0, 1}) {
      MPI_Ibcast(panels.at(root * count), count, MPI_DOUBLE, root, MPI_COMM_WORLD, &requests[root]);
    }
    wait_for_all(requests);
    job.check(panels.part(job.peer * count, count));
  });
}

inline void histogram_reduce(trial& job) {
  constexpr int count = 1024;
  field mine(count);
  field sums(count);
  job.time([&] {
    const int root = job.step() % 2;
    job.write(mine.all());
    MPI_Reduce(mine.at(), sums.at(), count, MPI_DOUBLE, MPI_SUM, root, MPI_COMM_WORLD);
    if (job.rank == root) job.check_sum(sums.all());
  });
}

/// Each rank gets the sum of the forces on its own atoms.
inline void force_reduce_scatter(trial& job) {
  constexpr int count = 3000;
  field mine(2 * count);
  field sums(count);
  job.time([&] {
    for (const int owner : {0, 1}) job.write(mine.part(owner * count, count), owner);
    MPI_Reduce_scatter_block(mine.at(), sums.at(), count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    job.check_sum(sums.all(), job.rank);
  });
}

/// Numbering new cells needs the count of the ranks before, and the total.
inline void global_numbering(trial& job) {
  job.time([&] {
    const double mine = job.mine();
    double before = 0;
    MPI_Exscan(&mine, &before, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    job.require(job.rank == 0 || before == job.theirs());
    dot_product(job, 0);
  });
}

/// A sparse matrix-vector product gathers the whole vector, of which the ranks own unequal parts.
inline void vector_allgather(trial& job) {
  const std::array counts{1500, 2500};
  const std::array starts{0, counts[0]};
  field whole(counts[0] + counts[1]);
  job.time([&] {
    job.write(whole.part(starts[job.rank], counts[job.rank]));
    MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, whole.at(), counts.data(), starts.data(),
                   MPI_DOUBLE, MPI_COMM_WORLD);
    job.check(whole.part(starts[job.peer], counts[job.peer]));
  });
}

/// Rank 0 deals out work, and collects the results.
inline void scatter_and_gather(trial& job) {
  const std::array counts{300, 500};
  const std::array starts{0, counts[0]};
  field whole(counts[0] + counts[1]);
  field own(counts[job.rank]);
  const auto part_of = [&](int owner) { return whole.part(starts[owner], counts[owner]); };
  job.time([&] {
    for (int owner = 0; job.rank == 0 && owner < 2; ++owner) job.write(part_of(owner), owner);
    MPI_Scatterv(whole.at(), counts.data(), starts.data(), MPI_DOUBLE, own.at(), counts[job.rank],
                 MPI_DOUBLE, 0, MPI_COMM_WORLD);
    job.require(is_sequence(own.all(), job.value_of(0, job.rank)));
    job.write(own.all(), 2);
    MPI_Gatherv(own.at(), counts[job.rank], MPI_DOUBLE, whole.at(), counts.data(), starts.data(),
                MPI_DOUBLE, 0, MPI_COMM_WORLD);
    for (int owner = 0; job.rank == 0 && owner < 2; ++owner) {
      job.require(is_sequence(part_of(owner), job.value_of(owner, 2)));
    }
  });
}

/// A sample sort trades its counts, and then its keys.
inline void sort_exchange(trial& job) {
  field out(2 * most_migrants);
  field in(2 * most_migrants);
  const std::array starts{0, most_migrants};
  job.time([&] {
    const std::array leaving{migrants(job, job.rank), migrants(job, job.rank)};
    std::array<int, 2> coming{};
    for (const int to : {0, 1}) job.write(out.part(starts[to], leaving[to]), to);
    MPI_Alltoall(leaving.data(), 1, MPI_INT, coming.data(), 1, MPI_INT, MPI_COMM_WORLD);
    MPI_Alltoallv(out.at(), leaving.data(), starts.data(), MPI_DOUBLE, in.at(), coming.data(),
                  starts.data(), MPI_DOUBLE, MPI_COMM_WORLD);
    for (const int from : {0, 1}) {
      job.require(
          is_sequence(in.part(starts[from], migrants(job, from)), job.value_of(from, job.rank)));
    }
  });
}

/// The transpose of a Fourier transform, with blocks that the program has packed.
template <int Count, bool Blocks>
void transpose(trial& job) {
  field out(2 * Count);
  field in(2 * Count);
  job.time([&] {
    for (const int to : {0, 1}) job.write(out.part(to * Count, Count), to);
    if constexpr (Blocks) {
      MPI_Alltoall(out.at(), Count, MPI_DOUBLE, in.at(), Count, MPI_DOUBLE, MPI_COMM_WORLD);
    } else {
      MPI_Request request{};
      MPI_Ialltoall(out.at(), Count, MPI_DOUBLE, in.at(), Count, MPI_DOUBLE, MPI_COMM_WORLD,
                    &request);
      MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    for (const int from : {0, 1}) {
      job.require(is_sequence(in.part(from * Count, Count), job.value_of(from, job.rank)));
    }
  });
}

/// The same with subarrays: from 64 rows a rank to 64 columns a rank.
inline void typed_transpose(trial& job) {
  constexpr int half = 64;
  field rows(half * 2 * half);
  field columns(2 * half * half);
  const datatype left = subarray<2>({half, 2 * half}, {half, half}, {0, 0});
  const datatype right = subarray<2>({half, 2 * half}, {half, half}, {0, half});
  const datatype upper = subarray<2>({2 * half, half}, {half, half}, {0, 0});
  const datatype lower = subarray<2>({2 * half, half}, {half, half}, {half, 0});
  const std::array<MPI_Datatype, 2> sent{left, right};
  const std::array<MPI_Datatype, 2> received{upper, lower};
  const std::array ones{1, 1};
  const std::array zeros{0, 0};
  job.time([&] {
    for (int row = 0; row < half; ++row) job.write(rows.part(row * 2 * half, 2 * half), row);
    MPI_Alltoallw(rows.at(), ones.data(), zeros.data(), sent.data(), columns.at(), ones.data(),
                  zeros.data(), received.data(), MPI_COMM_WORLD);
    for (int row = 0; row < 2 * half; ++row) {
      job.require(is_sequence(columns.part(row * half, half),
                              job.value_of(row / half, row % half) + job.rank * half));
    }
  });
}

/// On a line of two ranks that is not periodic, each has one neighbour.
inline void grid_neighbours(trial& job) {
  constexpr int count = 256;
  const int length = 2;
  const int is_periodic = 0;
  MPI_Comm line{};
  MPI_Cart_create(MPI_COMM_WORLD, 1, &length, &is_periodic, 0, &line);
  field out(2 * count);
  field in(2 * count);
  job.time([&] {
    job.write(out.part(job.peer * count, count));
    MPI_Neighbor_alltoall(out.at(), count, MPI_DOUBLE, in.at(), count, MPI_DOUBLE, line);
    job.check(in.part(job.peer * count, count));
  });
  MPI_Comm_free(&line);
}

inline void graph_neighbours(trial& job) {
  const std::array counts{700, 900};
  const int start = 0;
  const int weight = 1;
  MPI_Comm graph{};
  MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 1, &job.peer, &weight, 1, &job.peer, &weight,
                                 MPI_INFO_NULL, 0, &graph);
  field out(counts[job.rank]);
  field in(counts[job.peer]);
  job.time([&] {
    MPI_Request request{};
    job.write(out.all());
    MPI_Ineighbor_alltoallv(out.at(), &counts[job.rank], &start, MPI_DOUBLE, in.at(),
                            &counts[job.peer], &start, MPI_DOUBLE, graph, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    job.check(in.all());
  });
  MPI_Comm_free(&graph);
}

/// A library makes a communicator for one call, reduces on it and frees it.
template <bool Splits>
void communicator_churn(trial& job) {
  job.time([&] {
    MPI_Comm made{};
    if constexpr (Splits) {
      MPI_Comm_split(MPI_COMM_WORLD, 0, job.peer, &made);
    } else {
      MPI_Comm_dup(MPI_COMM_WORLD, &made);
    }
    double sum = job.mine();
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, made);
    job.check_sum({&sum, 1});
    MPI_Comm_free(&made);
  });
}

}  // namespace parley::bench::patterns
