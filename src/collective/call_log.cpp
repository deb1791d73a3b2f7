#include "collective/call_log.hpp"

#include <algorithm>

namespace parley::detail {

void call_log::begin_series(const call_signature& called) {
  if (history_.size() == history_.capacity()) make_room();
  constexpr std::uint64_t golden_ratio = 0x9e3779b97f4a7c15;
  const auto [size, rest] = called.words();
  hash_ = ((std::rotl(hash_, 29) + count_) ^ (size * golden_ratio + rest)) * golden_ratio;
  history_.push_back({count_, hash_, called});
  last_ = called;
  last_short_hash_ = called.short_hash();
}

void call_log::make_room() {
  constexpr std::size_t least_kept = std::size_t{1} << number_bits;
  constexpr std::size_t worth_trimming = 64;
  if (history_.size() < worth_trimming) return;
  const series* const needed = find(history_, confirmed_);
  auto unneeded = static_cast<std::size_t>(needed != nullptr ? needed - history_.data() : 0);
  if (history_.size() >= 2 * least_kept) unneeded = std::max(unneeded, least_kept);
  // Moving more than it frees would take quadratic time.
  if (unneeded < history_.size() / 2) return;
  history_.erase(history_.begin(), history_.begin() + static_cast<std::ptrdiff_t>(unneeded));
}

const call_log::series* call_log::find(std::span<const series> all, std::uint64_t number) noexcept {
  const auto later = std::ranges::upper_bound(all, number, {}, &series::first);
  return later != all.begin() ? &*std::prev(later) : nullptr;
}

}  // namespace parley::detail
