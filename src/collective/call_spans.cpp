#include "collective/call_spans.hpp"

#include <array>
#include <cstring>

#include "base/hash.hpp"

namespace parley::detail {

// The other ranks of a lane between jobs are in no trace of this job, so zero joins it to none.
void call_spans::begin(const group_state& members, std::uint64_t number, collective_kind kind,
                       std::uint64_t bytes) {
  const std::uint64_t instance = members.ranks().is_joint() ? 0 : siphash({members.id, number}, {});
  const std::string_view name = label_of(kind);
  std::array<char, 64> text;
  std::memcpy(text.data(), &instance, sizeof instance);
  const std::size_t length = name.copy(&text[sizeof instance], text.size() - sizeof instance);
  trace::record* const span = trace::add({.bytes = bytes,
                                          .lane = static_cast<std::uint8_t>(members.home->number()),
                                          .what = trace::kind::collective},
                                         {text.data(), sizeof instance + length});
  if (span != nullptr) open_.emplace(number, span);
}

void call_spans::end_traced(std::uint64_t number) noexcept {
  if (const auto found = open_.extract(number)) trace::end(*found.mapped());
}

}  // namespace parley::detail
