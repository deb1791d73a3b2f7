#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "base/trace/format.hpp"

namespace parley::tool::tracing {

namespace format = detail::trace;

/// A record, with its text and its thread. The views live as long as the part.
struct event : format::record {
  std::string_view text;
  std::int64_t thread;
  std::string_view thread_name;
};

/// A field of text that may fill its array.
template <std::size_t Size>
std::string_view text_in(const std::array<char, Size>& field) {
  const std::string_view whole(field.data(), Size);
  return whole.substr(0, whole.find('\0'));
}

/// What one process recorded. It may have ended at any moment.
class part {
 public:
  /// Throws `std::runtime_error` if the file is no part, or one of a later format.
  explicit part(const std::string& path);

  /// The process ended before it could write anything.
  [[nodiscard]] bool is_blank() const noexcept { return head_.version == 0; }
  [[nodiscard]] const format::part_header& head() const noexcept { return head_; }

  /// Those of one thread come in their order.
  void for_each(const std::function<void(const event&)>& visit) const;

 private:
  std::string bytes_;
  format::part_header head_{};
};

}  // namespace parley::tool::tracing
