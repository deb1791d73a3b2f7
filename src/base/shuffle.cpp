#include "base/shuffle.hpp"

#include <array>
#include <chrono>
#include <thread>

#include "base/hash.hpp"

namespace parley::detail::shuffle {
namespace {

terms current;

}  // namespace

std::atomic<bool> is_active{false};

void begin(const terms& chosen) noexcept {
  current = chosen;
  is_active = true;
}

void end() noexcept { is_active = false; }

duration delay(point at, std::initializer_list<std::uint64_t> facts) noexcept {
  const std::uint64_t place =
      static_cast<std::uint64_t>(at) << 32U | static_cast<std::uint32_t>(current.rank);
  const double uniform =
      static_cast<double>(siphash({current.seed, place}, facts) >> 11U) * 0x1p-53;
  return std::chrono::ceil<duration>(current.longest_delay * (uniform * uniform * uniform));
}

void pause_sometimes(point at) noexcept {
  static constinit thread_local std::array<std::uint64_t, 4> calls{};
  const std::uint64_t call = calls.at(static_cast<std::size_t>(at))++;
  // Three quarters of the delays are below this share of the longest.
  constexpr double upper_quartile = 0.75 * 0.75 * 0.75;
  const duration length = delay(at, {call});
  if (length > current.longest_delay * upper_quartile) std::this_thread::sleep_for(length);
}

}  // namespace parley::detail::shuffle
