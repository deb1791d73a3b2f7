#pragma once

#include <atomic>
#include <string>
#include <string_view>

#include "base/trace/format.hpp"
#include "parley/component/descriptor.hpp"
#include "parley/component/parameter.hpp"

// Records events in a mapped file, which so survives a crash. Any thread may call these at any
// time. They never block, and do nothing unless a `recording` lives.
namespace parley::detail::trace {

struct buffer;
extern std::atomic<buffer*> current_buffer;

/// For hot paths, to skip a call.
inline bool is_on() noexcept {
  return __builtin_expect(current_buffer.load(std::memory_order_relaxed) != nullptr, 0);
}

/// A process has one at a time.
class recording {
 public:
  /// Makes the folder if need be, and a new part of that size in it. Throws `failure`.
  recording(const std::string& folder, std::size_t size);
  recording(const recording&) = delete;
  recording& operator=(const recording&) = delete;
  ~recording();

  [[nodiscard]] part_header& head() const noexcept;

 private:
  buffer* buffer_;
  descriptor file_;
};

void name_lane(int number, std::uint64_t id) noexcept;

/// Stamps it with the time, unless it has one. A long text is cut. Null if it was dropped.
record* add(record event, std::string_view text = {}) noexcept;

/// The record stays writable even after its recording.
void end(record& span) noexcept;
void end(record& span, clock::time_point time) noexcept;

void record_owner(int lane) noexcept;

/// A span for its own lifetime.
class scope {
 public:
  scope(kind what, std::string_view name) noexcept
      : span_(is_on() ? add({.what = what}, name) : nullptr) {}
  explicit scope(record* begun) noexcept : span_(begun) {}
  scope(const scope&) = delete;
  scope& operator=(const scope&) = delete;
  ~scope() {
    if (span_ != nullptr) end(*span_);
  }

 private:
  record* span_;
};

/// A message between two actors. The result is for `record_reply`.
std::int64_t record_request(std::string_view from, std::string_view to, std::string_view name);
void record_reply(std::int64_t request, std::string_view text) noexcept;

}  // namespace parley::detail::trace
