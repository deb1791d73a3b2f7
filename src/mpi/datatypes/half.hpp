#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>

namespace parley::mpi {

/// IEEE 754's real of 16 bits, which not every compiler has. It computes as a `float`.
class half {
 public:
  half() = default;

  // A significand that rounds up to the next power of two carries into the exponent.
  half(float value) noexcept : bits_(std::signbit(value) ? sign : 0) {
    const float size = std::min(std::fabs(value), 65536.0F);
    if (std::isnan(value)) {
      bits_ |= infinity | hidden_bit / 2;
    } else {
      const int exponent = std::max(std::ilogb(size), least_exponent);
      const auto significand = static_cast<int>(std::nearbyint(std::ldexp(size, 10 - exponent)));
      bits_ |= static_cast<std::uint16_t>((exponent - least_exponent) * hidden_bit + significand);
    }
  }

  operator float() const noexcept {
    const int field = (bits_ & infinity) / hidden_bit;
    const int fraction = bits_ % hidden_bit;
    float size = std::ldexp(static_cast<float>(field == 0 ? fraction : hidden_bit + fraction),
                            std::max(field, 1) - 1 + least_exponent - 10);
    if ((bits_ & infinity) == infinity) size = fraction == 0 ? INFINITY : NAN;
    return (bits_ & sign) != 0 ? -size : size;
  }

 private:
  static constexpr std::uint16_t sign = 0x8000;
  static constexpr std::uint16_t infinity = 0x7c00;
  static constexpr std::uint16_t hidden_bit = 0x400;
  static constexpr int least_exponent = -14;

  std::uint16_t bits_;
};

/// The upper half of a `float`, known as bfloat16.
class short_float {
 public:
  short_float() = default;

  // It rounds to the nearest, and a tie to an even significand.
  short_float(float value) noexcept {
    const auto all = std::bit_cast<std::uint32_t>(value);
    bits_ = std::isnan(value) ? all >> 16U | 0x40U : (all + 0x7fffU + (all >> 16U & 1U)) >> 16U;
  }

  operator float() const noexcept { return std::bit_cast<float>(std::uint32_t{bits_} << 16U); }

 private:
  std::uint16_t bits_;
};

}  // namespace parley::mpi
