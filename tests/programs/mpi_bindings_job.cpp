// What bindings of other languages call: the `_c` functions, conversions and the ABI's facts.
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <climits>
#include <numeric>
#include <set>
#include <string>
#include <vector>

#include "mpi_checks.hpp"

using namespace mpi_checks;

namespace {

using counts = std::vector<MPI_Count>;

constexpr MPI_Count huge = MPI_Count{INT_MAX} + 10;

template <class Count>
void subtract(void* in, void* inout, Count* count, MPI_Datatype* /*type*/) {
  auto* const right = static_cast<int*>(inout);
  std::transform(right, right + *count, static_cast<int*>(in), right, std::minus<>());
}

// Each rank has `rank + 1` elements, and their places are in reverse.
void collectives() {
  const auto size = static_cast<std::size_t>(ranks);
  counts lengths(size);
  std::iota(lengths.begin(), lengths.end(), 1);
  std::vector<MPI_Aint> places(size);
  std::exclusive_scan(lengths.rbegin(), lengths.rend(), places.rbegin(), MPI_Aint{0});
  std::vector<int> wanted;
  for (int peer = ranks - 1; peer >= 0; --peer) wanted.insert(wanted.end(), peer + 1, peer);
  const std::vector<int> own(rank + 1, rank);
  std::vector<int> all(wanted.size());
  MPI_Allgatherv_c(own.data(), rank + 1, MPI_INT, all.data(), lengths.data(), places.data(),
                   MPI_INT, MPI_COMM_WORLD);
  expect(all == wanted);

  std::vector<int> share(own.size());
  MPI_Scatterv_c(all.data(), lengths.data(), places.data(), MPI_INT, share.data(), rank + 1,
                 MPI_INT, 0, MPI_COMM_WORLD);
  expect(share == own);

  const counts sent(size, rank + 1);
  const std::vector<MPI_Aint> zeros(size);
  const std::vector<MPI_Datatype> types(size, MPI_INT);
  for (MPI_Aint& each : places) each *= sizeof(int);
  all.assign(all.size(), -1);
  MPI_Alltoallw_c(own.data(), sent.data(), zeros.data(), types.data(), all.data(), lengths.data(),
                  places.data(), types.data(), MPI_COMM_WORLD);
  expect(all == wanted);

  std::iota(all.begin(), all.end(), 0);
  MPI_Reduce_scatter_c(all.data(), share.data(), lengths.data(), MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  expect(share.front() == ranks * rank * (rank + 1) / 2);

  MPI_Op wide = MPI_OP_NULL;
  MPI_Op_create_c(subtract<MPI_Count>, 0, &wide);
  std::array right{10, 20};
  MPI_Reduce_local(std::array{1, 2}.data(), right.data(), 2, MPI_INT, wide);
  expect(right == std::array{9, 18});
  MPI_Op_free(&wide);
}

void expect_type(MPI_Datatype& type, int combiner, const std::vector<int>& integers,
                 const counts& large, MPI_Count size, MPI_Count extent) {
  std::array<MPI_Count, 4> found{};
  int made_by = 0;
  MPI_Type_get_envelope_c(type, found.data(), &found[1], &found[2], &found[3], &made_by);
  expect(made_by == combiner &&
         found == std::array<MPI_Count, 4>{std::ssize(integers), 0, std::ssize(large), 1});
  std::vector<int> its_integers(integers.size());
  counts its_large(large.size());
  MPI_Datatype inner = MPI_DATATYPE_NULL;
  MPI_Type_get_contents_c(type, found[0], 0, found[2], 1, its_integers.data(), nullptr,
                          its_large.data(), &inner);
  expect(its_integers == integers && its_large == large && inner == MPI_SHORT);
  MPI_Type_size_c(type, found.data());
  MPI_Type_get_extent_c(type, &found[1], &found[2]);
  expect(found[0] == size && found[2] == extent);

  int narrow = 0;
  MPI_Type_size(type, &narrow);
  expect(narrow == (size > INT_MAX ? MPI_UNDEFINED : size));
  expect(MPI_Type_get_envelope(type, &narrow, &narrow, &narrow, &narrow) == MPI_ERR_TYPE);
  MPI_Type_free(&type);
}

void datatypes() {
  MPI_Datatype type = MPI_DATATYPE_NULL;
  MPI_Datatype inner = MPI_SHORT;
  const counts lengths{1, huge};
  const counts places{0, 8};
  MPI_Type_contiguous_c(huge, inner, &type);
  expect_type(type, MPI_COMBINER_CONTIGUOUS, {}, {huge}, 2 * huge, 2 * huge);
  MPI_Type_vector_c(2, 3, huge, inner, &type);
  expect_type(type, MPI_COMBINER_VECTOR, {}, {2, 3, huge}, 12, 2 * huge + 6);
  MPI_Type_create_hvector_c(huge, 1, 4, inner, &type);
  expect_type(type, MPI_COMBINER_HVECTOR, {}, {huge, 1, 4}, 2 * huge, 4 * huge - 2);
  MPI_Type_indexed_c(2, lengths.data(), places.data(), inner, &type);
  expect_type(type, MPI_COMBINER_INDEXED, {}, {2, 1, huge, 0, 8}, 2 * huge + 2, 2 * huge + 16);
  MPI_Type_create_hindexed_c(2, lengths.data(), places.data(), inner, &type);
  expect_type(type, MPI_COMBINER_HINDEXED, {}, {2, 1, huge, 0, 8}, 2 * huge + 2, 2 * huge + 8);
  MPI_Type_create_indexed_block_c(2, 3, places.data(), inner, &type);
  expect_type(type, MPI_COMBINER_INDEXED_BLOCK, {}, {2, 3, 0, 8}, 12, 22);
  MPI_Type_create_hindexed_block_c(2, 3, places.data(), inner, &type);
  expect_type(type, MPI_COMBINER_HINDEXED_BLOCK, {}, {2, 3, 0, 8}, 12, 14);
  MPI_Type_create_struct_c(1, &huge, &places[1], &inner, &type);
  expect_type(type, MPI_COMBINER_STRUCT, {}, {1, huge, 8}, 2 * huge, 2 * huge);
  MPI_Type_create_subarray_c(1, &huge, &places[1], lengths.data(), MPI_ORDER_C, inner, &type);
  expect_type(type, MPI_COMBINER_SUBARRAY, {1, MPI_ORDER_C}, {huge, 8, 1}, 16, 2 * huge);
  const std::array how{MPI_DISTRIBUTE_BLOCK, MPI_DISTRIBUTE_DFLT_DARG, 2};
  MPI_Type_create_darray_c(2, 1, 1, &huge, how.data(), &how[1], &how[2], MPI_ORDER_C, inner, &type);
  expect_type(type, MPI_COMBINER_DARRAY, {2, 1, 1, how[0], how[1], 2, MPI_ORDER_C}, {huge},
              huge - 1, 2 * huge);
  MPI_Type_create_resized_c(inner, -2, huge, &type);
  expect_type(type, MPI_COMBINER_RESIZED, {}, {-2, huge}, 2, huge);

  MPI_Status status{};
  MPI_Count wide = 0;
  int narrow = 0;
  MPI_Status_set_elements_c(&status, inner, huge);
  MPI_Get_elements_c(&status, inner, &wide);
  MPI_Get_count(&status, inner, &narrow);
  expect(wide == huge && narrow == MPI_UNDEFINED);
  MPI_Pack_size_c(huge, inner, MPI_COMM_SELF, &wide);
  expect(wide == 2 * huge);
}

// The size of each would wrap to one that fits.
void overflows() {
  constexpr MPI_Count count = (MPI_Count{1} << 62U) + 1;
  std::array<int, 16> data{};
  int* const buffer = data.data();
  MPI_Comm world = MPI_COMM_WORLD;
  const int code = MPI_Send_c(buffer, count, MPI_INT, rank, 0, world);
  expect(code == MPI_ERR_COUNT && says(code, "MPI_Send_c"));
  expect(MPI_Recv_c(buffer, count, MPI_INT, rank, 0, world, MPI_STATUS_IGNORE) == MPI_ERR_COUNT);
  expect(MPI_Allreduce_c(MPI_IN_PLACE, buffer, count, MPI_INT, MPI_SUM, world) == MPI_ERR_COUNT);
  expect(MPI_Alltoall_c(buffer, count, MPI_INT, buffer + 8, count, MPI_INT, world) != MPI_SUCCESS);

  MPI_Win win = MPI_WIN_NULL;
  int* part = nullptr;
  expect(MPI_Win_allocate_c(64, huge, MPI_INFO_NULL, world, &part, &win) == MPI_ERR_DISP);
  MPI_Win_allocate_c(64, 4, MPI_INFO_NULL, world, &part, &win);
  MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
  MPI_Win_fence(0, win);
  expect(MPI_Put_c(buffer, count, MPI_INT, rank, 0, count, MPI_INT, win) == MPI_ERR_COUNT);
  expect(MPI_Get_c(buffer, 1, MPI_INT, rank, 0, count, MPI_INT, win) == MPI_ERR_COUNT);
  MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
  MPI_Win_free(&win);
}

void aliases() {
  std::array<int, 16> data{};
  int* const all = data.data();
  MPI_Comm world = MPI_COMM_WORLD;
  for (const int code : {MPI_Allreduce(all, all, 1, MPI_INT, MPI_SUM, world),
                         MPI_Reduce_scatter_block(all, all, 1, MPI_INT, MPI_SUM, world),
                         MPI_Reduce_local(all, all, 1, MPI_INT, MPI_SUM),
                         MPI_Allgather(all + rank, 1, MPI_INT, all, 1, MPI_INT, world),
                         MPI_Gather(all, 1, MPI_INT, all, 1, MPI_INT, rank, world),
                         MPI_Scatter(all, 1, MPI_INT, all, 1, MPI_INT, rank, world),
                         MPI_Alltoall(all, 1, MPI_INT, all, 1, MPI_INT, world)}) {
    expect(code == MPI_ERR_BUFFER);
  }
  expect(MPI_Allreduce(all, all, 0, MPI_INT, MPI_SUM, world) == MPI_SUCCESS);
  expect(MPI_Reduce(all, rank == 0 ? all + 1 : all, 1, MPI_INT, MPI_SUM, 0, world) == MPI_SUCCESS);
}

MPI_Count elements_seen = 0;

void copy_last(void* in, void* inout, int* count, MPI_Datatype* /*type*/) {
  static_cast<char*>(inout)[*count - 1] = static_cast<char*>(in)[*count - 1];
  elements_seen += *count;
}

// Pages that are only read take no memory.
void huge_buffers() {
  auto* const data = static_cast<char*>(::mmap(nullptr, huge, PROT_READ | PROT_WRITE,
                                               MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
  char& last = data[huge - 1];
  if (rank == 0) {
    last = 7;
    expect(MPI_Send_c(data, huge, MPI_CHAR, 1, 0, MPI_COMM_WORLD) == MPI_SUCCESS);
  } else {
    MPI_Status status{};
    MPI_Count count = 0;
    MPI_Recv_c(data, huge, MPI_CHAR, 0, 0, MPI_COMM_WORLD, &status);
    MPI_Get_count_c(&status, MPI_CHAR, &count);
    expect(count == huge && last == 7);
  }

  MPI_Win win = MPI_WIN_NULL;
  MPI_Win_create_c(data, huge, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
  if (rank == 0) last = 8;
  MPI_Win_fence(0, win);
  if (rank == 0) MPI_Put_c(data, huge, MPI_CHAR, 1, 0, huge, MPI_CHAR, win);
  MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
  MPI_Win_free(&win);
  expect(last == 8);

  auto* const other = static_cast<char*>(::mmap(
      nullptr, huge, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
  MPI_Op narrow = MPI_OP_NULL;
  MPI_Op_create(copy_last, 0, &narrow);
  MPI_Reduce_local_c(data, other, huge, MPI_CHAR, narrow);
  expect(elements_seen == huge && other[huge - 1] == 8);
  MPI_Op_free(&narrow);
}

void handles() {
  expect(MPI_Comm_toint(MPI_COMM_WORLD) == 0x101 && MPI_Type_f2c(0x209) == MPI_INT);
  expect(MPI_File_f2c(MPI_File_c2f(MPI_FILE_NULL)) == MPI_FILE_NULL);

  MPI_Comm copy = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_COMM_WORLD, &copy);
  expect(MPI_Comm_c2f(copy) >= 4096 && MPI_Comm_f2c(MPI_Comm_c2f(copy)) == copy);
  int size = 0;
  for (const int wrong : {-1, 0, 4096, INT_MAX})
    expect(MPI_Comm_size(MPI_Comm_fromint(wrong), &size) == MPI_ERR_COMM);

  // More than 16 bits of slots, and sends that have ended at once.
  std::vector<int> numbers;
  for (int each = 0; each < 70'000; ++each) {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Irecv(nullptr, 0, MPI_INT, rank, 3, copy, &request);
    numbers.push_back(MPI_Request_toint(request));
  }
  expect(std::set(numbers.begin(), numbers.end()).size() == numbers.size());
  MPI_Status status{};
  for (const int each : numbers) {
    MPI_Request sent = MPI_REQUEST_NULL;
    MPI_Isend(nullptr, 0, MPI_INT, rank, 3, copy, &sent);
    for (MPI_Request request : {MPI_Request_f2c(MPI_Request_c2f(sent)), MPI_Request_fromint(each)})
      expect(MPI_Wait(&request, &status) == MPI_SUCCESS);
  }
  MPI_Comm_free(&copy);

  std::array<MPI_Fint, MPI_F_STATUS_SIZE> in_fortran{};
  MPI_Status_set_error(&status, MPI_ERR_IO);
  MPI_Status_set_elements(&status, MPI_INT, 5);
  MPI_Status_c2f(&status, in_fortran.data());
  expect(in_fortran[MPI_F_SOURCE] == rank && in_fortran[MPI_F_TAG] == 3 &&
         in_fortran[MPI_F_ERROR] == MPI_ERR_IO);
  MPI_Status back{};
  MPI_Status_f2c(in_fortran.data(), &back);
  MPI_Status_set_source(&back, 11);
  MPI_Status_set_tag(&back, 12);
  std::array<int, 4> found{};
  MPI_Status_get_source(&back, found.data());
  MPI_Status_get_tag(&back, &found[1]);
  MPI_Status_get_error(&back, &found[2]);
  MPI_Get_count(&back, MPI_INT, &found[3]);
  expect(found == std::array{11, 12, MPI_ERR_IO, 5});
  expect(MPI_Status_c2f(MPI_STATUS_IGNORE, in_fortran.data()) == MPI_ERR_ARG);
}

std::string value_in(int (*get)(MPI_Info*), const char* key) {
  MPI_Info info = MPI_INFO_NULL;
  get(&info);
  std::array<char, 16> value{};
  int length = value.size();
  int is_there = 0;
  MPI_Info_get_string(info, key, &length, value.data(), &is_there);
  MPI_Info_free(&info);
  return value.data();
}

void abi() {
  expect(value_in(MPI_Abi_get_info, "mpi_count_size") == "8");
  int size = 0;
  MPI_Type_size(MPI_INTEGER, &size);
  expect(value_in(MPI_Abi_get_fortran_info, "mpi_integer_size") == std::to_string(size));
  expect(value_in(MPI_Abi_get_fortran_info, "mpi_real8_supported") == "true");
  expect(value_in(MPI_Abi_get_fortran_info, "mpi_real2_supported") == "true");
  std::array found{-1, -1, -1};
  MPI_Abi_get_fortran_booleans(4, found.data(), &found[1], &found[2]);
  expect(found == std::array{1, 0, 1});
  expect(MPI_Abi_set_fortran_booleans(4, found.data(), &found[1]) == MPI_ERR_ABI);
}

}  // namespace

int main(int /*count*/, char** arguments) {
  return run_mode({{"collectives", collectives},
                   {"datatypes", datatypes},
                   {"overflows", overflows},
                   {"aliases", aliases},
                   {"huge", huge_buffers},
                   {"handles", handles},
                   {"abi", abi}},
                  arguments[1]);
}
