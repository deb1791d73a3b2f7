#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace parley::bench {

/// Message buffers whose contents can be checked.
///
/// The first 8 bytes of a message are its stamp, which is cheap enough to write and check for every
/// message while the clock runs. The rest is a pattern that changes with every sample, and is
/// checked once the clock has stopped. A check that fails throws `std::runtime_error`.
class messages {
 public:
  messages(std::size_t count, std::size_t bytes);

  std::span<std::byte> operator[](std::size_t index) {
    return std::as_writable_bytes(std::span{&words_[index * stride_], stride_}).first(bytes_);
  }

  void stamp(std::size_t index, std::uint64_t number) { words_[index * stride_] = mixed(number); }

  void check_stamp(std::size_t index, std::uint64_t number) const {
    if (((words_[index * stride_] ^ mixed(number)) & stamp_mask_) != 0) wrong_data(0);
  }

  void fill(std::uint64_t seed) { write_pattern(seed, 0); }

  /// Makes every byte differ from what `fill` gives, so that one which never arrives is noticed.
  void spoil(std::uint64_t seed) { write_pattern(seed, ~std::uint64_t{0}); }

  void check_pattern(std::uint64_t seed) const;

  /// Says whether the first message, which may still be on its way, has `seed` as its stamp and the
  /// pattern at the end of each 4 KiB. It resumes where it stopped since `spoil`.
  bool has_arrived(std::uint64_t seed);

 private:
  /// An odd factor maps different numbers to different words, and changes all their bytes.
  static std::uint64_t mixed(std::uint64_t number) { return number * 0x9e3779b97f4a7c15; }
  static std::uint64_t pattern(std::uint64_t seed, std::size_t word) {
    return mixed(mixed(seed) + word);
  }

  void write_pattern(std::uint64_t seed, std::uint64_t flipped);
  [[noreturn]] void wrong_data(std::size_t offset) const;

  std::size_t bytes_;
  std::size_t stride_;  ///< In words.
  std::uint64_t stamp_mask_;
  std::size_t arrived_ = 0;  ///< In bytes.
  std::vector<std::uint64_t> words_;
};

}  // namespace parley::bench
