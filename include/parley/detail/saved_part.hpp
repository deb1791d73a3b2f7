#pragma once

#include <functional>
#include <memory>
#include <string>
#include <typeinfo>

#include "parley/detail/codec.hpp"

namespace parley::detail {

class keyed_core;

/// The name of a type as its source has it.
std::string name_of_type(const std::type_info& type);

/// What a checkpoint notes of a type, and so a part of its format.
template <class T>
std::string saved_type() {
  const bool has_own_size = bitwise<T> && !std::is_arithmetic_v<T>;
  return name_of_type(typeid(T)) +
         (has_own_size ? " of " + std::to_string(sizeof(T)) + " bytes" : "");
}

/// What a checkpoint holds: a collection, a container or one value. Its *records* are frames, each
/// of a key and its value. Only a quiet point calls these.
class saved_part {
 public:
  static constexpr int every_rank = -1;

  virtual ~saved_part() = default;

  /// Null for a value.
  [[nodiscard]] virtual keyed_core* as_keyed() noexcept { return nullptr; }
  [[nodiscard]] virtual std::string type() const = 0;

  /// Adds this rank's records to `out`, and calls `added` after each.
  virtual void save(encoder& out, const std::function<void()>& added) = 0;

  /// Where the contents of a record belong, if nothing has moved.
  [[nodiscard]] virtual int home_of_record(bytes_view record) const = 0;

  /// Decodes a record, and keeps it aside.
  virtual void stage(bytes_view record) = 0;

  /// What was kept aside replaces all, or is dropped.
  virtual void end_staging(bool is_kept) = 0;
};

template <class... Values>
void write_record(encoder& out, const Values&... values) {
  if constexpr ((is_direct<Values>() && ...)) {
    const std::size_t size = (direct_codec::size_of(values) + ...);
    std::byte* to = write_count(out.extend(count_size(size) + size), size);
    ((to = direct_codec::write(to, values)), ...);
  } else {
    // The size is known only afterwards, so it takes the long form.
    *out.extend(count_size(long_count)) = static_cast<std::byte>(long_count);
    const std::size_t start = out.result().bytes.size();
    (encode_value(out, values), ...);
    const std::uint64_t size = out.result().bytes.size() - start;
    std::memcpy(out.extend(0) - size - sizeof size, &size, sizeof size);
  }
}

}  // namespace parley::detail
