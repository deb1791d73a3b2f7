#include <array>
#include <complex>

#include "suite.hpp"

namespace suite {
namespace {

/// Makes the call in its blocking form or in the other, as chance has it.
template <class Blocking, class Starting, class... Arguments>
void either(Blocking blocking, Starting starting, Arguments... arguments) {
  MPI_Request request = MPI_REQUEST_NULL;
  draw(0, 1) == 0 ? blocking(arguments..., MPI_COMM_WORLD)
                  : starting(arguments..., MPI_COMM_WORLD, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

// One side has a derived type, and the other plain numbers.
void move_data(int kind) {
  const random_type type(draw(0, 2));
  const int count = draw(0, 3);
  const int root = draw(0, size - 1);
  std::vector<int> counts(size);
  std::vector<int> places(size);
  for (int each = 0; each < size; ++each) {
    counts[each] = (count + each) % 4;
    places[each] = 3 * (size - 1 - each);
  }
  const int flat = count * type.elements;
  const int own = counts[rank] * type.elements;
  std::vector<int> spread = pattern(3 * size * type.extent, rank);
  std::vector<int> plain = pattern(3 * size * type.elements, 50 + rank);
  const bool is_in_place = draw(0, 2) == 0;
  void* const for_all = is_in_place ? MPI_IN_PLACE : plain.data();
  void* const for_root = rank == root ? for_all : plain.data();
  switch (kind) {
    case 0: either(MPI_Bcast, MPI_Ibcast, spread.data(), count, type.handle, root); break;
    case 1:
      either(MPI_Gather, MPI_Igather, for_root, flat, MPI_INT, spread.data(), count, type.handle,
             root);
      break;
    case 2:
      either(MPI_Gatherv, MPI_Igatherv, for_root, own, MPI_INT, spread.data(), counts.data(),
             places.data(), type.handle, root);
      break;
    case 3:
      either(MPI_Scatter, MPI_Iscatter, spread.data(), count, type.handle, for_root, flat, MPI_INT,
             root);
      break;
    case 4:
      either(MPI_Scatterv, MPI_Iscatterv, spread.data(), counts.data(), places.data(), type.handle,
             for_root, own, MPI_INT, root);
      break;
    case 5:
      either(MPI_Allgather, MPI_Iallgather, for_all, flat, MPI_INT, spread.data(), count,
             type.handle);
      break;
    case 6:
      either(MPI_Allgatherv, MPI_Iallgatherv, for_all, own, MPI_INT, spread.data(), counts.data(),
             places.data(), type.handle);
      break;
    default:
      either(MPI_Alltoall, MPI_Ialltoall, for_all, flat, MPI_INT, spread.data(), count,
             type.handle);
  }
  note(spread);
  note(plain);
}

void alltoall_with_lists() {
  std::vector<int> counts(size);
  std::vector<int> places(size);
  for (int each = 0; each < size; ++each) {
    counts[each] = (rank + each) % 3;
    places[each] = 4 * each;
  }
  const std::vector<int> out = pattern(4 * size, rank);
  std::vector<int> in(4 * size);
  either(MPI_Alltoallv, MPI_Ialltoallv, out.data(), counts.data(), places.data(), MPI_INT,
         in.data(), counts.data(), places.data(), MPI_INT);
  note(in);
  const std::vector<MPI_Datatype> types(size, MPI_SHORT);
  either(MPI_Alltoallw, MPI_Ialltoallw, out.data(), counts.data(), places.data(), types.data(),
         in.data(), counts.data(), places.data(), types.data());
  note(in);
}

/// A part for each rank, of which only every second number belongs to its datatype.
struct sparse_parts {
  static int number(int from, int to, int index) { return (index * size + from) * size + to; }

  sparse_parts(int length, bool is_filled) : count(length), all(2 * count * size, -1) {
    for (int index = 0; is_filled && index < count * size; ++index) {
      all[2 * index] = number(rank, index / count, index % count);
    }
  }

  [[nodiscard]] bool has(int part, int from, int to) const {
    for (int index = 0; index < count; ++index) {
      const int place = 2 * (part * count + index);
      if (all[place] != number(from, to, index) || all[place + 1] != -1) return false;
    }
    return true;
  }

  int count;
  std::vector<int> all;
};

// Both sides have a derived type, which the program frees while the collective runs.
void move_strided(int kind, int count) {
  MPI_Datatype type = MPI_DATATYPE_NULL;
  MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &type);
  MPI_Type_commit(&type);
  const int root = draw(0, size - 1);
  const sparse_parts given(count, true);
  sparse_parts taken(count, kind == 5 || (kind == 0 && rank == root));
  const int* const from = given.all.data();
  int* const to = taken.all.data();
  const std::vector<int> counts(size, count);
  const std::vector<MPI_Datatype> types(size, type);
  std::vector<int> places(size);
  for (int each = 0; each < size; ++each) places[each] = each * count * 2 * int{sizeof(int)};
  MPI_Comm world = MPI_COMM_WORLD;
  MPI_Request request = MPI_REQUEST_NULL;
  switch (kind) {
    case 0: MPI_Ibcast(to, count, type, root, world, &request); break;
    case 1: MPI_Iscatter(from, count, type, to, count, type, root, world, &request); break;
    case 2: MPI_Igather(from, count, type, to, count, type, root, world, &request); break;
    case 3: MPI_Iallgather(from, count, type, to, count, type, world, &request); break;
    case 4: MPI_Ialltoall(from, count, type, to, count, type, world, &request); break;
    case 5: MPI_Ialltoall(MPI_IN_PLACE, count, type, to, count, type, world, &request); break;
    default:
      MPI_Ialltoallw(from, counts.data(), places.data(), types.data(), to, counts.data(),
                     places.data(), types.data(), world, &request);
  }
  MPI_Type_free(&type);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  if (kind < 2) EXPECT(taken.has(0, root, kind == 0 ? 0 : rank));
  for (int each = 0; each < size && (kind > 2 || (kind == 2 && rank == root)); ++each) {
    EXPECT(taken.has(each, each, kind < 4 ? 0 : rank));
  }
}

// Composes maps x -> ax + b on 16 bits, which does not commute.
void compose(void* in, void* inout, int* count, MPI_Datatype* /*type*/) {
  for (int index = 0; index < *count; ++index) {
    const unsigned left = static_cast<unsigned*>(in)[index];
    unsigned& right = static_cast<unsigned*>(inout)[index];
    const unsigned factor = ((left >> 16U) + 1) * ((right >> 16U) + 1) - 1;
    right = factor << 16U | ((left * ((right >> 16U) + 1) + right) & 0xffffU);
  }
}

void reduce_data(int kind, MPI_Op operation) {
  const int count = draw(1, draw(0, 3) == 0 ? 5000 : 5);
  const int root = draw(0, size - 1);
  const std::vector<int> in = pattern(count * size, rank);
  const bool is_in_place = draw(0, 1) == 0 && (kind != 0 || rank == root);
  std::vector<int> out = is_in_place ? in : std::vector<int>(in.size());
  const void* const from = is_in_place ? MPI_IN_PLACE : in.data();
  std::vector<int> counts(size, count);
  counts[0] = 1;
  switch (kind) {
    case 0:
      either(MPI_Reduce, MPI_Ireduce, from, out.data(), count, MPI_UNSIGNED, operation, root);
      break;
    case 1:
      either(MPI_Allreduce, MPI_Iallreduce, from, out.data(), count, MPI_UNSIGNED, operation);
      break;
    case 2: either(MPI_Scan, MPI_Iscan, from, out.data(), count, MPI_UNSIGNED, operation); break;
    case 3:
      either(MPI_Exscan, MPI_Iexscan, from, out.data(), count, MPI_UNSIGNED, operation);
      break;
    case 4:
      either(MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block, from, out.data(), count,
             MPI_UNSIGNED, operation);
      break;
    default:
      either(MPI_Reduce_scatter, MPI_Ireduce_scatter, from, out.data(), counts.data(), MPI_UNSIGNED,
             operation);
  }
  out.resize(kind == 5 ? counts[rank] : kind == 3 && rank == 0 ? 0 : count);
  note(out);
}

void pairs_and_complex_numbers() {
  struct located {
    double value;
    int index;
  };
  std::array<located, 2> pairs{{{rank == 1 ? -1.0 : 2.0, rank}, {7, size - rank}}};
  MPI_Allreduce(MPI_IN_PLACE, pairs.data(), 2, MPI_DOUBLE_INT, MPI_MINLOC, MPI_COMM_WORLD);
  EXPECT(pairs[0].value == -1 && pairs[0].index == 1 && pairs[1].index == 1);
  std::complex<double> turn(0, rank < 2 ? 2 : 0);
  if (rank >= 2) turn = 1;
  MPI_Allreduce(MPI_IN_PLACE, &turn, 1, MPI_C_DOUBLE_COMPLEX, MPI_PROD, MPI_COMM_WORLD);
  EXPECT(turn == -4.0);
}

}  // namespace

void collectives() {
  for (int round = 0; round < 32; ++round) move_data(round % 8);
  alltoall_with_lists();
  for (int round = 0; round < 21; ++round)
    move_strided(round % 7, std::array{3, 9000, 40'000}[round / 7]);
  std::array<MPI_Op, 11> all{MPI_OP_NULL, MPI_SUM,  MPI_PROD, MPI_MIN, MPI_MAX, MPI_BAND,
                             MPI_BOR,     MPI_BXOR, MPI_LAND, MPI_LOR, MPI_LXOR};
  MPI_Op_create(compose, 0, all.data());
  for (int round = 0; round < 36; ++round) reduce_data(round % 6, all[round < 6 ? 0 : draw(0, 10)]);
  MPI_Op_free(all.data());
  pairs_and_complex_numbers();
  either(MPI_Barrier, MPI_Ibarrier);
}

}  // namespace suite
