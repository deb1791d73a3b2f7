// Times MPI's calls on buffers on one GPU, between two ranks, beside that GPU's bare copies. Any
// MPI's wrapper can compile it. It prints the median of five batches, in microseconds.
//
// With `staged`, the program itself copies through pinned memory, and MPI sees only that.
#include <mpi.h>

#include <algorithm>
#include <cstdio>
#include <functional>
#include <string_view>
#include <vector>

#include "harness/cuda.hpp"

namespace {

namespace cuda = parley::bench::cuda;

constexpr std::size_t mebibyte = std::size_t{1} << 20U;
constexpr std::size_t largest = 64 * mebibyte;

class device_bench {
 public:
  explicit device_bench(bool stages) : stages_(stages) {
    MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
    cuda::call("cuMemAlloc_v2", &plain_, largest);
    cuda::call("cuMemAlloc_v2", &other_, largest);
    cuda::call("cuMemAllocAsync", &pooled_, largest, stream_);
    cuda::call("cuMemHostAlloc", &pinned_, largest, 0);
    cuda::call("cuStreamSynchronize", stream_);
  }

  void run() {
    for (const std::size_t bytes : {std::size_t{8}, largest}) {
      report("bare-copy", bytes, time([&] {
               if (rank_ == 0) copy(other_, plain_, bytes);
             }));
    }
    report("bare-copy-to-pinned", largest, time([&] {
             if (rank_ == 0) copy(pinned_, plain_, largest);
           }));
    for (const std::size_t bytes : {std::size_t{8}, std::size_t{64} << 10U, mebibyte, largest}) {
      one_way("one-way", plain_, bytes, false);
    }
    for (const std::size_t bytes : {std::size_t{8}, largest})
      one_way("one-way-pooled", pooled_, bytes, false);
    for (const std::size_t bytes : {std::size_t{8}, mebibyte})
      one_way("one-way-with-kernels", plain_, bytes, true);
    for (const std::size_t bytes : {std::size_t{8}, mebibyte, largest}) allreduce(bytes);
  }

 private:
  void copy(void* to, const void* from, std::size_t bytes) const {
    cuda::call("cuMemcpyAsync", to, from, bytes, stream_);
    cuda::call("cuStreamSynchronize", stream_);
  }

  /// It is a kernel.
  void fill(int* to, int value, std::size_t bytes) const {
    cuda::call("cuMemsetD32Async", to, value, bytes / sizeof(int), stream_);
    cuda::call("cuStreamSynchronize", stream_);
  }

  void require(const int* data, int value, std::size_t bytes) const {
    copy(pinned_, data, bytes);
    if (std::all_of(pinned_, pinned_ + bytes / sizeof(int),
                    [=](int each) { return each == value; }))
      return;
    std::fprintf(stderr, "rank %d has wrong data\n", rank_);
    MPI_Abort(MPI_COMM_WORLD, 1);
  }

  /// Both ranks take as many steps: enough for a batch to last 20 ms.
  static double time(const std::function<void()>& step) {
    const auto batch = [&](int steps) {
      MPI_Barrier(MPI_COMM_WORLD);
      double elapsed = MPI_Wtime();
      for (int done = 0; done < steps; ++done) step();
      elapsed = MPI_Wtime() - elapsed;
      MPI_Allreduce(MPI_IN_PLACE, &elapsed, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
      return elapsed / steps;
    };
    batch(2);
    const int steps = static_cast<int>(0.02 / batch(2)) + 1;
    std::vector<double> times(5);
    for (double& each : times) each = batch(steps);
    std::ranges::sort(times);
    return times[2] * 1e6;
  }

  void report(const char* name, std::size_t bytes, double microseconds) const {
    if (rank_ == 0) std::printf("%-22s %9zu B %10.1f\n", name, bytes, microseconds);
  }

  void pass(int from, int* data, std::size_t bytes) const {
    int* const seen = stages_ ? pinned_ : data;
    const auto count = static_cast<int>(bytes);
    if (rank_ == from) {
      if (stages_) copy(pinned_, data, bytes);
      MPI_Send(seen, count, MPI_BYTE, 1 - from, 0, MPI_COMM_WORLD);
    } else {
      MPI_Recv(seen, count, MPI_BYTE, from, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      if (stages_) copy(data, pinned_, bytes);
    }
  }

  void one_way(const char* name, int* data, std::size_t bytes, bool runs_kernels) const {
    const double round_trip = time([&] {
      for (const int from : {0, 1}) {
        if (runs_kernels && rank_ == from) fill(other_, 0, bytes);
        pass(from, data, bytes);
      }
    });
    for (const int from : {0, 1}) {
      fill(data, rank_ + 1, bytes);
      pass(from, data, bytes);
      require(data, from + 1, bytes);
    }
    report(name, bytes, round_trip / 2);
  }

  void allreduce(std::size_t bytes) const {
    const auto count = static_cast<int>(bytes / sizeof(int));
    fill(plain_, rank_ + 1, bytes);
    fill(other_, 0, bytes);
    const double taken = time([&] {
      if (!stages_)
        return void(MPI_Allreduce(plain_, other_, count, MPI_INT, MPI_SUM, MPI_COMM_WORLD));
      copy(pinned_, plain_, bytes);
      MPI_Allreduce(MPI_IN_PLACE, pinned_, count, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
      copy(other_, pinned_, bytes);
    });
    require(other_, 3, bytes);
    report("allreduce", bytes, taken);
  }

  bool stages_;
  int rank_ = 0;
  void* stream_ = cuda::make_stream();
  int* plain_ = nullptr;
  int* other_ = nullptr;
  int* pooled_ = nullptr;
  int* pinned_ = nullptr;
};

}  // namespace

int main(int count, char** arguments) {
  cuda::start();
  MPI_Init(nullptr, nullptr);
  int ranks = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  if (ranks != 2) {
    std::fputs("it needs two ranks\n", stderr);
    MPI_Abort(MPI_COMM_WORLD, 2);
  }
  device_bench(count > 1 && std::string_view(arguments[1]) == "staged").run();
  MPI_Finalize();
}
