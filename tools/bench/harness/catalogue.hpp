#pragma once

#include <array>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "harness/application_workloads.hpp"
#include "harness/group_workloads.hpp"
#include "harness/limits.hpp"
#include "harness/overlap_workloads.hpp"
#include "harness/task_workloads.hpp"
#include "harness/thread_workloads.hpp"
#include "harness/workloads.hpp"

namespace parley::bench {

template <class Communicator>
struct benchmark {
  std::string_view name;
  std::size_t default_bytes;
  std::vector<series> (*run)(Communicator& other, session& pair, const order& asked);
};

/// One that runs on any number of ranks, and gives nanoseconds.
template <full_communicator Communicator>
struct group_benchmark {
  std::string_view name;
  std::size_t default_bytes;
  std::vector<sample> (*run)(Communicator& all, const sampler& time, std::size_t bytes);
};

/// One that measures, on any number of ranks, how much of an operation a computation hides.
template <full_communicator Communicator>
struct overlap_benchmark {
  std::string_view name;
  overlap_result (*run)(Communicator& all, const order& asked);
  std::size_t default_bytes = 1U << 20U;
};

/// The benchmarks of two ranks. To add one, write its workload and give it a row here.
template <communicator Communicator>
inline const auto catalogue = std::to_array<benchmark<Communicator>>({
    {"latency", 8,
     [](Communicator& other, session& pair, const order& asked) -> std::vector<series> {
       return {{"latency", "ns", asked.bytes, ping_pong(other, pair, asked)}};
     }},
    {"rate", 8,
     [](Communicator& other, session& pair, const order& asked) -> std::vector<series> {
       return {{"rate", "M/s", asked.bytes, stream(other, pair, asked, buffers::one_each, 1e-6)}};
     }},
    {"bandwidth", 1U << 20U,
     [](Communicator& other, session& pair, const order& asked) -> std::vector<series> {
       const double gigabytes = static_cast<double>(asked.bytes) / 1e9;
       return {{"bandwidth", "GB/s", asked.bytes,
                stream(other, pair, asked, buffers::one_for_all, gigabytes)}};
     }},
    {"overlap", 1U << 20U,
     [](Communicator& other, session& pair, const order& asked) -> std::vector<series> {
       return {{"overlap", "ms", asked.bytes, overlap(other, pair, asked)}};
     }},
    {"idle", 8,
     [](Communicator& other, session& pair, const order& asked) -> std::vector<series> {
       return {{"idle", "%", asked.bytes, idle(other, pair, asked)}};
     }},
    {"slowdown", 8,
     [](Communicator& other, session& pair, const order& asked) -> std::vector<series> {
       return {{"slowdown", "%", 8, slowdown(other, pair, asked)}};
     }},
    {"memory", 8,
     [](Communicator& other, session& pair, const order& asked) -> std::vector<series> {
       return {{"memory", "MiB", asked.bytes, memory(other, pair, asked)}};
     }},
    {"limits", 8,
     [](Communicator&, session& pair, const order& asked) { return limits(pair, asked); }},
    {"shared-copy", 1U << 20U,
     [](Communicator&, session& pair, const order& asked) -> std::vector<series> {
       return {{"shared-copy", "ns", asked.bytes, shared_copy(pair, asked)}};
     }},
    {"fresh", 1U << 20U,
     [](Communicator& other, session& pair, const order& asked) -> std::vector<series> {
       std::vector<std::uint64_t> words(words_in(asked));
       return {{"fresh", "GB/s", asked.bytes, fresh_messages(other, pair, asked, words)}};
     }},
    {"heat", 1U << 20U,
     [](Communicator& other, session& pair, const order& asked) -> std::vector<series> {
       return {{"heat", "ns", asked.bytes, heat(other, pair, asked)}};
     }},
    {"random-access", 16U << 20U,
     [](Communicator& other, session& pair, const order& asked) -> std::vector<series> {
       return {{"random-access", "M/s", asked.bytes, random_access(other, pair, asked)}};
     }},
    {"batches", 8U << 10U,
     [](Communicator& other, session& pair, const order& asked) -> std::vector<series> {
       return {{"batches", "M/s", asked.bytes, batch_by_hand(other, pair, asked)}};
     }},
    {"stencil", 8,
     [](Communicator& other, session& pair, const order& asked) -> std::vector<series> {
       return {{"stencil", "ns", 8, stencil(other, pair, asked)}};
     }},
});

/// Those that take `order::threads`.
template <threaded_communicator Communicator>
inline const auto thread_catalogue = std::to_array<benchmark<Communicator>>({
    {"thread-rate", 8,
     [](Communicator& other, session& pair, const order& asked) -> std::vector<series> {
       return {{"thread-rate", "M/s", asked.bytes, thread_rate(other, pair, asked)}};
     }},
    {"self-rate", 8,
     [](Communicator& other, session& pair, const order& asked) -> std::vector<series> {
       return {{"self-rate", "M/s", asked.bytes, self_rate(other, pair, asked)}};
     }},
});

template <full_communicator Communicator>
inline const auto group_catalogue = std::to_array<group_benchmark<Communicator>>({
    {"put", 8, puts<Communicator>},
    {"get", 8, gets<Communicator>},
    {"atomic", 8, atomics<Communicator>},
    {"window", 4096, window_lives<Communicator>},
    {"barrier", 0, barriers<Communicator>},
    {"ring", 8, laps<Communicator>},
    {"allreduce", 8, allreduces<Communicator>},
    {"alltoall", 8, alltoalls<Communicator>},
});

template <full_communicator Communicator>
inline const auto overlap_catalogue = std::to_array<overlap_benchmark<Communicator>>({
    {"overlap-send", overlapped_sends<Communicator>},
    {"overlap-receive", overlapped_receives<Communicator>},
    {"overlap-put", overlapped_puts<Communicator>},
    {"overlap-get", overlapped_gets<Communicator>},
    {"overlap-call", overlapped_calls<Communicator>},
    {"overlap-barrier", overlapped<Communicator, collective::barrier>, 0},
    {"overlap-broadcast", overlapped<Communicator, collective::broadcast>},
    {"overlap-reduce", overlapped<Communicator, collective::reduce>},
    {"overlap-allreduce", overlapped<Communicator, collective::allreduce>},
    {"overlap-scan", overlapped<Communicator, collective::scan>},
    {"overlap-exclusive-scan", overlapped<Communicator, collective::exclusive_scan>},
    {"overlap-gather", overlapped<Communicator, collective::gather>},
    {"overlap-scatter", overlapped<Communicator, collective::scatter>},
    {"overlap-allgather", overlapped<Communicator, collective::allgather>},
    {"overlap-alltoall", overlapped<Communicator, collective::alltoall>},
    {"overlap-reduce-scatter", overlapped<Communicator, collective::reduce_scatter>},
});

/// Runs the benchmarks of a library, on every rank.
template <communicator Communicator>
class benchmark_runner {
 public:
  explicit benchmark_runner(Communicator& all) : all_(all) {
    if constexpr (full_communicator<Communicator>) {
      if (all.size() != 2) return;
    }
    pair_.emplace(all);
  }

  /// Empty if there is no such benchmark for that many ranks.
  static std::optional<std::size_t> default_bytes(std::string_view name, int ranks = 2) {
    if (const auto* found = find_for_pair(name); found && ranks == 2) {
      return found->default_bytes;
    }
    if constexpr (full_communicator<Communicator>) {
      if (const auto* found = find(group_catalogue<Communicator>, name); found && ranks > 1)
        return found->default_bytes;
      if (const auto* found = find(overlap_catalogue<Communicator>, name); found && ranks > 1)
        return found->default_bytes;
    }
    return std::nullopt;
  }

  /// Null unless there are two ranks.
  session* pair() { return pair_ ? &*pair_ : nullptr; }

  /// Why figures are missing from what has run since the last call.
  std::vector<std::string> take_notes() { return std::exchange(notes_, {}); }

  std::vector<series> run(const std::string& name, const order& asked) {
    if (const auto* found = find_for_pair(name); found && pair_) {
      return found->run(all_, *pair_, asked);
    }
    if constexpr (full_communicator<Communicator>) {
      const auto time = [&](const timed_loop& loop) {
        return pair_ ? pair_->time(loop, asked.duration)
                     : time_in_crowd(all_, loop, asked.duration);
      };
      if (const auto* found = find(group_catalogue<Communicator>, name)) {
        return {{name, "ns", asked.bytes, found->run(all_, time, asked.bytes)}};
      }
      if (const auto* found = find(overlap_catalogue<Communicator>, name)) {
        overlap_result result = found->run(all_, asked);
        notes_.insert(notes_.end(), result.notes.begin(), result.notes.end());
        return std::move(result.figures);
      }
    }
    throw std::runtime_error("there is no benchmark " + name);
  }

 private:
  static const auto* find(const auto& benchmarks, std::string_view name) {
    const auto found = std::find_if(benchmarks.begin(), benchmarks.end(),
                                    [&](const auto& each) { return each.name == name; });
    return found == benchmarks.end() ? nullptr : &*found;
  }

  /// A library may bring benchmarks that only it can run.
  static const benchmark<Communicator>* find_for_pair(std::string_view name) {
    if constexpr (requires { Communicator::own_benchmarks(); }) {
      for (const auto& each : Communicator::own_benchmarks()) {
        if (each.name == name) return &each;
      }
    }
    if constexpr (threaded_communicator<Communicator>) {
      if (const auto* found = find(thread_catalogue<Communicator>, name)) return found;
    }
    return find(catalogue<Communicator>, name);
  }

  Communicator& all_;
  std::optional<session> pair_;
  std::vector<std::string> notes_;
};

}  // namespace parley::bench
