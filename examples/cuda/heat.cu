// Heat spreads over a square plate, on a GPU. Each rank has a band of its rows. The first and last
// row of a band travel while the GPU updates the others, and the program only queues work.
//
// Usage: cuda-heat [SIDE [STEPS]]
#include <cuda_runtime.h>

#include <chrono>
#include <cstdio>
#include <deque>
#include <parley/parley.hpp>
#include <stdexcept>
#include <vector>

#include "../argument.hpp"

namespace {

constexpr std::size_t steps_ahead = 32;  // of the GPU

void check(cudaError_t code) {
  if (code != cudaSuccess) throw std::runtime_error(cudaGetErrorString(code));
}

__host__ __device__ double updated(const double* at, long side) {
  return (at[-1] + at[1] + at[-side] + at[side]) / 4;
}

/// Updates `rows` rows from `first` on, but for their ends.
__global__ void update(double* next, const double* now, long side, long first, long rows) {
  const long index = blockIdx.x * static_cast<long>(blockDim.x) + threadIdx.x;
  const long column = index % side;
  if (index >= rows * side || column == 0 || column == side - 1) return;
  next[first * side + index] = updated(now + first * side + index, side);
}

/// With a row of the border above and below.
std::vector<double> first_plate(long side) {
  std::vector<double> plate((side + 2) * side);
  for (std::size_t index = 0; index < plate.size(); ++index) plate[index] = index * 37 % 101;
  return plate;
}

std::vector<double> solve_on_cpu(long side, long steps) {
  std::vector<double> now = first_plate(side);
  std::vector<double> next = now;
  for (long step = 0; step < steps; ++step, now.swap(next)) {
    for (long index = side; index < (side + 1) * side; ++index) {
      if (index % side != 0 && index % side != side - 1) next[index] = updated(&now[index], side);
    }
  }
  return now;
}

/// Sends the band's first and last row, and receives the rows beyond them.
parley::future<void> exchange_halos(const parley::group& world, double* band, long side,
                                    long rows) {
  std::vector<parley::future<void>> transfers;
  const auto swap_with = [&](int peer, long own_row, long halo_row) {
    if (peer < 0 || peer == world.size()) return;
    transfers.push_back(world.receive(peer, parley::on_device(band + halo_row * side, side))
                            .then(parley::on(parley::background), [](parley::envelope) {}));
    transfers.push_back(world.send(peer, parley::on_device(band + own_row * side, side)));
  };
  swap_with(world.rank() - 1, 1, 0);
  swap_with(world.rank() + 1, rows, rows + 1);
  return parley::when_all(std::move(transfers));
}

}  // namespace

int main(int count, char** arguments) {
  const parley::runtime runtime;
  const parley::group world = runtime.world();
  const std::span words(arguments, count);
  const long side = argument(words, 1, 1024, 3 * world.size(), 1 << 15);
  const long steps = argument(words, 2, 100, 1, 1 << 20);
  const long first_row = side * world.rank() / world.size();
  const long rows = side * (world.rank() + 1) / world.size() - first_row;

  int gpus = 0;
  check(cudaGetDeviceCount(&gpus));
  check(cudaSetDevice(world.split_by_host().get().rank() % gpus));
  const std::vector<double> plate = first_plate(side);
  const std::size_t bytes = (rows + 2) * side * sizeof(double);
  double* now = nullptr;
  double* next = nullptr;
  for (double** band : {&now, &next}) {
    check(cudaMalloc(band, bytes));
    check(cudaMemcpy(*band, &plate[first_row * side], bytes, cudaMemcpyHostToDevice));
  }
  cudaStream_t edges = nullptr;
  cudaStream_t inside = nullptr;
  cudaEvent_t edges_done = nullptr;
  cudaEvent_t inside_done = nullptr;
  for (cudaStream_t* each : {&edges, &inside}) check(cudaStreamCreate(each));
  for (cudaEvent_t* each : {&edges_done, &inside_done}) {
    check(cudaEventCreateWithFlags(each, cudaEventDisableTiming));
  }
  const auto launch = [&](cudaStream_t stream, long first, long some) {
    update<<<(some * side + 255) / 256, 256, 0, stream>>>(next, now, side, first, some);
  };

  world.barrier().get();
  const auto start = std::chrono::steady_clock::now();
  std::deque<parley::future<void>> exchanges;
  for (long step = 0; step < steps; ++step, std::swap(now, next)) {
    check(cudaStreamWaitEvent(edges, inside_done));
    check(cudaStreamWaitEvent(inside, edges_done));
    launch(edges, 1, 1);
    launch(edges, rows, 1);
    check(cudaEventRecord(edges_done, edges));
    launch(inside, 2, rows - 2);
    check(cudaEventRecord(inside_done, inside));
    exchanges.push_back(parley::cuda::enqueue(
        edges, [=, band = next] { return exchange_halos(world, band, side, rows); }));
    if (exchanges.size() > steps_ahead) {
      exchanges.front().get();
      exchanges.pop_front();
    }
  }
  for (parley::future<void>& each : exchanges) each.get();
  check(cudaDeviceSynchronize());
  const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;

  std::vector<double> band(rows * side);
  check(cudaMemcpy(band.data(), now + side, band.size() * sizeof(double), cudaMemcpyDeviceToHost));
  const std::vector<double> expected = solve_on_cpu(side, steps);
  const bool is_own_right = std::equal(band.begin(), band.end(), &expected[(first_row + 1) * side]);
  const bool is_right = world.allreduce(is_own_right, parley::op::logical_and).get();
  if (world.rank() == 0) {
    std::printf("%.0f us a step; the plate %s the CPU's\n", time.count() / steps,
                is_right ? "equals" : "differs from");
  }
  return is_right ? 0 : 1;
}
