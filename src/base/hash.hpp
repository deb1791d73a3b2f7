#pragma once

#include <array>
#include <cstdint>
#include <span>

namespace parley::detail {

/// From the kernel's generator. Throws `std::system_error`.
std::uint64_t random_word();

/// SipHash-2-4 of the little-endian bytes of `words`.
std::uint64_t siphash(const std::array<std::uint64_t, 2>& key,
                      std::span<const std::uint64_t> words);

}  // namespace parley::detail
