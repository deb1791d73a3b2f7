#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <functional>
#include <stdexcept>
#include <utility>
#include <vector>

#include "harness/computation.hpp"
#include "harness/workloads.hpp"

// What programs do by hand where a library has no remote functions and no tasks, and the parts of
// those workloads that Parley's own share. Both ranks run each function.
namespace parley::bench {

/// Receives the numbers from 1 on. Its sum shows that none was lost.
struct number_sink {
  void take(std::uint64_t number) { sum += number; }

  void check(std::uint64_t last) const {
    if (sum != (last % 2 == 0 ? last / 2 * (last + 1) : (last + 1) / 2 * last)) {
      throw std::runtime_error("the numbers that arrived are not those that were sent");
    }
  }

  std::uint64_t sum = 0;
};

inline constexpr std::size_t numbers_per_step = 1U << 14U;

inline double millions_of_numbers(seconds step) { return numbers_per_step / step.count() / 1e6; }

/// Rank 0 collects 8-byte numbers, one at a time, in a buffer for each destination, and sends that
/// when it is full. Two buffers take turns on each side. Gives millions of numbers a second.
template <communicator Communicator>
std::vector<sample> batch_by_hand(Communicator& other, session& pair, const order& asked) {
  const std::size_t capacity =
      std::bit_floor(std::clamp<std::size_t>(asked.bytes / 8, 1, numbers_per_step));
  struct buffer {
    std::vector<std::uint64_t> numbers;
    std::array<typename Communicator::request, 1> started{};
    bool is_busy = false;
  };
  std::array<buffer, 2> buffers;
  for (buffer& each : buffers) each.numbers.resize(capacity);
  const auto settle = [&](buffer& used) {
    if (std::exchange(used.is_busy, false)) other.wait(used.started);
  };
  std::uint64_t last = 0;
  number_sink sink;

  // As in a real program, the compiler cannot know the destination, and so keeps its fill in
  // memory.
  struct outbox {
    std::uint64_t* next;
    std::uint64_t* end;
    std::size_t turn;
  };

  const auto send = [&](std::size_t steps) {
    const volatile int destination = 1;
    std::array<outbox, 2> outboxes{};
    outboxes[1] = {buffers[0].numbers.data(), buffers[0].numbers.data() + capacity, 0};
    std::uint64_t number = last;
    for (const std::uint64_t end = last += steps * numbers_per_step; number != end;) {
      outbox& box = outboxes[static_cast<std::size_t>(destination)];
      *box.next++ = ++number;
      if (box.next != box.end) continue;
      buffer& full = buffers[box.turn];
      other.start_send(std::as_bytes(std::span{full.numbers}), full.started[0]);
      full.is_busy = true;
      buffer& fresh = buffers[1 - box.turn];
      settle(fresh);
      box = {fresh.numbers.data(), fresh.numbers.data() + capacity, 1 - box.turn};
    }
    for (buffer& each : buffers) settle(each);
    pair.trade(last);
  };
  const auto receive = [&](std::size_t steps) {
    const std::size_t count = steps * numbers_per_step / capacity;
    const auto expect = [&](std::size_t index) {
      buffer& empty = buffers[index % 2];
      empty.is_busy = index < count;
      if (empty.is_busy)
        other.start_receive(std::as_writable_bytes(std::span{empty.numbers}), empty.started[0]);
    };
    expect(0);
    for (std::size_t index = 0; index < count; ++index) {
      expect(index + 1);
      settle(buffers[index % 2]);
      for (const std::uint64_t number : buffers[index % 2].numbers) sink.take(number);
    }
    sink.check(pair.trade(last));
  };

  timed_loop loop{.run = receive, .figure = millions_of_numbers};
  if (pair.rank() == 0) loop.run = send;
  return pair.time(loop, asked.duration);
}

/// Finds the length of task, in nanoseconds, at which a graph runs at half the speed of its tasks
/// alone. `run(steps, length)` runs that many tasks of that length in a row on each rank.
///
/// At that length a step's overhead equals its task. So each sample gives its overhead, and the
/// next uses a task that is nearer to that.
inline std::vector<sample> find_half_efficiency(
    session& pair, const order& asked, const std::function<void(std::size_t, std::size_t)>& run) {
  constexpr std::size_t trial_length = 50'000;
  std::size_t length = 200;
  seconds unit{};
  const auto prepare = [&](std::uint64_t /*seed*/) {
    length = pair.agree(length);
    unit = seconds::max();
    for (int trial = 0; trial < 3; ++trial) {
      const stopwatch watch;
      compute(trial_length);
      unit = std::min(unit, watch.elapsed() / trial_length);
    }
  };
  const auto figure = [&](seconds step) {
    const seconds overhead = std::max(step - unit * static_cast<double>(length), unit);
    length = std::min((length + static_cast<std::size_t>(overhead / unit)) / 2, 2 * length + 1);
    return in_ns(overhead);
  };
  return pair.time(
      {.prepare = prepare, .run = [&](std::size_t steps) { run(steps, length); }, .figure = figure},
      asked.duration);
}

inline void check_halo(std::uint64_t got, std::uint64_t expected) {
  if (got != expected) throw std::runtime_error("a task got another step's data");
}

/// A stencil with one point on each rank: a task needs both tasks of the step before.
template <communicator Communicator>
std::vector<sample> stencil(Communicator& other, session& pair, const order& asked) {
  return find_half_efficiency(pair, asked, [&](std::size_t steps, std::size_t length) {
    std::array<typename Communicator::request, 2> started{};
    for (std::uint64_t step = 0, halo = 0; step < steps; ++step) {
      other.start_receive(std::as_writable_bytes(std::span{&halo, 1}), started[0]);
      compute(length);
      other.start_send(std::as_bytes(std::span{&step, 1}), started[1]);
      other.wait(started);
      check_halo(halo, step);
    }
  });
}

inline constexpr std::size_t empty_tasks_per_step = 1000;

inline double time_of_empty_task(seconds step) { return in_ns(step) / empty_tasks_per_step; }

}  // namespace parley::bench
