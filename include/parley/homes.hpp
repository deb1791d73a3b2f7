#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <string>

#include "parley/error.hpp"

namespace parley {

/// Gives the rank, from 0 to `ranks - 1`, on which a key is first placed. It must give the same on
/// all ranks, and any thread may call it. An empty one places keys by their hashes.
template <class Key>
using homes = std::function<int(const Key& key, int ranks)>;

/// As `homes`: places the integers from 0 to `count - 1` in equal blocks of neighbours.
struct in_blocks {
  /// Throws `errc::out_of_range` for any other key.
  int operator()(std::integral auto key, int ranks) const {
    const auto number = static_cast<std::uint64_t>(key);
    if (number >= count) {
      throw error(errc::out_of_range,
                  "it is not below " + std::to_string(count) + ", or is negative");
    }
    __extension__ using wide = unsigned __int128;
    return static_cast<int>(number >> 32U == 0
                                ? number * static_cast<unsigned>(ranks) / count
                                : wide{number} * static_cast<unsigned>(ranks) / count);
  }

  std::uint64_t count;  ///< Of the keys.
};

namespace detail {

template <class Key>
std::string describe_homes(const homes<Key>& given) {
  if (const auto* const blocks = given.template target<in_blocks>())
    return "in blocks of the keys below " + std::to_string(blocks->count);
  return given ? "by a function" : "by hash";
}

}  // namespace detail

}  // namespace parley
