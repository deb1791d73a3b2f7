#include <algorithm>
#include <array>
#include <cstddef>

#include "suite.hpp"

namespace suite {
namespace {

MPI_Datatype random_array(MPI_Datatype inner) {
  const std::array sizes{draw(1, 5), draw(2, 4)};
  const int order = draw(0, 1) == 0 ? MPI_ORDER_C : MPI_ORDER_FORTRAN;
  MPI_Datatype made;
  if (draw(0, 1) == 0) {
    const std::array part{draw(1, sizes[0]), draw(1, sizes[1])};
    const std::array starts{draw(0, sizes[0] - part[0]), draw(0, sizes[1] - part[1])};
    MPI_Type_create_subarray(2, sizes.data(), part.data(), starts.data(), order, inner, &made);
  } else {
    const std::array<int, 2> how{MPI_DISTRIBUTE_CYCLIC, MPI_DISTRIBUTE_BLOCK};
    const std::array<int, 2> arguments{draw(1, 2), MPI_DISTRIBUTE_DFLT_DARG};
    const std::array grid{2, 2};
    MPI_Type_create_darray(4, draw(0, 1), 2, sizes.data(), how.data(), arguments.data(),
                           grid.data(), order, inner, &made);
  }
  return made;
}

MPI_Datatype random_constructor(MPI_Datatype inner, int inner_extent) {
  const int count = draw(1, 3);
  const std::array lengths{draw(1, 3), draw(1, 3), draw(1, 3)};
  std::array places{0, draw(3, 4), draw(7, 8)};
  std::rotate(places.begin(), places.begin() + draw(0, count - 1), places.begin() + count);
  std::array<MPI_Aint, 3> bytes{};
  for (int index = 0; index < 3; ++index)
    bytes[index] = static_cast<MPI_Aint>(sizeof(int)) * places[index] * inner_extent;
  const std::array types{inner, inner, inner};
  MPI_Datatype made;
  switch (draw(0, 7)) {
    case 0: MPI_Type_contiguous(count, inner, &made); break;
    case 1: MPI_Type_vector(count, lengths[0], draw(3, 4), inner, &made); break;
    case 2: MPI_Type_indexed(count, lengths.data(), places.data(), inner, &made); break;
    case 3: MPI_Type_create_hindexed(count, lengths.data(), bytes.data(), inner, &made); break;
    case 4: MPI_Type_create_indexed_block(count, lengths[0], places.data(), inner, &made); break;
    case 5: MPI_Type_create_struct(count, lengths.data(), bytes.data(), types.data(), &made); break;
    case 6:
      MPI_Type_create_resized(inner, 0, static_cast<MPI_Aint>(sizeof(int)) * (inner_extent + count),
                              &made);
      break;
    default: return random_array(inner);
  }
  return made;
}

void try_type(const random_type& type) {
  const int count = draw(1, 3);
  const int total = count * type.elements;
  const std::vector<int> spread = pattern(count * type.extent, rank);
  std::vector<int> flat(total);
  MPI_Sendrecv(spread.data(), count, type.handle, next, 0, flat.data(), total, MPI_INT, previous, 0,
               MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  note(flat);

  const int part = draw(0, total);
  std::vector<int> back(spread.size(), -1);
  MPI_Status status;
  MPI_Sendrecv(flat.data(), part, MPI_INT, previous, 0, back.data(), count, type.handle, next, 0,
               MPI_COMM_WORLD, &status);
  int elements = 0;
#ifdef MPICH_VERSION  // 4.0 aborts on the type of an array
  MPI_Get_elements(&status, MPI_INT, &elements);
#else
  MPI_Get_elements(&status, type.handle, &elements);
#endif
  int same = 0;
  for (std::size_t index = 0; index < back.size(); ++index) same += back[index] == spread[index];
  EXPECT(elements == part && same == part &&
         std::count(back.begin(), back.end(), -1) + part == std::ssize(back));

  int room = 0;
  MPI_Pack_size(count, type.handle, MPI_COMM_WORLD, &room);
  std::vector<char> packed(room);
  int end = 0;
  int position = 0;
  MPI_Pack(spread.data(), count, type.handle, packed.data(), room, &end, MPI_COMM_WORLD);
  MPI_Unpack(packed.data(), end, &position, back.data(), count, type.handle, MPI_COMM_WORLD);
  EXPECT(position == end);
  note(back);
}

void structures_at_their_addresses() {
  struct record {
    double weight;
    char letter;
  };
  std::array<record, 2> records{{{rank + 0.5, 'a'}, {1, static_cast<char>('b' + rank)}}};
  const std::array lengths{1, 1};
  const std::array<MPI_Datatype, 2> types{MPI_DOUBLE, MPI_CHAR};
  std::array<MPI_Aint, 2> places{};
  MPI_Get_address(&records[0].weight, &places[0]);
  MPI_Get_address(&records[0].letter, &places[1]);
  MPI_Datatype type;
  MPI_Type_create_struct(2, lengths.data(), places.data(), types.data(), &type);
  MPI_Type_commit(&type);
  MPI_Request request;
  MPI_Ibcast(MPI_BOTTOM, 2, type, 1, MPI_COMM_WORLD, &request);
  MPI_Type_free(&type);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  EXPECT(records[0].weight == 1.5 && records[1].letter == 'c');
}

}  // namespace

random_type::random_type(int depth) {
  if (depth == 0) {
    MPI_Type_dup(MPI_INT, &handle);
  } else {
    const random_type inner(depth - 1);
    handle = random_constructor(inner.handle, inner.extent);
  }
  MPI_Type_commit(&handle);
  MPI_Aint lower = 0;
  MPI_Aint bytes = 0;
  MPI_Type_get_extent(handle, &lower, &bytes);
  MPI_Type_size(handle, &elements);
  elements /= sizeof(int);
  extent = static_cast<int>(bytes / sizeof(int));
  EXPECT(lower == 0);
  note(std::vector{elements, extent});
}

void datatypes() {
  for (int round = 0; round < 40; ++round) try_type(random_type(draw(1, 3)));
  structures_at_their_addresses();
}

}  // namespace suite
