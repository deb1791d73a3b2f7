// MPI's calls on buffers on a GPU. With `late`, the program loads CUDA's driver only after
// MPI_Init, as most do. With `refused`, the job's settings leave memory/cuda out.
#include <mpi-ext.h>

#include <algorithm>
#include <array>
#include <complex>
#include <cstdio>
#include <memory>
#include <numeric>
#include <string_view>
#include <vector>

#include "harness/cuda.hpp"

namespace {

namespace cuda = parley::bench::cuda;

int rank = 0;
int ranks = 0;
int next = 0;
int previous = 0;

void expect(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "rank %d: wrong: %s\n", rank, what);
  MPI_Abort(MPI_COMM_WORLD, 1);
}

template <class T>
class on_gpu {
 public:
  explicit on_gpu(const std::vector<T>& values) : count_(values.size()) {
    cuda::call("cuMemAlloc_v2", &start_, count_ * sizeof(T));
    cuda::copy(start_, values.data(), count_ * sizeof(T));
  }
  on_gpu(const on_gpu&) = delete;
  on_gpu& operator=(const on_gpu&) = delete;
  ~on_gpu() { cuda::try_call("cuMemFree_v2", start_); }

  [[nodiscard]] T* data() const { return start_; }
  [[nodiscard]] std::vector<T> read() const {
    std::vector<T> values(count_);
    cuda::copy(values.data(), start_, count_ * sizeof(T));
    return values;
  }

 private:
  T* start_ = nullptr;
  std::size_t count_;
};

std::vector<int> numbers_of(int seed, int count) {
  std::vector<int> values(static_cast<std::size_t>(count));
  std::iota(values.begin(), values.end(), seed * 1000);
  return values;
}

/// Runs `call` on two host buffers, and then on two device buffers that hold the same.
template <class Call>
void compare(const char* what, int count, Call call) {
  std::vector<int> in = numbers_of(rank, count);
  std::vector<int> out = numbers_of(50 + rank, count);
  const on_gpu device_in(in);
  const on_gpu device_out(out);
  call(in.data(), out.data());
  call(device_in.data(), device_out.data());
  expect(device_in.read() == in && device_out.read() == out, what);
}

void keep_left(void* in, void* inout, int* count, MPI_Datatype* /*type*/) {
  std::copy_n(static_cast<int*>(in), *count, static_cast<int*>(inout));
}

void check_messages(int count, MPI_Datatype type) {
  MPI_Comm world = MPI_COMM_WORLD;
  const auto check = [&](const char* what, auto call) { compare(what, 4 * count, call); };
  check("Sendrecv", [&](int* in, int* out) {
    MPI_Sendrecv(in, count, type, next, 0, out, count, type, previous, 0, world, MPI_STATUS_IGNORE);
  });
  check("Sendrecv_replace", [&](int*, int* out) {
    MPI_Sendrecv_replace(out, count, type, next, 0, previous, 0, world, MPI_STATUS_IGNORE);
  });
  check("Issend and Mrecv", [&](int* in, int* out) {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Message message = MPI_MESSAGE_NULL;
    MPI_Issend(in, count, type, next, 0, world, &request);
    MPI_Mprobe(MPI_ANY_SOURCE, 0, world, &message, MPI_STATUS_IGNORE);
    MPI_Mrecv(out, count, type, &message, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  });
  check("Bsend and Recv_init", [&](int* in, int* out) {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Recv_init(out, count, type, previous, 0, world, &request);
    MPI_Bsend(in, count, type, next, 0, world);
    MPI_Start(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Request_free(&request);
  });
  check("Pack and Unpack", [&](int* in, int* out) {
    int position = 0;
    MPI_Pack(in, count, type, out, 16 * count, &position, world);
    position = 0;
    MPI_Unpack(out, 16 * count, &position, in + 1, count, type, world);
  });
}

void check_collectives(int count, MPI_Datatype type) {
  MPI_Comm world = MPI_COMM_WORLD;
  const auto check = [&](const char* what, auto call) { compare(what, 4 * count * ranks, call); };
  const std::vector<int> counts(static_cast<std::size_t>(ranks), count);
  std::vector<int> places;
  for (int peer = ranks - 1; peer >= 0; --peer) places.push_back(peer * count);
  check("Bcast", [&](int*, int* out) { MPI_Bcast(out, count, type, 0, world); });
  check("Allreduce",
        [&](int* in, int* out) { MPI_Allreduce(in, out, count, type, MPI_SUM, world); });
  check("Allreduce with MPI_LXOR in place",
        [&](int*, int* out) { MPI_Allreduce(MPI_IN_PLACE, out, count, type, MPI_LXOR, world); });
  check("Reduce", [&](int* in, int* out) {
    MPI_Reduce(in, rank == 0 ? out : nullptr, count, type, MPI_MAX, 0, world);
  });
  check("Exscan", [&](int* in, int* out) { MPI_Exscan(in, out, count, type, MPI_SUM, world); });
  check("Reduce_local",
        [&](int* in, int* out) { MPI_Reduce_local(in, out, count, type, MPI_SUM); });
  check("Reduce_scatter", [&](int* in, int* out) {
    MPI_Reduce_scatter(in, out, counts.data(), type, MPI_SUM, world);
  });
  check("Reduce_scatter_block in place", [&](int*, int* out) {
    MPI_Reduce_scatter_block(MPI_IN_PLACE, out, count, type, MPI_SUM, world);
  });
  check("Allgather in place", [&](int*, int* out) {
    MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, out, count, type, world);
  });
  check("Scatterv in place", [&](int* in, int* out) {
    MPI_Scatterv(in, counts.data(), places.data(), type, rank == 0 ? MPI_IN_PLACE : out, count,
                 type, 0, world);
  });
  check("Gatherv in place", [&](int* in, int* out) {
    MPI_Gatherv(rank == 0 ? MPI_IN_PLACE : in, count, type, out, counts.data(), places.data(), type,
                0, world);
  });
  check("Ialltoallv", [&](int* in, int* out) {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Ialltoallv(in, counts.data(), places.data(), type, out, counts.data(), places.data(), type,
                   world, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  });
}

void check_windows(int count, MPI_Datatype type) {
  compare("a window", 8 * count, [&](int* in, int* part) {
    MPI_Win win = MPI_WIN_NULL;
    MPI_Win_create(part, 32L * count, 4, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    MPI_Win_fence(0, win);
    MPI_Put(in, count, type, next, 0, count, type, win);
    MPI_Get(in + 4L * count, count, type, next, 4L * count, count, type, win);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, next, 0, win);
    MPI_Get_accumulate(in, count, type, in + 4L * count, count, type, next, 0, count, type, MPI_SUM,
                       win);
    MPI_Win_flush(next, win);
    MPI_Accumulate(in, 1, MPI_INT, next, 4, 1, MPI_INT, MPI_LXOR, win);
    MPI_Fetch_and_op(in, in + 1, MPI_INT, next, 1, MPI_NO_OP, win);
    MPI_Win_flush(next, win);
    MPI_Compare_and_swap(in, in + 1, in + 2, MPI_INT, next, 1, win);
    MPI_Win_unlock(next, win);
    MPI_Win_free(&win);
  });
  compare("an allocated window", 4 * count, [&](int* in, int* out) {
    MPI_Win win = MPI_WIN_NULL;
    int* part = nullptr;
    MPI_Win_allocate(16L * count, 4, MPI_INFO_NULL, MPI_COMM_WORLD, &part, &win);
    for (const bool puts : {true, false}) {
      MPI_Win_lock(MPI_LOCK_EXCLUSIVE, next, 0, win);
      puts ? MPI_Put(in, count, type, next, 0, count, type, win)
           : MPI_Get(out, count, type, next, 0, count, type, win);
      MPI_Win_unlock(next, win);
    }
    MPI_Win_free(&win);
  });
}

void check_other_operations() {
  MPI_Op own = MPI_OP_NULL;
  MPI_Op_create(keep_left, 0, &own);
  for (const int count : {5, 30'000}) {
    compare("a user's operation", count, [&](int* in, int* out) {
      MPI_Allreduce(in, out, count, MPI_INT, own, MPI_COMM_WORLD);
    });
    compare("MPI_MAXLOC", 2 * count, [&](int* in, int* out) {
      MPI_Allreduce(in, out, count, MPI_2INT, MPI_MAXLOC, MPI_COMM_WORLD);
    });
    using complex = std::complex<float>;
    const on_gpu both(std::vector(static_cast<std::size_t>(count), complex(1, 2)));
    MPI_Allreduce(MPI_IN_PLACE, both.data(), count, MPI_C_FLOAT_COMPLEX, MPI_SUM, MPI_COMM_WORLD);
    expect(both.read().back() == complex(1, 2) * static_cast<float>(ranks), "a complex sum");
  }
  MPI_Op_free(&own);
}

void check_mixed_datatypes() {
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  const on_gpu middle(numbers_of(0, 4));
  static std::array<int, 4> low{};
  std::array<int, 4> high{};
  for (const std::vector<int*>& blocks : {std::vector{low.data(), middle.data()},
                                          {middle.data(), high.data()},
                                          {low.data(), middle.data(), high.data()}}) {
    std::vector<MPI_Aint> places;
    for (int* each : blocks) MPI_Get_address(each, &places.emplace_back());
    MPI_Datatype mixed = MPI_DATATYPE_NULL;
    MPI_Type_create_hindexed_block(static_cast<int>(places.size()), 4, places.data(), MPI_INT,
                                   &mixed);
    MPI_Type_commit(&mixed);
    expect(MPI_Send(MPI_BOTTOM, 1, mixed, next, 0, MPI_COMM_WORLD) == MPI_ERR_BUFFER,
           "a datatype with blocks on the host and on a GPU");
    MPI_Type_free(&mixed);
  }
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
}

void check_failed_put() {
  const std::vector<int> values = numbers_of(0, 4);
  auto part = std::make_unique<on_gpu<int>>(values);
  MPI_Win win = MPI_WIN_NULL;
  MPI_Win_create(part->data(), 16, 4, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
  MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
  part.reset();
  MPI_Win_fence(0, win);
  MPI_Put(values.data(), 4, MPI_INT, next, 0, 4, MPI_INT, win);
  expect(MPI_Win_fence(0, win) == MPI_ERR_BUFFER, "a put into a part that has been freed");
  expect(MPI_Win_fence(0, win) == MPI_SUCCESS && MPI_Win_free(&win) == MPI_SUCCESS,
         "the calls after a failed put");
}

void check_answers(bool is_served) {
  expect(MPIX_Query_cuda_support() == (is_served ? 1 : 0), "MPIX_Query_cuda_support");
  MPI_Info hints = MPI_INFO_NULL;
  MPI_Comm_get_info(MPI_COMM_WORLD, &hints);
  std::string kinds(200, '\0');
  int length = 200;
  int is_there = 0;
  MPI_Info_get_string(hints, "mpi_memory_alloc_kinds", &length, kinds.data(), &is_there);
  MPI_Info_free(&hints);
  expect(kinds.starts_with("mpi,system") &&
             (kinds.find("cuda:device") != std::string::npos) == is_served,
         "mpi_memory_alloc_kinds");

  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  const on_gpu data(numbers_of(0, 4));
  expect(MPI_Send(data.data(), is_served ? 1 << 30 : 4, MPI_INT, next, 0, MPI_COMM_WORLD) ==
             MPI_ERR_BUFFER,
         "a buffer that cannot be served");
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
}

}  // namespace

int main(int count, char** arguments) {
  const std::string_view mode = count > 1 ? arguments[1] : "";
  if (mode != "late") cuda::start();
  MPI_Init(nullptr, nullptr);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  next = (rank + 1) % ranks;
  previous = (rank + ranks - 1) % ranks;
  if (mode == "late") {
    MPI_Bcast(&count, 1, MPI_INT, 0, MPI_COMM_WORLD);
    expect(::dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD) == nullptr,
           "Parley has loaded the driver");
    cuda::start();
  }
  check_answers(mode != "refused");
  if (mode != "refused") {
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    MPI_Datatype with_gap = MPI_DATATYPE_NULL;
    MPI_Type_vector(2, 1, 2, MPI_INT, &with_gap);
    MPI_Type_commit(&with_gap);
    for (MPI_Datatype type : {MPI_INT, with_gap}) {
      for (const int items : {2, 20'000}) {
        check_messages(items, type);
        check_collectives(items, type);
        check_windows(items, type);
      }
    }
    MPI_Type_free(&with_gap);
    check_other_operations();
    check_mixed_datatypes();
    check_failed_put();
  }
  MPI_Finalize();
}
