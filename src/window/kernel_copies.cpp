#include "window/kernel_copies.hpp"

#include <algorithm>

#include "window/perform.hpp"

namespace parley::detail {
namespace {

direct_access reading_of(std::uint64_t offset, writable_bytes to) noexcept {
  return {.what = direct_access::kind::read,
          .remote = {.address = offset},
          .size = to.size(),
          .result = to.data()};
}

direct_access writing_of(std::uint64_t offset, bytes_view from) noexcept {
  return {.what = direct_access::kind::write,
          .remote = {.address = offset},
          .size = from.size(),
          .source = from.data()};
}

/// The operands of `room.size()` bytes from `position` on, which it packs there if it must.
bytes_view operands_at(const access& wanted, std::size_t position, writable_bytes room) noexcept {
  if (wanted.source_shape == nullptr) {
    return {displaced(wanted.source, static_cast<std::int64_t>(position)), room.size()};
  }
  source_of(wanted).pack(position, room);
  return room;
}

}  // namespace

std::size_t calls_through_kernel(const access& wanted) {
  const bool writes_back = is_atomic(wanted.kind) && wanted.kind != access_kind::load;
  return runs_in(wanted.target_shape, wanted.bytes) * (writes_back ? 2 : 1);
}

std::size_t access_through_kernel(const access& wanted, exclusion guard, writable_bytes scratch,
                                  const run_copier& copy) {
  const bool needs_scratch =
      is_atomic(wanted.kind) || wanted.source_shape != nullptr || wanted.result_shape != nullptr;
  std::size_t at = 0;
  while (at < wanted.bytes) {
    auto [distance, size] = target_run_at(wanted, at);
    const std::uint64_t offset = wanted.offset + static_cast<std::uint64_t>(distance);
    bool is_done = false;
    if (!needs_scratch) {
      is_done =
          copy(wanted.kind == access_kind::put ? writing_of(offset, {wanted.source + at, size})
                                               : reading_of(offset, {wanted.result + at, size}));
    } else {
      size = std::min(size, scratch.size() / 2);
      const writable_bytes values = scratch.first(size);
      const bytes_view operands = operands_at(wanted, at, scratch.last(size));
      const auto read = [&] {
        if (!copy(reading_of(offset, values))) return false;
        if (wanted.has_result()) result_of(wanted).unpack(at, values);
        return true;
      };
      if (!is_atomic(wanted.kind)) {
        is_done = wanted.kind == access_kind::put ? copy(writing_of(offset, operands)) : read();
      } else {
        guard.control->exclude(guard.place);
        is_done = read();
        const bool changes =
            wanted.kind == access_kind::compare_and_swap
                ? std::ranges::equal(values, bytes_view(wanted.source + size, size))
                : wanted.kind != access_kind::load;
        if (is_done && changes) {
          perform_excluded(values.data(), {wanted.kind, wanted.how, 0, size, operands.data()});
          is_done = copy(writing_of(offset, values));
        }
        guard.control->admit(guard.place);
      }
    }
    if (!is_done) break;
    at += size;
  }
  return at;
}

}  // namespace parley::detail
