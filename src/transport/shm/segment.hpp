#pragma once

#include "core/descriptor.hpp"
#include "transport/shm/ring.hpp"

namespace parley::detail::shm {

/// The mapping of one ring. Its memory has no name, so nothing is left behind.
class segment {
 public:
  /// A sealed file of zeros for a ring. Throws `std::system_error`.
  static descriptor make_file(std::size_t data_size);

  /// Throws `std::system_error`, also if the file could shrink or is no ring.
  explicit segment(const descriptor& file);
  segment(const segment&) = delete;
  segment& operator=(const segment&) = delete;
  ~segment();

  [[nodiscard]] ring& shared() const noexcept { return *ring_; }
  [[nodiscard]] std::size_t data_size() const noexcept { return data_size_; }

 private:
  ring* ring_;
  std::size_t data_size_;
};

}  // namespace parley::detail::shm
