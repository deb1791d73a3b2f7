#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "parley/buffer.hpp"
#include "parley/component/bytes.hpp"
#include "parley/detail/storage.hpp"

// The bytes of a remote function's arguments and result.
namespace parley::detail {

/// An argument or result of this many bytes travels as a *piece*: a message of its own, from the
/// sender's container into the receiver's.
inline constexpr std::size_t least_piece_size = std::size_t{12} << 10U;

/// Only so many leading arguments can.
inline constexpr unsigned most_pieces = 8;

/// Whether a type says how it is written, or holds one that does. See archives.hpp.
template <class T>
struct has_own_format;

/// Travels as its bytes.
template <class T>
concept bitwise = plain_value<T> && !has_own_format<std::remove_cv_t<T>>::value;

/// A container that a caller may give any contiguous range for.
template <class T>
inline constexpr bool is_contiguous = false;

template <plain_value T, class Allocator>
inline constexpr bool is_contiguous<std::vector<T, Allocator>> = !std::is_same_v<T, bool>;

template <>
inline constexpr bool is_contiguous<std::string> = true;

/// One that travels as the bytes of its elements.
template <class T>
concept is_flat = is_contiguous<T> && bitwise<typename T::value_type>;

template <class T>
struct stored {
  using type = T;
};

template <class T>
struct stored<std::span<T>> {
  using type = std::vector<std::remove_const_t<T>>;
};

template <>
struct stored<std::string_view> {
  using type = std::string;
};

/// What holds a parameter of the type `T` on the target.
template <class T>
using stored_t = typename stored<std::remove_cvref_t<T>>::type;

/// The bytes of a record, and its pieces.
struct encoded {
  std::span<const std::byte> bytes;
  std::span<owned_bytes> pieces = {};  ///< One without a keeper is borrowed.
  unsigned apart = 0;                  ///< Bit `i` says that argument `i` is a piece.
};

/// A *count* below this takes one byte. Any other is this byte, and then 64 bits.
inline constexpr std::size_t long_count = 255;

constexpr std::size_t count_size(std::size_t count) noexcept {
  return count < long_count ? 1 : 1 + sizeof(std::uint64_t);
}

/// Returns its end.
inline std::byte* write_count(std::byte* to, std::uint64_t count) noexcept {
  if (count < long_count) [[likely]] {
    *to = static_cast<std::byte>(count);
    return to + 1;
  }
  *to = static_cast<std::byte>(long_count);
  std::memcpy(to + 1, &count, sizeof count);
  return to + 1 + sizeof count;
}

/// Arguments of no fixed size travel as a *frame*: the count of their bytes, and then those.
struct argument_frame {
  bytes_view contents;
  std::size_t size = 0;  ///< With the count. Zero if there is no whole frame.
};

[[gnu::always_inline]] inline argument_frame first_frame(bytes_view bytes) noexcept {
  if (bytes.empty()) return {};
  auto count = std::to_integer<std::uint64_t>(bytes[0]);
  std::size_t start = 1;
  if (count == long_count) [[unlikely]] {
    start = count_size(long_count);
    if (bytes.size() < start) return {};
    std::memcpy(&count, &bytes[1], sizeof count);
  }
  if (count > bytes.size() - start) return {};
  return {{bytes.data() + start, count}, start + count};
}

class encoder {
 public:
  // NOLINTNEXTLINE(modernize-use-equals-default): that would clear the buffer
  encoder() noexcept {}

  /// Room for the next bytes, until the next call.
  std::byte* extend(std::size_t size) {
    if (size_ + size <= few_.size()) [[likely]] {
      return start() + std::exchange(size_, size_ + size);
    }
    if (size_ + size > capacity_) grow(size_ + size);
    return many_.get() + std::exchange(size_, size_ + size);
  }

  void write(const void* data, std::size_t size) {
    if (size != 0) std::memcpy(extend(size), data, size);
  }

  template <class Element>
  void write_counted(std::span<const Element> elements) {
    const std::uint64_t count = elements.size();
    write(&count, sizeof count);
    write(elements.data(), elements.size_bytes());
  }

  void set_apart(unsigned index, owned_bytes piece) {
    pieces_.push_back(std::move(piece));
    apart_ |= 1U << index;
  }

  [[nodiscard]] encoded result() noexcept {
    return {{start() + headroom, size_ - headroom}, pieces_, apart_};
  }

  /// The same as a frame.
  [[nodiscard]] encoded framed() noexcept {
    const std::size_t count = size_ - headroom;
    std::byte* const first = start() + headroom - count_size(count);
    write_count(first, count);
    return {{first, start() + size_}, pieces_, apart_};
  }

  /// Starts anew, and keeps its memory.
  void clear() noexcept { size_ = headroom; }

  /// How often the bytes will be decoded, or one of these two. A `remote` needs to know.
  int readers = 1;
  static constexpr int stored = -1;
  static constexpr int only_measured = 0;

 private:
  static constexpr std::size_t headroom = count_size(long_count);

  std::byte* start() noexcept { return many_ ? many_.get() : few_.data(); }

  [[gnu::noinline]] void grow(std::size_t least) {
    const std::size_t capacity = std::max(least, 2 * size_);
    auto larger = std::make_unique_for_overwrite<std::byte[]>(capacity);
    std::memcpy(larger.get(), start(), size_);
    many_ = std::move(larger);
    capacity_ = capacity;
  }

  std::size_t size_ = headroom;
  std::size_t capacity_ = 0;  // of `many_`
  unsigned apart_ = 0;
  std::unique_ptr<std::byte[]> many_;
  std::vector<owned_bytes> pieces_;
  std::array<std::byte, 256> few_;
};

/// The bytes do not fit the types that read them. `what()` says how.
class decoding_failure : public std::runtime_error {
 public:
  using runtime_error::runtime_error;
};

class decoder {
 public:
  explicit decoder(std::span<const std::byte> bytes) noexcept : rest_(bytes) {}

  std::span<const std::byte> take(std::size_t size) {
    require(size, 1);
    return std::exchange(rest_, rest_.subspan(size)).first(size);
  }

  void read(void* data, std::size_t size) {
    if (size != 0) std::memcpy(data, take(size).data(), size);
  }

  /// The count of elements that follow, of at least `each` bytes.
  std::size_t read_count(std::size_t each) {
    auto count = std::to_integer<std::uint64_t>(take(1)[0]);
    if (count == long_count) [[unlikely]] {
      read(&count, sizeof count);
    }
    require(count, each);
    return count;
  }

  template <class Container>
  void read_counted(Container& elements) {
    constexpr std::size_t each = sizeof(typename Container::value_type);
    std::uint64_t count = 0;
    read(&count, sizeof count);
    require(count, each);
    elements.resize(count);
    read(elements.data(), count * each);
  }

  [[nodiscard]] bool is_at_end() const noexcept { return rest_.empty(); }

  void require_end() const {
    if (!rest_.empty()) throw_oversized(rest_.size());
  }

  [[noreturn, gnu::cold, gnu::noinline]] static void throw_truncated() {
    throw decoding_failure("truncated: more was read than sent");
  }

 private:
  [[noreturn, gnu::cold, gnu::noinline]] static void throw_oversized(std::size_t left) {
    throw decoding_failure("oversized: " + std::to_string(left) + " bytes were not read");
  }

  void require(std::size_t count, std::size_t each) const {
    if (count > rest_.size() / each) throw_truncated();
  }

  std::span<const std::byte> rest_;
};

template <plain_value T>
T load_plain(const std::byte* from) noexcept {
  if constexpr (std::is_trivially_default_constructible_v<T>) {
    T value;
    std::memcpy(&value, from, sizeof value);
    return value;
  } else {
    std::array<std::byte, sizeof(T)> bytes;
    std::memcpy(bytes.data(), from, sizeof(T));
    return std::bit_cast<T>(bytes);
  }
}

/// What a caller may give for a vector, a string or a view of either. It refers to that.
template <class Container>
class flat_argument {
  using element = typename Container::value_type;

 public:
  flat_argument(Container&& moved) noexcept : elements_(moved), movable_(&moved) {}
  flat_argument(std::initializer_list<element> listed) noexcept
      : elements_(listed.begin(), listed.size()) {}
  flat_argument(const char* text) noexcept requires std::same_as<Container, std::string>
      : elements_(text, std::strlen(text)) {}

  template <contiguous Range>
  flat_argument(const Range& range) noexcept
      requires(std::same_as<std::ranges::range_value_t<Range>, element> &&
               !(std::is_array_v<Range> && std::same_as<Container, std::string>))
      : elements_(range), is_view_(std::ranges::borrowed_range<Range>) {}

  [[nodiscard]] std::span<const element> elements() const noexcept { return elements_; }

  [[nodiscard]] owned_bytes as_piece(bool may_borrow) const {
    if (movable_ != nullptr) return own(std::move(*movable_));
    if (is_view_ && may_borrow) return {std::as_bytes(elements_), nullptr};
    return own(Container(elements_.begin(), elements_.end()));
  }

 private:
  std::span<const element> elements_;
  Container* movable_ = nullptr;
  bool is_view_ = false;
};

/// How a caller passes a parameter of the type `T`.
template <class T>
using argument_t =
    std::conditional_t<is_contiguous<stored_t<T>>, flat_argument<stored_t<T>>, const stored_t<T>&>;

}  // namespace parley::detail
