#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <stdexcept>

#include "harness/workloads.hpp"

// Collectives and windows. Each figure is the nanoseconds of one operation.
namespace parley::bench {

inline void require_right(bool is_right, const char* what) {
  if (!is_right) throw std::runtime_error(std::string{what} + " gave a wrong result");
}

/// Takes the samples of a loop.
using sampler = std::function<std::vector<sample>(const timed_loop& loop)>;

/// For more than two ranks, where there is no one placement to bracket. A sample lasts about 20 ms,
/// since ranks that take turns on a core need that long to show a steady pace.
template <full_communicator Communicator>
std::vector<sample> time_in_crowd(Communicator& all, const timed_loop& loop, seconds duration) {
  constexpr seconds sample_length{0.02};
  std::vector<sample> samples;
  const stopwatch whole;
  double steps = 1;
  for (std::uint64_t seed = 1; steps > 0; ++seed) {
    loop.prepare(seed);
    all.barrier();
    const stopwatch watch;
    loop.run(static_cast<std::size_t>(steps));
    const seconds took = watch.elapsed();
    loop.check(seed);
    if (took > sample_length / 4 && seed > 1)
      samples.push_back({.value = loop.figure(took / steps)});

    const bool goes_on = all.rank() == 0 && (samples.size() < 3 || whole.elapsed() < duration);
    std::array next{goes_on ? std::ceil(steps * std::min(sample_length / took, 4.0)) : 0.0};
    all.allreduce(next, {&steps, 1});
  }
  return samples;
}

template <full_communicator Communicator>
std::vector<sample> barriers(Communicator& all, const sampler& time, std::size_t /*bytes*/) {
  const auto run = [&](std::size_t steps) {
    for (std::size_t step = 0; step < steps; ++step) all.barrier();
  };
  return time({.run = run, .figure = in_ns});
}

/// A token goes once round all ranks.
template <full_communicator Communicator>
std::vector<sample> laps(Communicator& all, const sampler& time, std::size_t bytes) {
  messages token(1, bytes);
  std::uint64_t number = 0;
  const int next = (all.rank() + 1) % all.size();
  const int previous = (all.rank() + all.size() - 1) % all.size();
  const auto run = [&](std::size_t steps) {
    for (std::size_t step = 0; step < steps; ++step) {
      token.stamp(0, all.rank() == 0 ? ++number : number++);
      if (all.rank() == 0) all.send_to(next, token[0]);
      all.receive_from(previous, token[0]);
      token.check_stamp(0, number);
      if (all.rank() != 0) all.send_to(next, token[0]);
    }
  };
  return time({.run = run, .figure = in_ns});
}

/// Sums doubles. The first changes with every step, and the rest with every sample.
template <full_communicator Communicator>
std::vector<sample> allreduces(Communicator& all, const sampler& time, std::size_t bytes) {
  std::vector<double> mine(std::max<std::size_t>(bytes / sizeof(double), 1));
  std::vector<double> sums(mine.size());
  const auto given = [&](std::uint64_t number) { return static_cast<double>(number) + all.rank(); };
  const auto total = [size = all.size()](std::uint64_t number) {
    return (static_cast<double>(number) + (size - 1) / 2.0) * size;
  };
  std::uint64_t count = 0;
  const auto prepare = [&](std::uint64_t seed) {
    for (std::size_t index = 0; index < mine.size(); ++index) mine[index] = given(seed + index);
  };
  const auto run = [&](std::size_t steps) {
    for (std::size_t step = 0; step < steps; ++step) {
      mine[0] = given(++count);
      all.allreduce(mine, sums);
      require_right(sums[0] == total(count), "allreduce");
    }
  };
  const auto check = [&](std::uint64_t seed) {
    for (std::size_t index = 1; index < sums.size(); ++index) {
      require_right(sums[index] == total(seed + index), "allreduce");
    }
  };
  return time({.prepare = prepare, .run = run, .check = check, .figure = in_ns});
}

/// Each rank sends `bytes` to each. A byte tells its sample, its two ranks and its place.
template <full_communicator Communicator>
std::vector<sample> alltoalls(Communicator& all, const sampler& time, std::size_t bytes) {
  const auto ranks = static_cast<std::size_t>(all.size());
  const auto rank = static_cast<std::size_t>(all.rank());
  std::vector<std::byte> out(ranks * bytes);
  std::vector<std::byte> in(out.size());
  const auto byte_for = [&](std::uint64_t seed, std::size_t from, std::size_t to, std::size_t at) {
    return static_cast<std::byte>(seed + 17 * from + 5 * to + at % bytes % 251);
  };
  const auto prepare = [&](std::uint64_t seed) {
    for (std::size_t at = 0; at < out.size(); ++at) out[at] = byte_for(seed, rank, at / bytes, at);
  };
  const auto run = [&](std::size_t steps) {
    for (std::size_t step = 0; step < steps; ++step) all.alltoall(out, in);
  };
  const auto check = [&](std::uint64_t seed) {
    for (std::size_t at = 0; at < in.size(); ++at) {
      require_right(in[at] == byte_for(seed, at / bytes, rank, at), "alltoall");
    }
  };
  return time({.prepare = prepare, .run = run, .check = check, .figure = in_ns});
}

template <full_communicator Communicator>
std::vector<sample> window_lives(Communicator& all, const sampler& time, std::size_t bytes) {
  const auto run = [&](std::size_t steps) {
    for (std::size_t step = 0; step < steps; ++step) all.make_and_free_window(bytes);
  };
  return time({.run = run, .figure = in_ns});
}

/// Rank 0 does `access` again and again, while the others wait inside the library.
template <full_communicator Communicator, class Access>
auto accesses_by_rank_0(Communicator& all, typename Communicator::window& memory, Access access) {
  return [&memory, access, is_origin = all.rank() == 0](std::size_t steps) {
    for (std::size_t step = 0; step < steps && is_origin; ++step) access();
    memory.fence();
  };
}

template <full_communicator Communicator>
std::vector<sample> puts(Communicator& all, const sampler& time, std::size_t bytes) {
  typename Communicator::window memory(all, bytes);
  messages data(1, bytes);
  std::uint64_t number = 0;
  const auto put = [&] {
    data.stamp(0, ++number);
    memory.put(data[0]);
  };
  const auto check = [&](std::uint64_t seed) {
    std::array puts_so_far{static_cast<double>(number)};
    std::array of_all{0.0};
    if (all.rank() == 1) std::ranges::copy(memory.local(), data[0].begin());
    all.allreduce(puts_so_far, of_all);
    if (all.rank() != 1) return;
    data.check_stamp(0, static_cast<std::uint64_t>(of_all[0]));
    data.check_pattern(seed);
  };
  auto samples = time({.prepare = [&](std::uint64_t seed) { data.fill(seed); },
                       .run = accesses_by_rank_0(all, memory, put),
                       .check = check,
                       .figure = in_ns});
  memory.close();
  return samples;
}

template <full_communicator Communicator>
std::vector<sample> gets(Communicator& all, const sampler& time, std::size_t bytes) {
  typename Communicator::window memory(all, bytes);
  messages data(1, bytes);
  std::uint64_t current = 0;
  const auto prepare = [&](std::uint64_t seed) {
    data.fill(current = seed);
    data.stamp(0, seed);
    std::ranges::copy(data[0], memory.local().begin());
    data.spoil(seed);
    memory.fence();
  };
  const auto get = [&] {
    data.stamp(0, 0);
    memory.get(data[0]);
    data.check_stamp(0, current);
  };
  const auto check = [&](std::uint64_t seed) {
    if (all.rank() == 0) data.check_pattern(seed);
  };
  auto samples = time({.prepare = prepare,
                       .run = accesses_by_rank_0(all, memory, get),
                       .check = check,
                       .figure = in_ns});
  memory.close();
  return samples;
}

template <full_communicator Communicator>
std::vector<sample> atomics(Communicator& all, const sampler& time, std::size_t /*bytes*/) {
  typename Communicator::window memory(all, sizeof(std::uint64_t));
  std::ranges::fill(memory.local(), std::byte{0});
  memory.fence();
  std::uint64_t count = 0;
  const auto add = [&] { require_right(memory.fetch_and_add_one() == count++, "an atomic sum"); };
  auto samples = time({.run = accesses_by_rank_0(all, memory, add), .figure = in_ns});
  memory.close();
  return samples;
}

}  // namespace parley::bench
