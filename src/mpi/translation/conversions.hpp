#pragma once

#include <mpi.h>

#include <algorithm>
#include <climits>
#include <cstdint>
#include <tuple>

#include "mpi/handles.hpp"

// What an ABI's rules are made of. A rule has the types `foreign`, the program's, and `native`,
// Parley's. `inward` and `outward` convert a value. A bad value stays bad, so that Parley refuses
// it.
namespace parley::mpi::translation {

template <class Native>
struct counterparts {
  unsigned foreign;
  Native native;
};

/// No constant has it, and no call gives it.
inline constexpr int no_value = INT_MIN;

struct as_it_is {
  using foreign = int;
  using native = int;
  static int inward(int value) noexcept { return value; }
};

struct constant {
  int foreign;
  int native;
};

/// Named constants among numbers that otherwise mean themselves.
template <class Number, constant... Named>
struct constants_among {
  using foreign = Number;
  using native = Number;

  static constexpr Number inward(Number value) noexcept {
    Number result = ((value == Named.native) || ...) ? no_value : value;
    ((result = value == Named.foreign ? Named.native : result), ...);
    return result;
  }

  static constexpr Number outward(Number value) noexcept {
    Number result = value;
    ((result = value == Named.native ? Named.foreign : result), ...);
    return result;
  }
};

template <constant... Named>
using constants = constants_among<int, Named...>;

/// The same where all named ones are negative, and speed matters.
template <constant... Named>
struct negative_constants : constants<Named...> {
  [[gnu::always_inline]] static int inward(int value) noexcept {
    if (value >= 0) [[likely]]
      return value;
    return constants<Named...>::inward(value);
  }

  [[gnu::always_inline]] static int outward(int value) noexcept {
    if (value >= 0) [[likely]]
      return value;
    return constants<Named...>::outward(value);
  }
};

/// Constants that both ABIs number in a row, in the same order.
template <int ForeignFirst, int NativeFirst>
struct shifted {
  using foreign = int;
  using native = int;
  static int inward(int value) noexcept {
    return value >= ForeignFirst ? value - ForeignFirst + NativeFirst : no_value;
  }
  static int outward(int value) noexcept { return value - NativeFirst + ForeignFirst; }
};

template <constant... Bits>
struct flags {
  using foreign = int;
  using native = int;

  static int inward(int value) noexcept {
    const int unknown = value & ~(Bits.foreign | ...);
    return ((value & Bits.foreign ? Bits.native : 0) | ... | (unknown != 0 ? 1 << 30 : 0));
  }
  static int outward(int value) noexcept {
    return ((value & Bits.native ? Bits.foreign : 0) | ...);
  }
};

/// Handles that are integers. Those that Parley makes have twelve low bits of zero and 28 above
/// them, so the other four can be `Mark`. `Rule::predefined()` lists the rest.
template <class Rule, class Native, unsigned Mark>
struct integer_handle {
  using foreign = int;
  using native = Native;

  [[gnu::always_inline]] static Native inward(int handle) noexcept {
    return std::apply(
        [handle](const auto... each) {
          Native found = made_inward(handle);
          std::ignore =
              ((static_cast<unsigned>(handle) == each.foreign && (found = each.native)) || ...);
          return found;
        },
        Rule::predefined());
  }

  [[gnu::always_inline]] static int outward(Native handle) noexcept {
    return std::apply(
        [handle](const auto... each) {
          int found = made_outward(handle);
          ((found = handle == each.native ? static_cast<int>(each.foreign) : found), ...);
          return found;
        },
        Rule::predefined());
  }

  static Native made_inward(int handle) noexcept {
    return reinterpret_cast<Native>(std::uintptr_t{static_cast<unsigned>(handle) ^ Mark} << 12U);
  }

  static int made_outward(const void* handle) noexcept {
    return static_cast<int>(static_cast<unsigned>(bits_of(handle) >> 12U) ^ Mark);
  }
};

}  // namespace parley::mpi::translation
