#pragma once

#include <cstdint>
#include <functional>
#include <ranges>
#include <string>

#include "parley/detail/codec.hpp"

// What a collection needs of its keys: a hash that is the same on all ranks, and words for errors.
namespace parley::detail {

/// Every bit of the result depends on every bit of both.
constexpr std::uint64_t mix_hash(std::uint64_t state, std::uint64_t word) noexcept {
  std::uint64_t mixed = (state ^ word) * 0x9e3779b97f4a7c15;
  mixed = (mixed ^ mixed >> 32U) * 0xd6e8feb86659fd93;
  return mixed ^ mixed >> 32U;
}

[[gnu::always_inline]] inline std::uint64_t hash_bytes(bytes_view bytes) noexcept {
  const std::byte* const first = bytes.data();
  const std::size_t size = bytes.size();
  std::uint64_t state = size * 0xa0761d6478bd642f;
  if (size >= 8) {
    for (std::size_t done = 0; done + 8 < size; done += 8)
      state = mix_hash(state, load_plain<std::uint64_t>(first + done));
    return mix_hash(state, load_plain<std::uint64_t>(first + size - 8));
  }
  if (size >= 4) {
    return mix_hash(state, std::uint64_t{load_plain<std::uint32_t>(first)} << 32U |
                               load_plain<std::uint32_t>(first + size - 4));
  }
  std::uint64_t word = 0;
  for (const std::byte each : bytes) word = word << 8U | std::to_integer<std::uint64_t>(each);
  return mix_hash(state, word);
}

/// A key that has arrived. A string stays in its batch.
template <class Key>
using key_view = std::conditional_t<std::is_same_v<Key, std::string>, std::string_view, Key>;

/// One that the program gives.
template <class Key>
using key_argument =
    std::conditional_t<std::is_same_v<Key, std::string>, std::string_view, const Key&>;

template <class Key>
concept key_with_members = decomposable<Key> || codec_shape_of<Key>
== codec_shape::members;

/// Keys that are equal have one hash, whatever their padding holds.
template <class Key>
std::uint64_t hash_of(const Key& key) {
  if constexpr (std::is_integral_v<Key> || std::is_enum_v<Key>) {
    return mix_hash(0x2545f4914f6cdd1d, static_cast<std::uint64_t>(key));
  } else if constexpr (std::is_floating_point_v<Key>) {
    return mix_hash(1, std::bit_cast<std::uint64_t>(static_cast<double>(key) + 0.0));  // -0 is 0
  } else if constexpr (std::is_same_v<Key, std::string> || std::is_same_v<Key, std::string_view>) {
    return hash_bytes(std::as_bytes(std::span(key)));
  } else if constexpr (requires { std::hash<Key>{}(key); }) {
    return mix_hash(2, std::hash<Key>{}(key));
  } else if constexpr (std::ranges::range<Key> && !requires { typename Key::hasher; }) {
    std::uint64_t state = 3;
    for (const auto& each : key) state = mix_hash(state, hash_of(each));
    return state;
  } else if constexpr (key_with_members<Key>) {
    std::uint64_t state = 4;
    visit_members(key,
                  [&](const auto&... each) { ((state = mix_hash(state, hash_of(each))), ...); });
    return state;
  } else {
    static_assert(std::has_unique_object_representations_v<Key>,
                  "Parley cannot hash this key: specialise std::hash for it");
    return hash_bytes(std::as_bytes(std::span(&key, 1)));
  }
}

/// Tries keys that differ in one number, or in the case of one string. The hash tells those apart,
/// so `operator==` must.
template <class Key>
bool is_hash_finer_than_equality() {
  if constexpr (decomposable<Key> && std::default_initializable<Key> &&
                !requires(const Key& key) { std::hash<Key>{}(key); }) {
    Key one{};
    bool is_finer = false;
    const auto try_member = [&]<class Member>(Member& varied) {
      if constexpr (std::is_same_v<Member, std::string> || std::is_arithmetic_v<Member>) {
        const Member usual = varied;
        if constexpr (std::is_arithmetic_v<Member>) {
          const Key other = one;
          varied = usual == Member{} ? Member{1} : Member{};
          is_finer |= one == other;
        } else {
          varied = "a";
          const Key other = one;
          varied = "A";
          is_finer |= one == other;
        }
        varied = usual;
      }
    };
    visit_members(one, [&](auto&... each) { (try_member(each), ...); });
    return is_finer;
  } else {
    return false;
  }
}

/// In quotes, with its end cut off if it is long.
std::string quoted_key(std::string_view text);

template <class Key>
std::string key_text(const Key& key) {
  std::string text;
  const auto add = [&text](const auto& part) {
    text += (text.empty() ? "(" : ", ") + key_text(part);
  };
  if constexpr (std::is_enum_v<Key>) {
    return std::to_string(static_cast<long long>(key));
  } else if constexpr (std::is_arithmetic_v<Key>) {
    return std::to_string(key);
  } else if constexpr (std::is_convertible_v<const Key&, std::string_view> &&
                       !std::is_array_v<Key>) {
    return quoted_key(key);
  } else if constexpr (std::ranges::range<Key>) {
    for (const auto& each : key) add(each);
  } else if constexpr (key_with_members<Key>) {
    visit_members(key, [&](const auto&... each) { (add(each), ...); });
  } else {
    return "with the hash " + std::to_string(hash_of(key));
  }
  return text.empty() ? "()" : text + ')';
}

}  // namespace parley::detail
