// kmers [THOUSANDS OF BASES [K]]
//
// Counts how often each run of K bases occurs in a made-up genome, of which each rank reads a part.
#include <cstdint>
#include <iostream>
#include <parley/parley.hpp>
#include <string>
#include <string_view>

#include "argument.hpp"

namespace {

constexpr std::string_view motif = "GATTACAGATTCCAGGTTACAGCTTAGCAGAC";

/// Random, but for the motif at the start of each thousand.
char base_at(std::uint64_t place) {
  if (place % 1000 < motif.size()) return motif[place % 1000];
  place = (place ^ place >> 15U) * 0x9e3779b97f4a7c15;
  return "ACGT"[(place ^ place >> 29U) * 0xbf58476d1ce4e5b9 >> 62U];
}

std::string bases_between(std::uint64_t first, std::uint64_t end) {
  std::string bases;
  for (; first < end; ++first) bases += base_at(first);
  return bases;
}

}  // namespace

int main(int count, char** words) {
  const std::int64_t length = 1000L * argument({words, words + count}, 1, 2000, 1, 1'000'000);
  const int k = argument({words, words + count}, 2, 15, 1, 32);
  const parley::runtime runtime;
  const parley::group world = runtime.world();

  const auto start_of = [&](int rank) { return length * rank / world.size(); };
  const std::string own = bases_between(start_of(world.rank()), start_of(world.rank() + 1) + k - 1);

  const parley::distributed_counter<std::string> counts(world, "k-mers");
  for (std::size_t at = 0; at + k <= own.size(); ++at)
    counts.add(std::string_view(own).substr(at, k));
  world.quiesce().get();
  const auto [commonest, times] = counts.top(1).get().front();

  // The check searches for that one, and adds up all counts.
  std::int64_t found = 0;
  for (std::size_t at = 0; (at = own.find(commonest, at)) != std::string::npos; ++at) ++found;
  std::int64_t total = 0;
  counts.for_each_local([&](const std::string& /*k_mer*/, std::int64_t each) { total += each; });
  const std::uint64_t distinct = counts.size().get();
  world.quiesce().get();

  const bool is_right = world.allreduce(found, parley::op::sum).get() == times &&
                        world.allreduce(total, parley::op::sum).get() == length &&
                        times >= length / 1000;
  if (world.rank() == 0) {
    std::cout << distinct << " k-mers, and " << commonest << " occurs " << times << " times"
              << (is_right ? ": right\n" : ": WRONG\n");
  }
  return is_right ? 0 : 1;
}
