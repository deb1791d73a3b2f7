#pragma once

#include "ranks/parley_communicator.hpp"

// The workloads of messages that only Parley runs.
namespace parley::bench {

inline std::vector<series> allocated_transfers(parley_communicator& other, session& pair,
                                               const order& asked) {
  auto words = other.job().allocate<std::uint64_t>(words_in(asked));
  return {{"allocated", "GB/s", asked.bytes, fresh_messages(other, pair, asked, words)}};
}

/// The same with no library: rank 1 writes into memory that rank 0 has mapped, and that copies it.
inline std::vector<series> bare_transfers(parley_communicator& other, session& pair,
                                          const order& asked) {
  const auto shared =
      window<std::uint64_t>::allocate(other.world(), pair.rank() == 1 ? words_in(asked) : 0);
  const std::span<std::uint64_t> written = shared.direct(1);
  if (!pair.agree(!written.empty())) throw std::runtime_error("the ranks cannot share memory");
  std::vector<std::uint64_t> own(written.size());
  const auto copy = [&] {
    if (pair.rank() == 0) std::ranges::copy(written, own.begin());
  };
  return {{"fresh-copy", "GB/s", asked.bytes,
           fresh_transfers(other, pair, asked, pair.rank() == 0 ? own : written, copy)}};
}

/// Each rank sends to itself, with tags in a scattered order, while `depth` receives are posted.
inline std::vector<sample> match_among_posted(const group& world, session& pair, const order& asked,
                                              int depth) {
  std::vector<int> values(static_cast<std::size_t>(depth));
  std::vector<future<envelope>> posted;
  const auto post = [&](int label) {
    return world.receive(world.rank(), values[static_cast<std::size_t>(label)], tag{1 + label});
  };
  posted.reserve(values.size());
  for (int label = 0; label < depth; ++label) posted.push_back(post(label));
  int label = 0;
  const auto run = [&](std::size_t steps) {
    for (std::size_t step = 0; step < steps; ++step) {
      label = (label + 7919) % depth;
      const auto index = static_cast<std::size_t>(label);
      const int value = static_cast<int>(step);
      const future<void> sent = world.send(world.rank(), value, tag{1 + label});
      posted[index].get();
      require_right(values[index] == value, "a posted receive");
      posted[index] = post(label);
    }
  };
  return pair.time({.run = run, .figure = in_ns}, asked.duration);
}

/// The same while `depth` messages wait. Half are the other rank's, so that both have the credit.
inline std::vector<sample> match_among_unexpected(const group& world, session& pair,
                                                  const order& asked, int depth) {
  const int own = depth / 2;
  const auto take = [&](int source, int label) {
    int value = -1;
    world.receive(source, value, tag{1 + label}).get();
    require_right(value == label, "a message that waited");
  };
  for (int each = 0; each < depth; ++each) world.send(each % 2, each / 2, tag{1 + each / 2}).get();
  int label = 0;
  const auto run = [&](std::size_t steps) {
    for (std::size_t step = 0; step < steps; ++step) {
      label = (label + 7919) % own;
      take(world.rank(), label);
      world.send(world.rank(), label, tag{1 + label}).get();
      world.probe(world.rank(), tag{1 + label}).get();
    }
  };
  std::vector<sample> samples = pair.time({.run = run, .figure = in_ns}, asked.duration);
  for (int each = 0; each < depth; ++each) take(each % 2, each / 2);
  return samples;
}

inline std::vector<series> matching(parley_communicator& other, session& pair, const order& asked) {
  std::vector<series> all;
  for (const int depth : {10, 10'000}) {
    all.push_back({"posted-" + std::to_string(depth), "ns", 4,
                   match_among_posted(other.world(), pair, asked, depth)});
    all.push_back({"unexpected-" + std::to_string(depth), "ns", 4,
                   match_among_unexpected(other.world(), pair, asked, depth)});
  }
  return all;
}

}  // namespace parley::bench
