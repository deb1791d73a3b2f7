#pragma once

#include <cstddef>
#include <cstring>
#include <optional>
#include <span>
#include <type_traits>

namespace parley::detail {

using bytes_view = std::span<const std::byte>;
using writable_bytes = std::span<std::byte>;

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

/// `memcpy` that accepts an empty range, and saves the call for the smallest messages.
inline void copy_bytes(std::byte* to, bytes_view from) noexcept {
  const std::size_t size = from.size();
  if (size >= 8 && size <= 16) {
    std::memcpy(to, from.data(), 8);
    std::memcpy(to + size - 8, from.data() + size - 8, 8);
  } else if (size != 0) {
    std::memcpy(to, from.data(), size);
  }
}

}  // namespace parley::detail
