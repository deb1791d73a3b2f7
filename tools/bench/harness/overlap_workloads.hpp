#pragma once

#include <algorithm>
#include <array>
#include <stdexcept>

#include "harness/overlap_data.hpp"
#include "harness/overlap_timing.hpp"
#include "harness/workloads.hpp"

// The operations whose overlap with computation is measured. In a collective all ranks compute.
// Otherwise rank 0 does, and rank 1 is its partner, which stays inside the library.
namespace parley::bench {

template <full_communicator Communicator>
overlap_ranks ranks_of(Communicator& all) {
  return {.rank = all.rank(),
          .size = all.size(),
          .barrier = [&all] { all.barrier(); },
          .allreduce = [&all](std::span<const double> mine,
                              std::span<double> sums) { all.allreduce(mine, sums); }};
}

/// An operation that only writes and checks `data`, which it borrows.
inline overlapped_operation operation_on(overlap_data& data) {
  return {.prepare = [&data](std::uint64_t number) { data.write_input(number); },
          .check = [&data](std::uint64_t number) { data.check_output(number); }};
}

template <full_communicator Communicator>
overlap_result overlap_on_rank_0(Communicator& all, overlapped_operation operation,
                                 std::size_t bytes, const order& asked) {
  operation.computes = all.rank() == 0;
  overlap_ranks ranks = ranks_of(all);
  // In a barrier the others would send to rank 0 while it computes, and wake its progress thread.
  ranks.finish = [&all] {
    if (all.rank() != 0) return all.receive_from(0, {});
    for (int other = 1; other < all.size(); ++other) all.send_to(other, {});
  };
  return overlap_figures(time_overlap(ranks, operation, asked.computation, asked.duration), bytes);
}

/// The receive is posted before the clock starts.
template <full_communicator Communicator>
overlap_result overlapped_sends(Communicator& all, const order& asked) {
  overlap_data data = overlap_data::transfer(0, 1, all.rank(), asked.bytes);
  std::array<typename Communicator::request, 1> started{};
  overlapped_operation send = operation_on(data);
  if (all.rank() == 0) {
    send.start = [&] { all.start_send(std::as_bytes(data.input()), started[0]); };
  } else if (all.rank() == 1) {
    send.prepare = [&](std::uint64_t /*number*/) {
      all.start_receive(std::as_writable_bytes(data.output()), started[0]);
    };
  }
  if (all.rank() <= 1) send.wait = [&] { all.wait(started); };
  return overlap_on_rank_0(all, send, data.bytes(), asked);
}

/// An empty message tells rank 1 to send. Otherwise the data would race with the posting of the
/// receive, and be copied now inside that call and now later.
template <full_communicator Communicator>
overlap_result overlapped_receives(Communicator& all, const order& asked) {
  overlap_data data = overlap_data::transfer(1, 0, all.rank(), asked.bytes);
  std::array<typename Communicator::request, 1> started{};
  overlapped_operation receive = operation_on(data);
  if (all.rank() == 0) {
    receive.start = [&] {
      all.start_receive(std::as_writable_bytes(data.output()), started[0]);
      all.send({});
    };
    receive.wait = [&] { all.wait(started); };
  } else if (all.rank() == 1) {
    receive.start = [&] { all.receive({}); };
    receive.wait = [&] { all.send(std::as_bytes(data.input())); };
  }
  return overlap_on_rank_0(all, receive, data.bytes(), asked);
}

template <full_communicator Communicator>
overlap_result overlapped_puts(Communicator& all, const order& asked) {
  overlap_data data = overlap_data::transfer(0, 1, all.rank(), asked.bytes);
  typename Communicator::window memory(all, data.bytes());
  overlapped_operation put = operation_on(data);
  if (all.rank() == 0) {
    put.start = [&] { memory.start_put(std::as_bytes(data.input())); };
    put.wait = [&] { memory.complete(); };
  }
  put.check = [&](std::uint64_t number) {
    memory.fence();
    if (all.rank() != 1) return;
    std::ranges::copy(memory.local(), std::as_writable_bytes(data.output()).begin());
    data.check_output(number);
  };
  overlap_result result = overlap_on_rank_0(all, put, data.bytes(), asked);
  memory.close();
  return result;
}

template <full_communicator Communicator>
overlap_result overlapped_gets(Communicator& all, const order& asked) {
  overlap_data data = overlap_data::transfer(1, 0, all.rank(), asked.bytes);
  typename Communicator::window memory(all, data.bytes());
  overlapped_operation get = operation_on(data);
  get.prepare = [&](std::uint64_t number) {
    data.write_input(number);
    std::ranges::copy(std::as_bytes(data.input()), memory.local().begin());
    memory.fence();
  };
  if (all.rank() == 0) {
    get.start = [&] { memory.start_get(std::as_writable_bytes(data.output())); };
    get.wait = [&] { memory.complete(); };
  }
  overlap_result result = overlap_on_rank_0(all, get, data.bytes(), asked);
  memory.close();
  return result;
}

template <full_communicator Communicator>
overlap_result overlapped_calls(Communicator& all, const order& asked) {
  if constexpr (requires { all.time_overlapped_calls(asked); }) {
    return all.time_overlapped_calls(asked);
  } else {
    throw std::runtime_error("overlap-call needs remote functions, which this library lacks");
  }
}

template <full_communicator Communicator>
overlap_result overlapped_collectives(Communicator& all, collective kind, const order& asked) {
  overlap_data data(kind, all.rank(), all.size(), asked.bytes);
  std::array<typename Communicator::request, 1> started{};
  overlapped_operation operation = operation_on(data);
  operation.computes = true;
  operation.start = [&] { all.start_collective(kind, data.input(), data.output(), started[0]); };
  operation.wait = [&] { all.wait(started); };
  return overlap_figures(time_overlap(ranks_of(all), operation, asked.computation, asked.duration),
                         data.bytes());
}

template <full_communicator Communicator, collective Kind>
overlap_result overlapped(Communicator& all, const order& asked) {
  return overlapped_collectives(all, Kind, asked);
}

}  // namespace parley::bench
