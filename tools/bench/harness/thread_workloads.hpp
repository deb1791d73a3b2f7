#pragma once

#include <deque>

#include "harness/team.hpp"
#include "harness/workloads.hpp"

// What threads cost, and what they gain. Both ranks run each function.
namespace parley::bench {

/// After one message each way, both ranks compute. Gives the percentage by which rank 0's
/// computation took longer than the CPU time that it got, so what a sibling hardware thread costs
/// is not in it.
template <communicator Communicator>
std::vector<sample> slowdown(Communicator& /*other*/, session& pair, const order& asked) {
  const auto trial = [&](std::uint64_t seed) {
    pair.trade(seed);
    const stopwatch watch;
    const seconds before = thread_time();
    while (watch.elapsed() < std::chrono::milliseconds{50}) {
    }
    const seconds used = thread_time() - before;
    return 100 * (watch.elapsed() / used - 1);
  };
  return pair.repeat(trial, asked.duration);
}

/// One thread's way to one rank, on which it sends or receives windows of messages.
template <threaded_communicator Communicator>
class alignas(128) thread_stream {
 public:
  static constexpr std::size_t window = 64;

  thread_stream(Communicator& all, int peer, std::size_t bytes)
      : way_(all.branch(peer)), out_(window, bytes), in_(window, bytes), answer_(1, 8) {}

  void send_window() {
    start_sends();
    way_.wait(sends_);
    way_.receive(answer_[0]);
  }

  void receive_window() {
    start_receives();
    finish_receives();
    way_.send(answer_[0]);
  }

  void loop_window() {
    start_receives();
    start_sends();
    finish_receives();
    way_.wait(sends_);
  }

 private:
  void start_sends() {
    for (std::size_t slot = 0; slot < window; ++slot) {
      out_.stamp(slot, ++sent_);
      way_.start_send(out_[slot], sends_[slot]);
    }
  }

  void start_receives() {
    for (std::size_t slot = 0; slot < window; ++slot)
      way_.start_receive(in_[slot], receives_[slot]);
  }

  void finish_receives() {
    way_.wait(receives_);
    for (std::size_t slot = 0; slot < window; ++slot) in_.check_stamp(slot, ++received_);
  }

  Communicator way_;
  messages out_, in_, answer_;
  std::array<typename Communicator::request, window> sends_{}, receives_{};
  std::uint64_t sent_ = 0;
  std::uint64_t received_ = 0;
};

template <threaded_communicator Communicator>
std::deque<thread_stream<Communicator>> make_streams(Communicator& all, int peer,
                                                     const order& asked) {
  std::deque<thread_stream<Communicator>> streams;
  for (int each = 0; each < asked.threads; ++each) streams.emplace_back(all, peer, asked.bytes);
  return streams;
}

/// As `stream`, between each thread of rank 0 and one of rank 1. Gives millions of messages a
/// second, over all threads.
template <threaded_communicator Communicator>
std::vector<sample> thread_rate(Communicator& other, session& pair, const order& asked) {
  auto streams = make_streams(other, 1 - pair.rank(), asked);
  thread_team team(asked.threads);
  const auto run = [&](std::size_t steps) {
    team.run([&](std::size_t thread) {
      for (std::size_t step = 0; step < steps; ++step) {
        pair.rank() == 0 ? streams[thread].send_window() : streams[thread].receive_window();
      }
    });
  };
  const double millions = 1e-6 * thread_stream<Communicator>::window * asked.threads;
  return pair.time({.run = run, .figure = [=](seconds step) { return millions / step.count(); }},
                   asked.duration);
}

/// Each thread of rank 0 sends to its own rank, while rank 1 sleeps. The figure is the same.
template <threaded_communicator Communicator>
std::vector<sample> self_rate(Communicator& other, session& pair, const order& asked) {
  static constexpr std::chrono::milliseconds length{20};
  auto streams = make_streams(other, pair.rank(), asked);
  thread_team team(asked.threads);
  const auto trial = [&](std::uint64_t /*seed*/) {
    if (pair.rank() != 0) {
      std::this_thread::sleep_for(length);
      return 0.0;
    }
    std::atomic<std::size_t> windows = 0;
    const stopwatch watch;
    team.run([&](std::size_t thread) {
      std::size_t done = 0;
      for (; done == 0 || watch.elapsed() < length; ++done) streams[thread].loop_window();
      windows += done;
    });
    return 1e-6 * static_cast<double>(windows * thread_stream<Communicator>::window) /
           watch.elapsed().count();
  };
  return pair.repeat(trial, asked.duration);
}

}  // namespace parley::bench
