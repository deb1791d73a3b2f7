#pragma once

#include <algorithm>
#include <bit>
#include <numeric>
#include <span>

#include "harness/group_workloads.hpp"

// Workloads that use their data, as applications do.
namespace parley::bench {

inline std::size_t words_in(const order& asked) {
  return std::max<std::size_t>(asked.bytes / 8, 1);
}

/// Rank 1 writes all of `words`, and then `deliver` brings them to rank 0, which reads them all.
/// Gives the GB/s from rank 0's word that it may begin until the end of that reading.
template <channel Channel, class Deliver>
std::vector<sample> fresh_transfers(Channel& other, session& pair, const order& asked,
                                    std::span<std::uint64_t> words, Deliver deliver) {
  messages signal(1, 8);
  std::uint64_t number = 0;
  seconds each{};
  const auto give = [&](std::size_t steps) {
    for (std::size_t step = 0; step < steps; ++step) {
      std::iota(words.begin(), words.end(), ++number);
      other.send(signal[0]);
      other.receive(signal[0]);
      deliver();
      other.receive(signal[0]);
    }
  };
  const auto take = [&](std::size_t steps) {
    seconds spent{};
    for (std::size_t step = 0; step < steps; ++step) {
      other.receive(signal[0]);
      const stopwatch watch;
      other.send(signal[0]);
      deliver();
      const std::uint64_t sum = std::reduce(words.begin(), words.end());
      spent += watch.elapsed();
      other.send(signal[0]);
      require_right(sum == ++number * words.size() + words.size() * (words.size() - 1) / 2,
                    "a transfer");
    }
    each = spent / static_cast<double>(steps);
  };
  return pair.time(
      {.run = [&](std::size_t steps) { pair.rank() == 0 ? take(steps) : give(steps); },
       .figure =
           [&](seconds /*step*/) { return static_cast<double>(words.size_bytes()) / in_ns(each); }},
      asked.duration);
}

template <channel Channel>
std::vector<sample> fresh_messages(Channel& other, session& pair, const order& asked,
                                   std::span<std::uint64_t> words) {
  const incoming bytes = std::as_writable_bytes(words);
  return fresh_transfers(other, pair, asked, words,
                         [&] { pair.rank() == 0 ? other.receive(bytes) : other.send(bytes); });
}

/// What a library recommends for data that travels, if anything.
template <class Communicator>
auto fastest_memory(Communicator& other, std::size_t count) {
  if constexpr (requires { other.job(); }) {
    return other.job().template allocate<double>(count);
  } else {
    return std::vector<double>(count);
  }
}

/// A five-point stencil on 8 rows a rank, each of the ordered size. The inner rows are computed
/// while the halo travels. Gives the nanoseconds of a step.
template <communicator Communicator>
std::vector<sample> heat(Communicator& other, session& pair, const order& asked) {
  constexpr std::size_t rows = 8;
  const std::size_t width = std::max<std::size_t>(words_in(asked), 3);
  // Row 0 is the halo, and the last row is insulated. The plate is heated evenly, so a halo that is
  // stale shows as a row that is colder.
  auto now = fastest_memory(other, (rows + 1) * width);
  auto next = fastest_memory(other, now.size());
  std::vector<typename Communicator::request> started(2);
  double steps_so_far = 0;
  const auto relax = [&](std::size_t row) {
    const double* const at = &now[row * width];
    const double* const above = at - width;
    const double* const below = row == rows ? at : at + width;
    double* const out = &next[row * width];
    for (std::size_t column = 1; column + 1 < width; ++column) {
      out[column] = 1 + (above[column] + below[column] + at[column - 1] + at[column + 1]) / 4;
    }
    out[0] = out[1];
    out[width - 1] = out[width - 2];
  };
  const auto run = [&](std::size_t steps) {
    for (std::size_t step = 0; step < steps; ++step, ++steps_so_far) {
      other.start_receive(std::as_writable_bytes(std::span(now).first(width)), started[0]);
      other.start_send(std::as_bytes(std::span(now).subspan(width, width)), started[1]);
      for (std::size_t row = 2; row <= rows; ++row) relax(row);
      other.wait(started);
      relax(1);
      now.swap(next);
    }
  };
  const auto check = [&](std::uint64_t /*seed*/) {
    const auto edge = std::span(now).subspan(width, width);
    require_right(std::ranges::count(edge, steps_so_far) == std::ssize(edge), "the stencil");
  };
  return pair.time({.run = run, .check = check, .figure = in_ns}, asked.duration);
}

/// HPC Challenge's RandomAccess on a table of the ordered size a rank, with its look-ahead of 1,024
/// updates. Gives the millions of updates a second, of both ranks.
template <communicator Communicator>
std::vector<sample> random_access(Communicator& other, session& pair, const order& asked) {
  constexpr std::size_t look_ahead = 1024;
  std::vector<std::uint64_t> table(std::bit_floor(words_in(asked)));
  std::array<std::vector<std::uint64_t>, 2> buckets;  // by owner, each after its length
  for (auto& each : buckets) each.resize(look_ahead + 1);
  std::vector<std::uint64_t> arrived(look_ahead + 1);
  std::vector<typename Communicator::request> started(2);
  const auto rank = static_cast<std::size_t>(pair.rank());
  std::uint64_t random = 0x9e3779b97f4a7c15 * (rank + 1);
  std::uint64_t all_made = 0;
  const auto apply = [&](const std::vector<std::uint64_t>& bucket) {
    for (const std::uint64_t each : std::span(bucket).subspan(1, bucket[0]))
      table[(each >> 1U) & (table.size() - 1)] ^= each;
  };
  const auto run = [&](std::size_t steps) {
    for (std::size_t step = 0; step < steps; ++step) {
      other.start_receive(std::as_writable_bytes(std::span(arrived)), started[0]);
      std::array<std::size_t, 2> counts{};
      for (std::size_t made = 0; made < look_ahead; ++made) {
        random = random << 1U ^ (random >> 63U) * 7;
        all_made ^= random;
        buckets[random & 1U][++counts[random & 1U]] = random;
      }
      for (const std::size_t owner : {0, 1}) buckets[owner][0] = counts[owner];
      other.start_send(std::as_bytes(std::span(buckets[1 - rank]).first(counts[1 - rank] + 1)),
                       started[1]);
      apply(buckets[rank]);
      other.wait(started);
      apply(arrived);
    }
  };
  const auto check = [&](std::uint64_t /*seed*/) {
    const std::uint64_t rest = std::reduce(table.begin(), table.end(), all_made, std::bit_xor<>());
    require_right(rest == pair.trade(rest), "RandomAccess");
  };
  return pair.time({.run = run,
                    .check = check,
                    .figure = [](seconds step) { return 2e-6 * look_ahead / step.count(); }},
                   asked.duration);
}

}  // namespace parley::bench
