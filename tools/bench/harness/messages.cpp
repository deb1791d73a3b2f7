#include "harness/messages.hpp"

#include <algorithm>
#include <cstring>
#include <stdexcept>
#include <string>

namespace parley::bench {

namespace {

constexpr std::size_t word_size = sizeof(std::uint64_t);

/// Selects the first `bytes` bytes of a word, in the order of memory.
std::uint64_t mask_of(std::size_t bytes) {
  std::uint64_t mask = 0;
  std::memset(&mask, 0xff, std::min(bytes, word_size));
  return mask;
}

/// Races with whoever delivers the message, on purpose: asking the library whether it is done would
/// let it make progress.
[[gnu::noinline, gnu::no_sanitize_thread]] std::uint64_t peek(const volatile std::uint64_t& word) {
  return word;
}

}  // namespace

messages::messages(std::size_t count, std::size_t bytes)
    : bytes_(bytes),
      stride_(std::max<std::size_t>(1, (bytes + word_size - 1) / word_size)),
      stamp_mask_(mask_of(bytes)),
      words_(count * stride_) {}

void messages::write_pattern(std::uint64_t seed, std::uint64_t flipped) {
  for (std::size_t word = 0; word < words_.size(); ++word) {
    words_[word] = pattern(seed, word) ^ flipped;
  }
  arrived_ = word_size;
}

void messages::check_pattern(std::uint64_t seed) const {
  for (std::size_t first = 0; first < words_.size(); first += stride_) {
    for (std::size_t word = 1; word < stride_; ++word) {
      const std::uint64_t wrong = words_[first + word] ^ pattern(seed, first + word);
      const std::size_t offset = word * word_size;
      if (wrong != 0 && (wrong & mask_of(bytes_ - offset)) != 0) wrong_data(offset);
    }
  }
}

bool messages::has_arrived(std::uint64_t seed) {
  constexpr std::size_t page = 4096;
  if (((peek(words_[0]) ^ mixed(seed)) & stamp_mask_) != 0) return false;
  while (arrived_ < bytes_) {
    const std::size_t end = std::min((arrived_ / page + 1) * page, bytes_);
    const std::size_t word = (end - 1) / word_size;
    const std::uint64_t wrong = peek(words_[word]) ^ pattern(seed, word);
    if ((wrong & mask_of(end - word * word_size)) != 0) return false;
    arrived_ = end;
  }
  return true;
}

void messages::wrong_data(std::size_t offset) const {
  throw std::runtime_error("a message of " + std::to_string(bytes_) +
                           " bytes arrived with wrong data in the word at offset " +
                           std::to_string(offset));
}

}  // namespace parley::bench
