// Usage: mpi_job MODE. What is particular to Parley's MPI library, on two ranks.
#include <fmt/format.h>
#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <thread>

#include "parley/mpi.hpp"

namespace {

int profiled_sends = 0;

int own_rank() {
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  return rank;
}

void print_error(int code) {
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  int its_class = 0;
  MPI_Error_string(code, text.data(), &length);
  MPI_Error_class(code, &its_class);
  if (own_rank() == 0) fmt::print("{} {}\n", its_class, text.data());
}

void window_mistakes() {
  std::array<int, 2> part{};
  MPI_Win win;
  MPI_Win_create(part.data(), sizeof part, sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &win);
  MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
  print_error(MPI_Put(part.data(), 1, MPI_INT, 1, 0, 1, MPI_INT, win));
  MPI_Win_lock_all(0, win);
  print_error(MPI_Put(part.data(), 1, MPI_INT, 1, 2, 1, MPI_INT, win));
  MPI_Win_unlock_all(win);
  MPI_Win_free(&win);

  MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &win);
  MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
  MPI_Win_attach(win, part.data(), sizeof part);
  print_error(MPI_Win_attach(win, &part[1], sizeof(int)));
  MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, win);
  MPI_Get(part.data(), 1, MPI_INT, 1, 4096, 1, MPI_INT, win);
  print_error(MPI_Win_unlock(1, win));
  MPI_Win_free(&win);
}

void mistakes() {
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  std::array<int, 2> data{};
  MPI_Datatype type;
  MPI_Type_contiguous(2, MPI_INT, &type);
  MPI_Comm comm;
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  MPI_Comm freed = comm;
  MPI_Comm_free(&comm);
  auto* stray = reinterpret_cast<MPI_Request>(data.data());
  print_error(MPI_Send(data.data(), 1, MPI_INT, 2, 0, MPI_COMM_WORLD));
  print_error(MPI_Send(data.data(), -1, MPI_INT, 1, 0, MPI_COMM_WORLD));
  print_error(MPI_Send(data.data(), 1, MPI_INT, 1, -5, MPI_COMM_WORLD));
  print_error(MPI_Send(nullptr, 1, MPI_INT, 1, 0, MPI_COMM_WORLD));
  print_error(MPI_Send(data.data(), 1, type, 1, 0, MPI_COMM_WORLD));
  print_error(MPI_Send(data.data(), 1, MPI_DATATYPE_NULL, 1, 0, MPI_COMM_WORLD));
  print_error(MPI_Bsend(data.data(), 1, MPI_INT, 1, 0, MPI_COMM_WORLD));
  print_error(MPI_Barrier(freed));
  print_error(MPI_Wait(&stray, MPI_STATUS_IGNORE));
  print_error(MPI_Bcast(data.data(), 1, MPI_INT, 9, MPI_COMM_WORLD));
  print_error(MPI_Allreduce(MPI_IN_PLACE, data.data(), 1, MPI_FLOAT, MPI_BAND, MPI_COMM_WORLD));
  int small = 0;
  print_error(MPI_Sendrecv(data.data(), 2, MPI_INT, own_rank(), 0, &small, 1, MPI_INT, own_rank(),
                           0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
  window_mistakes();
}

// Makes no call until the data is there, and so hangs without progress in the background.
void background() {
  constexpr int count = 1 << 18;
  std::vector<int> out(count, 1 + own_rank());
  std::vector<int> in(count);
  std::vector<int> sums(count);
  std::array<MPI_Request, 3> all{};
  MPI_Irecv(in.data(), count, MPI_INT, 1 - own_rank(), 0, MPI_COMM_WORLD, &all[0]);
  MPI_Isend(out.data(), count, MPI_INT, 1 - own_rank(), 0, MPI_COMM_WORLD, &all[1]);
  MPI_Iallreduce(out.data(), sums.data(), count, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &all[2]);
  const auto peek = [](int& value) { return std::atomic_ref(value).load(); };
  while (peek(in.back()) == 0 || peek(sums.front()) != 3 || peek(sums.back()) != 3)
    std::this_thread::yield();
  MPI_Waitall(3, all.data(), MPI_STATUSES_IGNORE);
  fmt::print("arrived\n");
}

void corners() {
  const int ranks = 2;
  const int periodic = 1;
  MPI_Comm ring;
  MPI_Cart_create(MPI_COMM_WORLD, 1, &ranks, &periodic, 0, &ring);
  std::array values{5, 5, 0, 0};
  std::array<MPI_Aint, 4> places{};
  for (std::size_t at = 0; at < values.size(); ++at) MPI_Get_address(&values[at], &places[at]);
  const std::array counts{1, 1};
  const std::array types{MPI_INT, MPI_INT};
  MPI_Neighbor_alltoallw(MPI_BOTTOM, counts.data(), &places[0], types.data(), MPI_BOTTOM,
                         counts.data(), &places[2], types.data(), ring);

  // Rank 1 cannot reach rank 0's part, and must not get its own in its place.
  MPI_Win win;
  MPI_Win_create(values.data(), sizeof values, 1, MPI_INFO_NULL, ring, &win);
  MPI_Aint size = -1;
  int unit = 0;
  void* base = nullptr;
  MPI_Win_shared_query(win, MPI_PROC_NULL, &size, &unit, &base);
  MPI_Win_free(&win);
  if (own_rank() == 1) fmt::print("got {} and {}, and {} bytes\n", values[2], values[3], size);
}

/// Rank 0 opens and closes an epoch on all ranks while rank 1 holds its own lock alone.
void lazy_locks() {
  int part = 0;
  MPI_Win win;
  MPI_Win_create(&part, sizeof part, sizeof part, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
  if (own_rank() == 1) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, win);
  MPI_Barrier(MPI_COMM_WORLD);
  if (own_rank() == 0) {
    MPI_Win_lock_all(0, win);
    MPI_Win_flush(1, win);
    MPI_Win_flush_all(win);
    MPI_Win_unlock_all(win);
    MPI_Win_lock_all(0, win);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  if (own_rank() == 0) {
    int seen = 0;
    MPI_Get(&seen, 1, MPI_INT, 1, 0, 1, MPI_INT, win);
    MPI_Win_unlock_all(win);
    fmt::print("the first access has waited for {}\n", seen);
  } else {
    std::this_thread::sleep_for(std::chrono::milliseconds{20});
    part = 7;
    MPI_Win_unlock(1, win);
  }
  MPI_Win_free(&win);
}

long peak_kib() {
  rusage used{};
  ::getrusage(RUSAGE_SELF, &used);
  return used.ru_maxrss;
}

/// Small accesses of each kind, with no flush among them.
void many_accesses() {
  constexpr int count = 100'000;
  std::array<int, 3> part{0, 0, 7};
  std::vector<int> got(count);
  const int one = 1;
  MPI_Win win;
  MPI_Win_create(part.data(), sizeof part, sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &win);
  const long before = peak_kib();
  const int other = 1 - own_rank();
  MPI_Win_fence(0, win);
  for (int& each : got) {
    MPI_Accumulate(&one, 1, MPI_INT, other, 0, 1, MPI_INT, MPI_REPLACE, win);
    MPI_Accumulate(&one, 1, MPI_INT, other, 1, 1, MPI_INT, MPI_SUM, win);
    MPI_Get(&each, 1, MPI_INT, other, 2, 1, MPI_INT, win);
  }
  MPI_Win_fence(0, win);
  fmt::print("{} {} {} in {} memory\n", part[0], part[1], std::ranges::count(got, 7),
             peak_kib() - before < 16384 ? "bounded" : "much");
  MPI_Win_free(&win);
}

/// Rank 1 sets a flag once a reduction has ended, for which rank 0 must run the operation too.
void reduction_beside_flushes() {
  MPI_Op sum;
  MPI_Op_create(
      [](void* in, void* inout, int* count, MPI_Datatype* /*type*/) {
        for (int at = 0; at < *count; ++at)
          static_cast<int*>(inout)[at] += static_cast<int*>(in)[at];
      },
      1, &sum);
  int* flag = nullptr;
  MPI_Win win;
  MPI_Win_allocate(sizeof(int), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &flag, &win);
  *flag = 0;
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Win_lock_all(0, win);
  std::vector<int> values(100'000, 1);
  MPI_Request request;
  MPI_Iallreduce(MPI_IN_PLACE, values.data(), 100'000, MPI_INT, sum, MPI_COMM_WORLD, &request);
  if (own_rank() == 1) MPI_Wait(&request, MPI_STATUS_IGNORE);
  for (int seen = 0, given = own_rank(); seen == 0;) {
    MPI_Fetch_and_op(&given, &seen, MPI_INT, 0, 0, MPI_MAX, win);
    MPI_Win_flush(0, win);
  }
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Win_unlock_all(win);
  MPI_Win_free(&win);
  MPI_Op_free(&sum);
  if (own_rank() == 0) fmt::print("the sum is {}\n", values.back());
}

/// Each level is an `int`, a gap and the level below.
void nested_types() {
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
  const long before = peak_kib();
  MPI_Datatype nest = MPI_INT;
  int depth = 0;
  for (;; ++depth) {
    const std::array lengths{1, 1};
    const std::array<MPI_Aint, 2> places{0, 2 * sizeof(int)};
    std::array<MPI_Datatype, 2> types{MPI_INT, nest};
    if (MPI_Type_create_struct(2, lengths.data(), places.data(), types.data(), &nest) != 0) break;
    if (depth > 0) MPI_Type_free(&types[1]);
  }
  MPI_Type_commit(&nest);
  std::vector<int> spaced(2 * depth + 1);
  std::vector<int> row(depth + 1);
  spaced.back() = 7;
  MPI_Sendrecv(spaced.data(), 1, nest, 0, 0, row.data(), depth + 1, MPI_INT, 0, 0, MPI_COMM_SELF,
               MPI_STATUS_IGNORE);
  MPI_Type_free(&nest);
  if (own_rank() != 0) return;
  fmt::print("{} deep lies {}, in {} memory\n", depth, row.back(),
             peak_kib() - before < 65536 ? "bounded" : "much");
}

/// Gets, puts and accumulates of 8 MB, with gaps on both sides.
void strided_accesses() {
  constexpr int count = 1'000'000;
  std::vector<double> part(2 * count, 1);
  std::vector<double> local(2 * count, 5);
  MPI_Datatype spaced;
  MPI_Type_vector(count, 1, 2, MPI_DOUBLE, &spaced);
  MPI_Type_commit(&spaced);
  MPI_Win win;
  MPI_Win_create(part.data(), 2 * count * sizeof(double), sizeof(double), MPI_INFO_NULL,
                 MPI_COMM_WORLD, &win);
  const long before = peak_kib();
  const int other = 1 - own_rank();
  MPI_Win_fence(0, win);
  MPI_Get(local.data(), 1, spaced, other, 0, 1, spaced, win);
  MPI_Win_fence(0, win);
  MPI_Put(&local[1], 1, spaced, other, 0, 1, spaced, win);
  MPI_Accumulate(local.data(), 1, spaced, other, 1, 1, spaced, MPI_SUM, win);
  MPI_Win_fence(0, win);
  fmt::print("{} {} in {} memory\n", part.rbegin()[1], part.back(),
             peak_kib() - before < 7168 ? "bounded" : "much");
  MPI_Win_free(&win);
  MPI_Type_free(&spaced);
}

void mixed() {
  MPI_Info info;
  MPI_Info_create(&info);
  MPI_Info_set(info, "parley_own_lane", " True");
  MPI_Comm comm;
  MPI_Comm_dup_with_info(MPI_COMM_WORLD, info, &comm);
  const int rank = own_rank();
  MPI_Send(&rank, 1, MPI_INT, 1 - rank, 4, comm);
  const auto got = parley::mpi::group_of(comm).receive<int>(parley::any_rank, parley::tag{4}).get();
  const parley::runtime& runtime = parley::mpi::runtime();
  fmt::print("{} over {}, {} lanes, {} profiled\n", got.data, runtime.path_to(1 - rank).transport,
             runtime.counters().lanes.size(), profiled_sends);
}

}  // namespace

int MPI_Send(const void* buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm) {
  ++profiled_sends;
  return PMPI_Send(buf, count, datatype, dest, tag, comm);
}

int main(int argc, char** argv) {
  const std::string mode = argc > 1 ? argv[1] : "";
  if (mode == "early") own_rank();
  std::optional<parley::runtime> own;
  if (mode == "guest") own.emplace();
  MPI_Init(&argc, &argv);
  if (mode == "mistakes") mistakes();
  if (mode == "corners") corners();
  if (mode == "lazy-locks") lazy_locks();
  if (mode == "strided-accesses") strided_accesses();
  if (mode == "many-accesses") many_accesses();
  if (mode == "reduction-beside-flushes") reduction_beside_flushes();
  if (mode == "nested-types") nested_types();
  if (mode == "background") background();
  if (mode == "mixed" || mode == "guest") mixed();
  if (mode == "fatal" && own_rank() == 1) MPI_Send(&argc, 1, MPI_INT, 7, 0, MPI_COMM_WORLD);
  if (mode == "abort" && own_rank() == 1) MPI_Abort(MPI_COMM_WORLD, 42);
  MPI_Finalize();
  if (own) own->world().barrier().get();
}
