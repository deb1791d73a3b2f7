#pragma once

#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <variant>
#include <vector>

#include "parley/component/finding.hpp"

// The encoding of the records that the control planes of two ranks exchange. A record takes part
// by specialising `fields_of` as a tuple of pointers to its members.
namespace parley::detail {

template <class Record>
inline constexpr std::nullptr_t fields_of = nullptr;

template <>
inline constexpr auto fields_of<finding> =
    std::tuple{&finding::code, &finding::reason, &finding::remedy};

class packer {
 public:
  std::string bytes;

  template <class T>
  void put(const T& value) {
    if constexpr (std::is_scalar_v<T>) {
      bytes.append(reinterpret_cast<const char*>(&value), sizeof(T));
    } else {
      std::apply([&](auto... field) { (put(value.*field), ...); }, fields_of<T>);
    }
  }

  void put(const std::string& text) {
    put(static_cast<std::uint32_t>(text.size()));
    bytes += text;
  }

  template <class T>
  void put(const std::vector<T>& list) {
    put(static_cast<std::uint32_t>(list.size()));
    for (const T& each : list) put(each);
  }

  template <class T>
  void put(const std::optional<T>& maybe) {
    put(maybe.has_value());
    if (maybe) put(*maybe);
  }

  template <class First, class Second>
  void put(const std::variant<First, Second>& either) {
    put(either.index() == 1);
    std::visit([this](const auto& value) { this->put(value); }, either);
  }
};

class unpacker {
 public:
  explicit unpacker(std::string_view bytes) : rest_(bytes) {}

  template <class T>
  T get() {
    T value{};
    fill(value);
    return value;
  }

 private:
  std::string_view take(std::size_t count) {
    if (count > rest_.size()) {
      throw failure({.code = "job.garbled",
                     .reason = "a rank sent a record that this one cannot read",
                     .remedy = "run the same build of Parley on all ranks"});
    }
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  template <class T>
  void fill(T& value) {
    if constexpr (std::is_scalar_v<T>) {
      std::memcpy(&value, take(sizeof(T)).data(), sizeof(T));
    } else {
      std::apply([&](auto... field) { (fill(value.*field), ...); }, fields_of<T>);
    }
  }

  void fill(bool& flag) { flag = get<char>() != 0; }
  void fill(std::string& text) { text = take(get<std::uint32_t>()); }

  // Nothing is reserved, so a wrong count runs out of bytes before it runs out of memory.
  template <class T>
  void fill(std::vector<T>& list) {
    for (auto left = get<std::uint32_t>(); left > 0; --left) list.push_back(get<T>());
  }

  template <class T>
  void fill(std::optional<T>& maybe) {
    if (get<bool>()) maybe = get<T>();
  }

  template <class First, class Second>
  void fill(std::variant<First, Second>& either) {
    if (get<bool>()) {
      either = get<Second>();
    } else {
      either = get<First>();
    }
  }

  std::string_view rest_;
};

template <class Record>
std::string pack(const Record& record) {
  packer out;
  out.put(record);
  return std::move(out.bytes);
}

/// Throws `failure` if the bytes end too soon.
template <class Record>
Record unpack(std::string_view bytes) {
  return unpacker{bytes}.get<Record>();
}

}  // namespace parley::detail
