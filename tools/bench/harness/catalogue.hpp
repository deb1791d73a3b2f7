#pragma once

#include <array>
#include <string_view>
#include <vector>

#include "harness/limits.hpp"
#include "harness/workloads.hpp"

namespace parley::bench {

template <communicator Communicator>
struct benchmark {
  std::string_view name;
  std::size_t default_bytes;
  std::vector<series> (*run)(Communicator& other, session& pair, const order& asked);
};

/// Every benchmark. To add one, write its workload and give it a row here.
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
    {"memory", 8,
     [](Communicator& other, session& pair, const order& asked) -> std::vector<series> {
       return {{"memory", "MiB", asked.bytes, memory(other, pair, asked)}};
     }},
    {"limits", 8,
     [](Communicator&, session& pair, const order& asked) { return limits(pair, asked); }},
});

/// Null if there is none of that name.
template <communicator Communicator>
const benchmark<Communicator>* find_benchmark(std::string_view name) {
  for (const auto& each : catalogue<Communicator>) {
    if (each.name == name) return &each;
  }
  return nullptr;
}

}  // namespace parley::bench
