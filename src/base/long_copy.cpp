#include <array>
#include <cstdint>
#include <cstring>

#include "base/core_distance.hpp"
#include "parley/layout.hpp"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

namespace parley::detail {

#if defined(__x86_64__)
namespace {

constexpr std::size_t line_size = 64;

// Between these sizes glibc copies with `rep movsb`. On AMD's processors that is up to five times
// slower than a loop if the two addresses are aligned differently, as a ring and a buffer are.
constexpr std::size_t shortest_string_copy = 2048;
constexpr std::size_t longest_string_copy = std::size_t{1} << 20U;

const bool has_slow_string_copies = [] {
  __builtin_cpu_init();
  return __builtin_cpu_is("amd") && __builtin_cpu_supports("avx2");
}();

template <std::size_t Lines>
[[gnu::target("avx2")]] void copy_some(std::byte* to, const std::byte* from) noexcept {
  __m256i halves[2 * Lines];  // NOLINT(modernize-avoid-c-arrays): `array` drops the attributes
  for (std::size_t index = 0; index < 2 * Lines; ++index) {
    halves[index] = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from) + index);
  }
  for (std::size_t index = 0; index < 2 * Lines; ++index) {
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(to) + index, halves[index]);
  }
}

[[gnu::target("avx2")]] void copy_lines(std::byte* to, const std::byte* from,
                                        std::size_t size) noexcept {
  constexpr std::size_t lines = 4;
  constexpr std::size_t step = lines * line_size;
  copy_some<1>(to, from);
  std::size_t done = line_size - reinterpret_cast<std::uintptr_t>(to) % line_size;
  for (; done + step < size; done += step) {
    copy_some<lines>(to + done, from + done);
    asm("" : "+r"(done));  // or the compiler makes a `memcpy` of the loop
  }
  copy_some<lines>(to + size - step, from + size - step);
}

}  // namespace
#endif

void copy_long(std::byte* to, const std::byte* from, std::size_t size) noexcept {
#if defined(__x86_64__)
  if (size >= shortest_string_copy && size <= longest_string_copy && has_slow_string_copies) {
    return copy_lines(to, from, size);
  }
#endif
  std::memcpy(to, from, size);
}

void stream_bytes(std::byte* to, bytes_view from) noexcept {
#if defined(__x86_64__)
  const auto stream_line = [](std::byte* line, const std::byte* source) {
    for (std::size_t part = 0; part < line_size / sizeof(__m128i); ++part) {
      _mm_stream_si128(reinterpret_cast<__m128i*>(line) + part,
                       _mm_loadu_si128(reinterpret_cast<const __m128i*>(source) + part));
    }
  };
  std::size_t done = 0;
  for (; done + line_size <= from.size(); done += line_size) stream_line(to + done, &from[done]);
  if (done < from.size()) {
    std::array<std::byte, line_size> last{};
    std::memcpy(last.data(), &from[done], from.size() - done);
    stream_line(to + done, last.data());
  }
  _mm_sfence();
#else
  std::memcpy(to, from.data(), from.size());
#endif
}

}  // namespace parley::detail
