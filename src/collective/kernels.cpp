// The built-in operations, written once with the compiler's vector types.
#include "collective/kernels.hpp"

namespace parley::detail {
namespace {

/// Combines as many whole `Lanes` as there are from `at` on, and returns where they end.
template <builtin Which, class Lanes>
[[gnu::always_inline]] inline std::size_t fold_lanes(const std::byte* left, const std::byte* right,
                                                     std::byte* out, std::size_t at,
                                                     std::size_t bytes) noexcept {
  for (; bytes - at >= sizeof(Lanes); at += sizeof(Lanes)) {
    Lanes first;
    Lanes second;
    std::memcpy(&first, left + at, sizeof(Lanes));
    std::memcpy(&second, right + at, sizeof(Lanes));
    if constexpr (Which == builtin::sum) first += second;
    if constexpr (Which == builtin::product) first *= second;
    if constexpr (Which == builtin::min) first = second < first ? second : first;
    if constexpr (Which == builtin::max) first = first < second ? second : first;
    if constexpr (Which == builtin::bit_and) first &= second;
    if constexpr (Which == builtin::bit_or) first |= second;
    if constexpr (Which == builtin::bit_xor) first ^= second;
    std::memcpy(out + at, &first, sizeof(Lanes));
  }
  return at;
}

template <class T, std::size_t Width>
struct vector_of {
  using type [[gnu::vector_size(Width)]] = T;
};

// Integers go as vectors of one, which are not promoted to `int` and so cannot overflow.
template <builtin Which, class T>
[[gnu::always_inline]] inline std::size_t fold_singly(const std::byte* left, const std::byte* right,
                                                      std::byte* out, std::size_t at,
                                                      std::size_t bytes) noexcept {
  if constexpr (std::is_integral_v<T>) {
    return fold_lanes<Which, typename vector_of<T, sizeof(T)>::type>(left, right, out, at, bytes);
  } else {
    return fold_lanes<Which, T>(left, right, out, at, bytes);
  }
}

// From this size on it pays to start with a few elements, so that no store straddles two lines.
constexpr std::size_t shortest_aligned_fold = 2048;

template <builtin Which, class T, std::size_t Width>
[[gnu::always_inline]] inline void fold_all(const std::byte* left, const std::byte* right,
                                            std::byte* out, std::size_t bytes) noexcept {
  std::size_t at = 0;
  if constexpr (!std::is_same_v<T, long double>) {
    using narrow = typename vector_of<T, 16>::type;
    if constexpr (Width > sizeof(narrow)) {
      if (bytes >= shortest_aligned_fold) {
        const std::size_t ahead = -reinterpret_cast<std::uintptr_t>(out) % Width;
        at = fold_lanes<Which, narrow>(left, right, out, at, ahead);
        at = fold_singly<Which, T>(left, right, out, at, ahead);
      }
      at = fold_lanes<Which, typename vector_of<T, Width>::type>(left, right, out, at, bytes);
    }
    at = fold_lanes<Which, narrow>(left, right, out, at, bytes);
  }
  fold_singly<Which, T>(left, right, out, at, bytes);
}

template <builtin Which, class T>
void fold_baseline(attachment* /*state*/, const std::byte* left, const std::byte* right,
                   std::byte* out, std::size_t bytes) {
  fold_all<Which, T, 16>(left, right, out, bytes);
}

#if defined(__x86_64__)
template <builtin Which, class T>
[[gnu::target("avx2")]] void fold_avx2(attachment* /*state*/, const std::byte* left,
                                       const std::byte* right, std::byte* out, std::size_t bytes) {
  fold_all<Which, T, 32>(left, right, out, bytes);
}

template <builtin Which, class T>
[[gnu::target("avx512f,avx512bw,avx512dq,avx512vl")]] void fold_avx512(attachment* /*state*/,
                                                                       const std::byte* left,
                                                                       const std::byte* right,
                                                                       std::byte* out,
                                                                       std::size_t bytes) {
  fold_all<Which, T, 64>(left, right, out, bytes);
}
#endif

template <builtin Which, class T>
fold_function kernel_for([[maybe_unused]] instruction_set allowed) noexcept {
#if defined(__x86_64__)
  if (allowed == instruction_set::avx512) return fold_avx512<Which, T>;
  if (allowed == instruction_set::avx2) return fold_avx2<Which, T>;
#endif
  return fold_baseline<Which, T>;
}

// Only comparisons care for the sign: the rest wrap around to the same bits.
template <builtin Which, class Unsigned>
fold_function integer_kernel(number_kind kind, instruction_set allowed) noexcept {
  if constexpr (Which == builtin::min || Which == builtin::max) {
    if (kind == number_kind::signed_integer) {
      return kernel_for<Which, std::make_signed_t<Unsigned>>(allowed);
    }
  }
  return kernel_for<Which, Unsigned>(allowed);
}

template <builtin Which>
fold_function arithmetic_kernel(number_kind kind, std::size_t size,
                                instruction_set allowed) noexcept {
  if (kind == number_kind::floating) {
    if (size == sizeof(double)) return kernel_for<Which, double>(allowed);
    if (size == sizeof(float)) return kernel_for<Which, float>(allowed);
    return fold_baseline<Which, long double>;
  }
  switch (size) {
    case 1: return integer_kernel<Which, std::uint8_t>(kind, allowed);
    case 2: return integer_kernel<Which, std::uint16_t>(kind, allowed);
    case 4: return integer_kernel<Which, std::uint32_t>(kind, allowed);
    default: return integer_kernel<Which, std::uint64_t>(kind, allowed);
  }
}

}  // namespace

instruction_set best_instruction_set() noexcept {
#if defined(__x86_64__)
  // The CPUs without VBMI2 slow their clock for these vectors. Those with it have the other parts.
  if (__builtin_cpu_supports("avx512vbmi2")) return instruction_set::avx512;
  if (__builtin_cpu_supports("avx2")) return instruction_set::avx2;
#endif
  return instruction_set::baseline;
}

fold_function builtin_fold(builtin which, number_kind kind, std::size_t element_size,
                           instruction_set allowed) noexcept {
  switch (which) {
    case builtin::sum: return arithmetic_kernel<builtin::sum>(kind, element_size, allowed);
    case builtin::product: return arithmetic_kernel<builtin::product>(kind, element_size, allowed);
    case builtin::min: return arithmetic_kernel<builtin::min>(kind, element_size, allowed);
    case builtin::max: return arithmetic_kernel<builtin::max>(kind, element_size, allowed);
    case builtin::bit_and: return kernel_for<builtin::bit_and, std::uint8_t>(allowed);
    case builtin::bit_or: return kernel_for<builtin::bit_or, std::uint8_t>(allowed);
    default: return kernel_for<builtin::bit_xor, std::uint8_t>(allowed);
  }
}

reduction builtin_reduction(builtin which, number_kind kind, std::size_t element_size) noexcept {
  return {.fold = builtin_fold(which, kind, element_size, best_instruction_set()),
          .identity = static_cast<std::uint16_t>((static_cast<unsigned>(which) + 1) << 8U |
                                                 static_cast<unsigned>(kind)),
          .commutes = true};
}

}  // namespace parley::detail
