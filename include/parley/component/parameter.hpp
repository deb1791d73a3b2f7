#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

namespace parley::detail {

/// Written `4096`, `64KiB`, `1M`.
struct byte_count {
  std::size_t bytes = 0;

  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 misreads the generated comparison
  friend auto operator<=>(byte_count, byte_count) = default;
};

/// Written `500us`, `2s`.
using duration = std::chrono::nanoseconds;
using clock = std::chrono::steady_clock;

/// Written `a,b` for only these, or `^a,b` for all but these. Empty allows all.
struct name_list {
  std::vector<std::string> names;
  bool excludes = false;

  [[nodiscard]] bool allows(std::string_view name) const;
};

using parameter_value =
    std::variant<bool, std::int64_t, byte_count, duration, std::string, name_list>;

template <class T>
inline constexpr bool is_parameter_type = requires {
  parameter_value(std::in_place_type<T>);
};

/// The one declaration of a setting. Its owner's prefix (`transport.tcp.`) is added to `name`.
template <class T>
struct parameter {
  static_assert(is_parameter_type<T>,
                "a parameter's type must be bool, std::int64_t, byte_count, duration, std::string "
                "or name_list");

  std::string_view name;
  T default_value;
  std::string_view help;
  std::optional<T> minimum = {};
  std::optional<T> maximum = {};
  std::vector<std::string_view> choices = {};  ///< For text or a list: the allowed words, if few.
};

using any_parameter = std::variant<const parameter<bool>*, const parameter<std::int64_t>*,
                                   const parameter<byte_count>*, const parameter<duration>*,
                                   const parameter<std::string>*, const parameter<name_list>*>;

}  // namespace parley::detail
