#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <iostream>
#include <optional>

#include "job/job.hpp"

namespace parley::test {
namespace {

std::optional<runtime> running;
std::optional<group> all_ranks;

// A prime, so that no misplaced chunk of a message looks right.
constexpr std::size_t period = 65521;

/// Two periods of noise, so that one period from any offset is contiguous.
std::span<const std::byte> period_for(std::uint64_t seed) {
  static const std::vector<std::byte> noise = [] {
    std::vector<std::byte> bytes(2 * period);
    std::uint32_t state = 1;
    for (std::size_t index = 0; index < period; ++index) {
      state = state * 1664525 + 1013904223;
      bytes[index] = bytes[index + period] = static_cast<std::byte>(state >> 24U);
    }
    return bytes;
  }();
  return std::span(noise).subspan(seed * 257 % period, period);
}

}  // namespace

runtime& this_runtime() { return running.value(); }

const group& everyone() { return all_ranks.value(); }

circle::circle()
    : world(everyone()),
      next((world.rank() + 1) % world.size()),
      previous((world.rank() + world.size() - 1) % world.size()) {
  world.barrier().get();
}

std::size_t scaled(std::size_t usual, std::size_t emulated) {
  return std::getenv("PARLEY_TEST_SMALL") == nullptr ? usual : emulated;
}

const std::vector<std::size_t>& telling_sizes() {
  static const std::vector<std::size_t> sizes = [] {
    std::vector<std::size_t> all{0, 1, 7, 8, 9, 16, 17, 47, 48, 49, 503, 504, 505};
    for (std::size_t size = 2048; size <= scaled(1U << 20U, 1U << 17U); size *= 2) {
      all.insert(all.end(), {size - 8, size - 1, size, size + 1});
    }
    return all;
  }();
  return sizes;
}

std::vector<std::byte> pattern(std::uint64_t seed, std::size_t size) {
  std::vector<std::byte> bytes(size);
  for (std::size_t at = 0; at < size; at += period) {
    std::memcpy(&bytes[at], period_for(seed).data(), std::min(period, size - at));
  }
  return bytes;
}

bool is_pattern(std::uint64_t seed, std::span<const std::byte> bytes) {
  for (std::size_t at = 0; at < bytes.size(); at += period) {
    const std::size_t size = std::min(period, bytes.size() - at);
    if (std::memcmp(&bytes[at], period_for(seed).data(), size) != 0) return false;
  }
  return true;
}

}  // namespace parley::test

int main(int count, char** arguments) {
  using parley::test::all_ranks;
  using parley::test::running;
  all_ranks = running.emplace().world();
  if (std::getenv("PARLEY_TEST_OWN_LANE") != nullptr)
    all_ranks = all_ranks->duplicate(parley::own_lane).get();
  // After a failure the other ranks would wait for this one's messages.
  std::string stop_at_once = "--abort";
  std::vector<char*> words(arguments, arguments + count);
  words.push_back(stop_at_once.data());
  const int status = parley::test::run_tests(count + 1, words.data());
  std::cout.flush();
  if (status == 1) running->abort(status);
  running.reset();
  return status;
}
