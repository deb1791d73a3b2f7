#pragma once

#include <cstdint>
#include <parley/parley.hpp>
#include <span>
#include <vector>

#include "support/catch.hpp"

// The conformance suite. Every rank of a job of any size runs every test, in one order, over
// whichever components the job's settings select.
namespace parley::test {

using word = std::uint64_t;

runtime& this_runtime();

/// The world, or with PARLEY_TEST_OWN_LANE its duplicate on a lane of its own.
const group& everyone();

/// The ranks in a circle. Alone, a rank is its own neighbour. Making one waits for all ranks, so
/// that the messages of two tests never meet.
struct circle {
  circle();

  group world;
  int next;
  int previous;
};

/// `usual`, or `emulated` where PARLEY_TEST_SMALL says that the machine is very slow.
std::size_t scaled(std::size_t usual, std::size_t emulated);

/// Sizes on both sides of every protocol's threshold, in rising order.
const std::vector<std::size_t>& telling_sizes();

/// Bytes that differ for every seed and offset.
std::vector<std::byte> pattern(std::uint64_t seed, std::size_t size);
bool is_pattern(std::uint64_t seed, std::span<const std::byte> bytes);

/// The failure of a future, or zero.
template <class Future>
errc failure_of(Future&& result) {
  try {
    static_cast<void>(result.get());
  } catch (const error& failed) {
    return static_cast<errc>(failed.code().value());
  }
  return {};
}

/// What it says, which must have that code.
template <class Future>
std::string text_of_failure(errc code, Future&& result) {
  try {
    static_cast<void>(result.get());
  } catch (const error& failed) {
    CAPTURE(failed.what());
    CHECK(failed.code() == code);
    return failed.what();
  }
  return "it has succeeded";
}

}  // namespace parley::test
