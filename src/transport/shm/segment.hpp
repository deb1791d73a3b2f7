#pragma once

#include <bit>

#include "base/shared_file.hpp"
#include "transport/shm/ring_reader.hpp"
#include "transport/shm/ring_writer.hpp"

namespace parley::detail::shm {

/// The mapping of one ring.
class segment {
 public:
  /// Throws `std::system_error`.
  static descriptor make_file(std::size_t data_size) {
    return make_shared_file(sizeof(ring) + data_size);
  }

  /// Throws `std::system_error`, also if the file could shrink or is no ring.
  explicit segment(const descriptor& file) : memory_(file) {
    if (memory_.bytes().size() < sizeof(ring) + least_data_size ||
        !std::has_single_bit(data_size()) || data_size() > largest_data_size) {
      throw std::system_error(std::make_error_code(std::errc::bad_message), "the ring's file");
    }
  }

  [[nodiscard]] ring& shared() const noexcept {
    return *reinterpret_cast<ring*>(memory_.bytes().data());
  }
  [[nodiscard]] std::size_t data_size() const noexcept {
    return memory_.bytes().size() - sizeof(ring);
  }

 private:
  shared_mapping memory_;
};

}  // namespace parley::detail::shm
