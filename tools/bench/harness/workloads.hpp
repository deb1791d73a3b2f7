#pragma once

#include <algorithm>
#include <cstdint>
#include <thread>
#include <vector>

#include "harness/communicator.hpp"
#include "harness/computation.hpp"
#include "harness/machine.hpp"
#include "harness/messages.hpp"
#include "harness/session.hpp"

// What is measured, written once for all libraries. Both ranks run each function.
namespace parley::bench {

/// What to measure.
struct order {
  std::size_t bytes = 0;  ///< Of a message.
  seconds duration{};
  int threads = 1;                    ///< Of each rank, for the benchmarks that have them.
  computation_time computation = {};  ///< For the `overlap-` benchmarks.
};

/// Half the time of a round trip, in nanoseconds.
template <channel Channel>
std::vector<sample> ping_pong(Channel& other, session& pair, const order& asked) {
  messages out(1, asked.bytes);
  messages in(1, asked.bytes);
  const bool leads = pair.rank() == 0;
  std::uint64_t number = 0;
  const auto prepare = [&](std::uint64_t seed) {
    out.fill(seed);
    in.spoil(seed);
  };
  const auto run = [&](std::size_t steps) {
    for (std::size_t step = 0; step < steps; ++step) {
      out.stamp(0, ++number);
      if (leads) other.send(out[0]);
      other.receive(in[0]);
      if (!leads) other.send(out[0]);
      in.check_stamp(0, number);
    }
  };
  return pair.time({.prepare = prepare,
                    .run = run,
                    .check = [&](std::uint64_t seed) { in.check_pattern(seed); },
                    .figure = [](seconds step) { return in_ns(step) / 2; }},
                   asked.duration);
}

/// What the messages of a window are sent from and received into.
enum class buffers {
  one_each,
  one_for_all,  ///< As in `ucx_perftest`. The messages of a window are then equal.
};

/// Rank 0 sends a window of messages and waits for a short answer. Gives messages a second, times
/// `scale`. A window is 64 messages, or as many as make 4 MiB, but at least 2.
template <communicator Communicator>
std::vector<sample> stream(Communicator& other, session& pair, const order& asked, buffers used,
                           double scale) {
  const auto window =
      std::clamp<std::size_t>((4U << 20U) / std::max<std::size_t>(asked.bytes, 1), 2, 64);
  const std::size_t count = used == buffers::one_each ? window : 1;
  const std::size_t stride = used == buffers::one_each ? 1 : 0;
  messages data(count, asked.bytes);
  messages answer(1, 8);
  std::vector<typename Communicator::request> started(window);
  std::uint64_t number = 0;

  const auto send = [&](std::size_t steps) {
    for (std::size_t step = 0; step < steps; ++step) {
      for (std::size_t slot = 0; slot < window; ++slot) {
        if (slot < count) data.stamp(slot, ++number);
        other.start_send(data[slot * stride], started[slot]);
      }
      other.wait(started);
      other.receive(answer[0]);
      answer.check_stamp(0, number);
    }
  };
  const auto receive = [&](std::size_t steps) {
    for (std::size_t step = 0; step < steps; ++step) {
      for (std::size_t slot = 0; slot < window; ++slot) {
        other.start_receive(data[slot * stride], started[slot]);
      }
      other.wait(started);
      for (std::size_t slot = 0; slot < count; ++slot) data.check_stamp(slot, ++number);
      answer.stamp(0, number);
      other.send(answer[0]);
    }
  };

  timed_loop loop{
      .figure = [&](seconds step) { return scale * static_cast<double>(window) / step.count(); }};
  if (pair.rank() == 0) {
    loop.prepare = [&](std::uint64_t seed) { data.fill(seed); };
    loop.run = send;
  } else {
    loop.prepare = [&](std::uint64_t seed) { data.spoil(seed); };
    loop.run = receive;
    loop.check = [&](std::uint64_t seed) { data.check_pattern(seed); };
  }
  return pair.time(loop, asked.duration);
}

/// Rank 1 posts a receive and computes; rank 0 sends. Gives the milliseconds until the send is
/// complete and the data is in the buffer, since a send can complete into a buffer on the way.
template <communicator Communicator>
std::vector<sample> overlap(Communicator& other, session& pair, const order& asked) {
  // By the end of the head start, any helper thread of the receiver has gone to sleep.
  static constexpr std::chrono::milliseconds head_start{10};
  static constexpr std::chrono::milliseconds computation{200};
  messages data(1, asked.bytes);
  messages ready(1, 8);
  std::vector<typename Communicator::request> started(1);

  // Each rank's watch starts at the `ready` message, so they need no common clock. The time which
  // that message takes counts against the result.
  const auto send = [&](std::uint64_t seed) {
    data.fill(seed);
    data.stamp(0, seed);
    pair.trade(seed);
    other.receive(ready[0]);
    const stopwatch watch;
    std::this_thread::sleep_for(head_start);
    const seconds start = watch.elapsed();
    other.send(data[0]);
    const seconds sent = watch.elapsed();
    return in_ms(std::max(sent, pair.trade(sent)) - start);
  };
  const auto receive = [&](std::uint64_t seed) {
    data.spoil(seed);
    data.stamp(0, seed + 1);
    pair.trade(seed);
    other.start_receive(data[0], started[0]);
    const stopwatch watch;
    other.send(ready[0]);
    other.progress();
    const auto computing = [&] { return watch.elapsed() < head_start + computation; };
    bool early = false;
    while (!early && computing()) early = data.has_arrived(seed);
    seconds arrived = watch.elapsed();
    while (computing()) {
    }
    other.wait(started);
    if (!early) arrived = watch.elapsed();
    data.check_stamp(0, seed);
    data.check_pattern(seed);
    return in_ms(pair.trade(arrived));
  };

  // The first large message may have to set up a connection.
  if (pair.rank() == 0) {
    other.send(data[0]);
    return pair.repeat(send, asked.duration);
  }
  other.receive(data[0]);
  return pair.repeat(receive, asked.duration);
}

/// Rank 1 waits a second for a message. Gives the percentage of a core that its process used.
template <communicator Communicator>
std::vector<sample> idle(Communicator& other, session& pair, const order& asked) {
  messages data(1, asked.bytes);
  const auto trial = [&](std::uint64_t seed) {
    if (pair.rank() == 0) {
      data.fill(seed);
      data.stamp(0, seed);
      std::this_thread::sleep_for(std::chrono::seconds{1});
      other.send(data[0]);
      return pair.trade(0.0);
    }
    const stopwatch watch;
    const seconds before = processor_time();
    other.receive(data[0]);
    const double percent = 100 * (processor_time() - before) / watch.elapsed();
    data.check_stamp(0, seed);
    data.check_pattern(seed);
    return pair.trade(percent);
  };
  return pair.repeat(trial, asked.duration);
}

/// The peak resident MiB of the larger rank, after enough messages to touch every queue's pages.
/// It must be the first workload of its process.
template <communicator Communicator>
std::vector<sample> memory(Communicator& other, session& pair, const order& asked) {
  ping_pong(other, pair, {.bytes = asked.bytes, .duration = asked.duration / 4});
  stream(other, pair, {.bytes = asked.bytes, .duration = asked.duration / 4}, buffers::one_each, 1);
  const double mine = peak_resident_mib();
  return {{.value = std::max(mine, pair.trade(mine))}};
}

}  // namespace parley::bench
