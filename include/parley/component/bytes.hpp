#pragma once

#include <cstddef>
#include <cstring>
#include <optional>
#include <span>
#include <string_view>
#include <type_traits>

#include "parley/layout.hpp"

namespace parley::detail {

using bytes_view = std::span<const std::byte>;
using writable_bytes = std::span<std::byte>;

inline std::string_view as_text(bytes_view bytes) noexcept {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

/// The bytes of a record that goes on the wire. It must have no padding, which would leak memory.
template <class Record>
bytes_view encode(const Record& record) noexcept {
  static_assert(std::has_unique_object_representations_v<Record>);
  return std::as_bytes(std::span{&record, 1});
}

/// The record in `bytes`, if they have exactly its size.
template <class Record>
std::optional<Record> decode(bytes_view bytes) noexcept {
  if (bytes.size() != sizeof(Record)) return std::nullopt;
  Record record;
  std::memcpy(&record, bytes.data(), sizeof(Record));
  return record;
}

inline constexpr std::size_t small_copy_limit = 48;

/// Copies at most `small_copy_limit` bytes with no call, as pieces that may overlap.
inline void copy_few_bytes(std::byte* to, bytes_view from) noexcept {
  const std::size_t size = from.size();
  const auto copy_ends = [&](std::size_t piece) __attribute__((always_inline)) {
    std::memcpy(to, from.data(), piece);
    std::memcpy(to + size - piece, from.data() + size - piece, piece);
  };
  if (size - 8 <= 8) [[likely]] {
    copy_ends(8);
  } else if (size > 16) {
    copy_ends(16);
    if (size > 32) std::memcpy(to + 16, from.data() + 16, 16);
  } else if (size >= 4) {
    copy_ends(4);
  } else if (size != 0) {
    copy_ends(1);
    to[size / 2] = from[size / 2];
  }
}

/// `memcpy` that accepts an empty range, and saves the call for the smallest messages.
inline void copy_bytes(std::byte* to, bytes_view from) noexcept {
  if (from.size() <= small_copy_limit) {
    copy_few_bytes(to, from);
  } else {
    copy_long(to, from.data(), from.size());
  }
}

}  // namespace parley::detail
