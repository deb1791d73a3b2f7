#pragma once

#include <bit>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <vector>

#include "transport/verbs/module/pinner.hpp"

namespace parley::detail::verbs {

/// Pinned buffers for packets, each known by a number. It grows, and never shrinks.
class buffer_pool {
 public:
  /// Throws `failure` unless it can pin `count` buffers.
  buffer_pool(const open_port& port, pinner& pins, std::size_t size, std::size_t count);

  /// Nothing if no more can be pinned.
  std::optional<std::uint16_t> take();

  /// Makes buffers of `size` out of one that was taken, and returns their numbers.
  std::vector<std::uint16_t> cut(std::uint16_t whole, std::uint32_t size);

  [[nodiscard]] const ibv_sge& operator[](std::uint16_t number) const noexcept {
    return buffers_[number];
  }
  [[nodiscard]] std::byte* start_of(std::uint16_t number) const noexcept {
    return std::bit_cast<std::byte*>(buffers_[number].addr);
  }

 private:
  struct free_memory {
    void operator()(std::byte* memory) const noexcept { std::free(memory); }
  };

  struct slab {
    std::unique_ptr<std::byte, free_memory> memory;
    handle<ibv_mr> region;
  };

  bool grow(std::size_t count);

  pinner& pins_;
  unsigned access_;
  std::size_t size_;
  std::vector<slab> slabs_;
  std::vector<ibv_sge> buffers_;
  std::vector<std::uint16_t> free_;
};

}  // namespace parley::detail::verbs
