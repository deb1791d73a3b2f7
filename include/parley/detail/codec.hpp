#pragma once

#include <array>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include "parley/detail/archives.hpp"

// Writes and reads one value. A *direct* type needs no archive and runs no user code, and its size
// is known before it is written. So it can go straight into a batch, with the lane held.
namespace parley::detail {

namespace rival {
// Each is ambiguous with cereal's own, so a call compiles only if the user has a better one.
template <class Archive, class T, class Allocator>
void CEREAL_LOAD_FUNCTION_NAME(Archive&, std::vector<T, Allocator>&);
template <class Archive, class T, std::size_t Size>
void CEREAL_LOAD_FUNCTION_NAME(Archive&, std::array<T, Size>&);
template <class Archive, class T>
void CEREAL_LOAD_FUNCTION_NAME(Archive&, std::optional<T>&);
template <class Archive, class First, class Second>
void CEREAL_SERIALIZE_FUNCTION_NAME(Archive&, std::pair<First, Second>&);
template <class Archive, class... Types>
void CEREAL_SERIALIZE_FUNCTION_NAME(Archive&, std::tuple<Types...>&);

template <class T>
concept has_users_format = cereal::traits::is_specialized<T, input_archive>::value ||
    requires(input_archive& archive, T& value) {
  CEREAL_LOAD_FUNCTION_NAME(archive, value);
} || requires(input_archive& archive, T& value) {
  CEREAL_SERIALIZE_FUNCTION_NAME(archive, value);
};
}  // namespace rival

enum class codec_shape : unsigned char { other, members, optional, array, vector };

template <class T>
inline constexpr codec_shape codec_shape_of =
    plain_aggregate<T> ? codec_shape::members : codec_shape::other;
template <class First, class Second>
inline constexpr codec_shape codec_shape_of<std::pair<First, Second>> = codec_shape::members;
template <class First, class... Rest>
inline constexpr codec_shape codec_shape_of<std::tuple<First, Rest...>> = codec_shape::members;
template <class T>
inline constexpr codec_shape codec_shape_of<std::optional<T>> = codec_shape::optional;
template <class T, std::size_t Size>
inline constexpr codec_shape codec_shape_of<std::array<T, Size>> =
    Size != 0 ? codec_shape::array : codec_shape::other;
template <class T, class Allocator>
inline constexpr codec_shape codec_shape_of<std::vector<T, Allocator>> =
    std::is_same_v<T, bool> ? codec_shape::other : codec_shape::vector;

/// `Depth` ends the search in a type that holds itself.
template <class T, int Depth = 0>
constexpr bool is_direct() {
  // NOLINTNEXTLINE(bugprone-branch-clone): a later test may be asked only if the earlier fail
  if constexpr (std::is_const_v<T> || Depth > 8) {
    return false;
  } else if constexpr (bitwise<T> || is_flat<T>) {
    return Depth == 0 || std::is_default_constructible_v<T>;
  } else if constexpr (codec_shape_of<T> == codec_shape::other ||
                       !std::is_default_constructible_v<T>) {
    return false;
  } else if constexpr (rival::has_users_format<T>) {
    return false;
  } else if constexpr (codec_shape_of<T> == codec_shape::members) {
    return []<class... Members>(type_list<Members...> /*unused*/) {
      return (is_direct<Members, Depth + 1>() && ...);
    }(member_types<T>{});
  } else {
    return is_direct<typename T::value_type, Depth + 1>();
  }
}

/// Each takes at least a byte. A vector or a string is a count and its elements, and an optional is
/// a byte and maybe its value.
struct direct_codec {
  template <class T>
  static std::size_t size_of(const T& value) noexcept {
    if constexpr (bitwise<T>) {
      return sizeof value;
    } else if constexpr (is_flat<T> || codec_shape_of<T> == codec_shape::vector) {
      return size_of_elements(std::span(value));
    } else if constexpr (codec_shape_of<T> == codec_shape::members) {
      return visit_members(value, [](const auto&... each) { return (size_of(each) + ...); });
    } else if constexpr (codec_shape_of<T> == codec_shape::optional) {
      return 1 + (value ? size_of(*value) : 0);
    } else {
      std::size_t total = 0;
      for (const auto& each : value) total += size_of(each);
      return total;
    }
  }

  /// Returns the end of what it has written.
  template <class T>
  static std::byte* write(std::byte* to, const T& value) noexcept {
    if constexpr (bitwise<T>) {
      std::memcpy(to, std::addressof(value), sizeof value);
      return to + sizeof value;
    } else if constexpr (is_flat<T> || codec_shape_of<T> == codec_shape::vector) {
      return write_elements(to, std::span(value));
    } else if constexpr (codec_shape_of<T> == codec_shape::members) {
      return visit_members(value, [to](const auto&... each) mutable {
        ((to = write(to, each)), ...);
        return to;
      });
    } else if constexpr (codec_shape_of<T> == codec_shape::optional) {
      *to = value ? std::byte{1} : std::byte{0};
      return value ? write(to + 1, *value) : to + 1;
    } else {
      for (const auto& each : value) to = write(to, each);
      return to;
    }
  }

  /// Overwrites all of `value`, and reuses its memory. Throws `decoding_failure`.
  template <class T>
  static void read(decoder& in, T& value) {
    if constexpr (bitwise<T>) {
      const std::byte* const from = in.take(sizeof value).data();
      // An empty member of a tuple shares its address with another.
      if constexpr (!std::is_empty_v<T>) {
        std::memcpy(static_cast<void*>(std::addressof(value)), from, sizeof value);
      }
    } else if constexpr (is_flat<T>) {
      constexpr std::size_t each = sizeof(typename T::value_type);
      const std::size_t count = in.read_count(each);
      if (value.size() != count) value.resize(count);
      copy_bytes(reinterpret_cast<std::byte*>(value.data()), in.take(count * each));
    } else if constexpr (codec_shape_of<T> == codec_shape::members) {
      visit_members(value, [&in](auto&... each) { (read(in, each), ...); });
    } else if constexpr (codec_shape_of<T> == codec_shape::optional) {
      const std::byte flag = in.take(1)[0];
      if (flag > std::byte{1}) throw decoding_failure("malformed: an optional has a bad flag");
      flag == std::byte{0} ? value.reset() : read(in, value ? *value : value.emplace());
    } else {
      if constexpr (codec_shape_of<T> == codec_shape::vector) value.resize(in.read_count(1));
      for (auto& each : value) read(in, each);
    }
  }

  /// A string, which stays where it has arrived.
  static void read(decoder& in, std::string_view& text) {
    text = as_text(in.take(in.read_count(1)));
  }

  template <class Container>
  static std::size_t size_of(const flat_argument<Container>& given) noexcept {
    return size_of_elements(given.elements());
  }

  template <class Container>
  static std::byte* write(std::byte* to, const flat_argument<Container>& given) noexcept {
    return write_elements(to, given.elements());
  }

 private:
  template <class Element>
  static std::size_t size_of_elements(std::span<const Element> elements) noexcept {
    std::size_t total = count_size(elements.size());
    if constexpr (bitwise<Element>) {
      total += elements.size_bytes();
    } else {
      for (const Element& each : elements) total += size_of(each);
    }
    return total;
  }

  template <class Element>
  static std::byte* write_elements(std::byte* to, std::span<const Element> elements) noexcept {
    to = write_count(to, elements.size());
    if constexpr (bitwise<Element>) {
      copy_bytes(to, std::as_bytes(elements));
      to += elements.size_bytes();
    } else {
      for (const Element& each : elements) to = write(to, each);
    }
    return to;
  }
};

// Flattened, since the compiler then drops the archive's tables of pointers and versions where a
// type has none. Making and destroying those costs more than a small post.
template <class T>
[[gnu::flatten]] void save_archived(encoder& out, const T& value) {
  output_archive archive(out);
  archive(value);
  archive.serializeDeferments();
}

template <class T>
[[gnu::flatten]] void load_archived(decoder& in, T& value) {
  input_archive archive(in);
  archive(value);
  archive.serializeDeferments();
}

template <class T>
void encode_value(encoder& out, const T& value) {
  if constexpr (is_direct<T>()) {
    direct_codec::write(out.extend(direct_codec::size_of(value)), value);
  } else {
    save_archived(out, value);
  }
}

/// Writes the same as for the `Container` of those elements.
template <class Container>
void encode_value(encoder& out, const flat_argument<Container>& given) {
  if constexpr (is_direct<Container>()) {
    direct_codec::write(out.extend(direct_codec::size_of(given)), given);
  } else {
    save_archived(out, Container(given.elements().begin(), given.elements().end()));
  }
}

/// What `serialize`, `load` or `direct_codec::read` then fills.
template <class T>
T blank() {
  if constexpr (plain_value<T> && !std::is_default_constructible_v<T>) {
    return load_plain<T>(std::array<std::byte, sizeof(T)>{}.data());
  } else {
    return T();
  }
}

template <class T>
T decode_value(decoder& in) {
  if constexpr (bitwise<T>) {
    return load_plain<T>(in.take(sizeof(T)).data());
  } else {
    T value = blank<T>();
    if constexpr (is_direct<T>()) {
      direct_codec::read(in, value);
    } else {
      load_archived(in, value);
    }
    return value;
  }
}

}  // namespace parley::detail
