#include "mpi/datatypes/element_types.hpp"

#include <algorithm>
#include <bit>
#include <complex>
#include <cstddef>
#include <cstring>
#include <functional>

#include "mpi/bindings/other_abis.hpp"
#include "mpi/datatypes/half.hpp"

namespace parley::mpi {
namespace {

using experimental::fold_function;

__extension__ using integer128 = __int128;
#ifdef __SIZEOF_FLOAT128__
using real128 = __float128;
#else
using real128 = long double;
#endif

template <class T>
constexpr bool is_integer = std::is_integral_v<T> || std::is_same_v<T, integer128>;

/// `std::complex` is only for the standard's three types.
template <class Real>
struct complex_of {
  friend complex_of operator+(complex_of left, complex_of right) {
    return {left.real + right.real, left.imaginary + right.imaginary};
  }
  friend complex_of operator*(complex_of left, complex_of right) {
    return {left.real * right.real - left.imaginary * right.imaginary,
            left.real * right.imaginary + left.imaginary * right.real};
  }

  Real real;
  Real imaginary;
};

/// `Parts` numbers make one element, and each is stored as a big-endian `Stored`.
template <class Number, class Stored, std::size_t Parts>
struct external_conversion {
  using stored_bytes = std::array<std::byte, sizeof(Stored)>;

  static stored_bytes turned(stored_bytes bytes) noexcept {
    if (std::endian::native == std::endian::little) std::ranges::reverse(bytes);
    return bytes;
  }

  static bool write(const std::byte* from, std::byte* to, std::size_t count) {
    bool fits = true;
    for (std::size_t index = 0; index < count * Parts; ++index) {
      Number value;
      std::memcpy(&value, from + index * sizeof value, sizeof value);
      // NOLINTNEXTLINE(bugprone-signed-char-misuse): a signed type keeps its sign
      const auto stored = static_cast<Stored>(value);
      if constexpr (sizeof(Stored) < sizeof(Number)) fits = fits && stored == value;
      std::memcpy(to + index * sizeof stored, turned(std::bit_cast<stored_bytes>(stored)).data(),
                  sizeof stored);
    }
    return fits;
  }

  static void read(const std::byte* from, std::byte* to, std::size_t count) {
    for (std::size_t index = 0; index < count * Parts; ++index) {
      stored_bytes bytes;
      std::memcpy(bytes.data(), from + index * bytes.size(), bytes.size());
      const auto value = static_cast<Number>(std::bit_cast<Stored>(turned(bytes)));
      std::memcpy(to + index * sizeof value, &value, sizeof value);
    }
  }
};

template <class Number, class Stored = Number, std::size_t Parts = 1>
constexpr external_form stored_as{sizeof(Stored) * Parts,
                                  external_conversion<Number, Stored, Parts>::write,
                                  external_conversion<Number, Stored, Parts>::read};

template <class T>
constexpr external_form usual_form = stored_as<T>;
template <>
constexpr external_form usual_form<long double> = stored_as<long double, real128>;
template <class Real>
constexpr external_form usual_form<complex_of<Real>> = stored_as<Real, Real, 2>;
template <class Real>
constexpr external_form usual_form<std::complex<Real>> =
    stored_as<Real, std::conditional_t<std::is_same_v<Real, long double>, real128, Real>, 2>;

template <class Value, class Index>
struct located {
  Value value;
  Index index;
};

template <class Value, class Index>
struct [[gnu::packed]] packed_pair {
  Value value;
  Index index;
};

// Messages are packed, so elements are copied in and out.
template <class T, class Combine>
void fold_each(experimental::attachment* /*state*/, const std::byte* left, const std::byte* right,
               std::byte* out, std::size_t bytes) {
  for (std::size_t at = 0; at < bytes; at += sizeof(T)) {
    T first;
    T second;
    std::memcpy(&first, left + at, sizeof(T));
    std::memcpy(&second, right + at, sizeof(T));
    const auto result = static_cast<T>(Combine{}(first, second));
    std::memcpy(out + at, &result, sizeof(T));
  }
}

struct exactly_one {
  bool operator()(auto left, auto right) const { return (left != 0) != (right != 0); }
};

template <bool WantsLeast>
struct extreme_location {
  auto operator()(auto left, auto right) const {
    if (left.value == right.value) return left.index <= right.index ? left : right;
    return (left.value < right.value) == WantsLeast ? left : right;
  }
};

template <bool WantsLeast>
struct extreme {
  auto operator()(auto left, auto right) const {
    return (right < left) == WantsLeast ? right : left;
  }
};

template <class T>
fold_function fold_of_scalar(MPI_Op operation) {
  constexpr bool is_unusual = std::is_same_v<T, half> || std::is_same_v<T, short_float> ||
                              std::is_same_v<T, integer128> || std::is_same_v<T, real128>;
  if constexpr (is_integer<T>) {
    if (operation == MPI_LAND) return fold_each<T, std::logical_and<>>;
    if (operation == MPI_LOR) return fold_each<T, std::logical_or<>>;
    if (operation == MPI_LXOR) return fold_each<T, exactly_one>;
  }
  if constexpr (is_unusual && is_integer<T>) {
    if (operation == MPI_BAND) return fold_each<T, std::bit_and<>>;
    if (operation == MPI_BOR) return fold_each<T, std::bit_or<>>;
    if (operation == MPI_BXOR) return fold_each<T, std::bit_xor<>>;
  }
  if constexpr (is_unusual) {
    if (operation == MPI_MIN) return fold_each<T, extreme<true>>;
    if (operation == MPI_MAX) return fold_each<T, extreme<false>>;
  }
  if constexpr (is_unusual || (std::is_class_v<T> && requires(T value) { value* value; })) {
    if (operation == MPI_SUM) return fold_each<T, std::plus<>>;
    if (operation == MPI_PROD) return fold_each<T, std::multiplies<>>;
  }
  return nullptr;
}

template <class Value, class Index>
fold_function fold_of_pair(MPI_Op operation) {
  return operation == MPI_MINLOC ? fold_each<packed_pair<Value, Index>, extreme_location<true>>
                                 : fold_each<packed_pair<Value, Index>, extreme_location<false>>;
}

template <class T>
layout layout_of_scalar() {
  return basic_layout(sizeof(T), alignof(T));
}

template <class T>
shared_layout member_of_pair() {
  layout made = layout_of_scalar<T>();
  made.element = &*std::ranges::find(element_types(), &fold_of_scalar<T>, &element_type::own_fold);
  return share(std::move(made));
}

template <class Value, class Index>
layout layout_of_pair() {
  using whole = located<Value, Index>;
  return compose({{member_of_pair<Value>()}, {member_of_pair<Index>(), offsetof(whole, index)}},
                 true);
}

template <class T>
element_type scalar(MPI_Datatype handle, const char* name, type_family family,
                    external_form external = usual_form<T>) {
  constexpr bool is_native =
      std::is_arithmetic_v<T> && (sizeof(T) < 16 || std::is_same_v<T, long double>);
  return {handle,
          name,
          family,
          sizeof(T),
          is_native ? std::optional(experimental::number_kind_of<T>) : std::nullopt,
          layout_of_scalar<T>,
          fold_of_scalar<T>,
          external};
}

template <class Value, class Index = int>
element_type pair_of(MPI_Datatype handle, const char* name) {
  return {handle,
          name,
          type_family::pair,
          sizeof(Value) + sizeof(Index),
          std::nullopt,
          layout_of_pair<Value, Index>,
          fold_of_pair<Value, Index>};
}

}  // namespace

std::span<const element_type> element_types() {
  using enum type_family;
#define NAMED(handle) handle, #handle
  static const std::array all{
      scalar<char>(NAMED(MPI_CHAR), integer),  // beyond the standard, as in other libraries
      scalar<wchar_t>(NAMED(MPI_WCHAR), text, stored_as<wchar_t, std::uint16_t>),
      scalar<unsigned char>(NAMED(MPI_PACKED), text),
      scalar<unsigned char>(NAMED(MPI_BYTE), byte),
      scalar<signed char>(NAMED(MPI_SIGNED_CHAR), integer),
      scalar<unsigned char>(NAMED(MPI_UNSIGNED_CHAR), integer),
      scalar<short>(NAMED(MPI_SHORT), integer),
      scalar<unsigned short>(NAMED(MPI_UNSIGNED_SHORT), integer),
      scalar<int>(NAMED(MPI_INT), integer),
      scalar<unsigned>(NAMED(MPI_UNSIGNED), integer),
      scalar<long>(NAMED(MPI_LONG), integer, stored_as<long, std::int32_t>),
      scalar<unsigned long>(NAMED(MPI_UNSIGNED_LONG), integer,
                            stored_as<unsigned long, std::uint32_t>),
      scalar<long long>(MPI_LONG_LONG, "MPI_LONG_LONG_INT", integer),
      scalar<unsigned long long>(NAMED(MPI_UNSIGNED_LONG_LONG), integer),
      scalar<std::int8_t>(NAMED(MPI_INT8_T), integer),
      scalar<std::uint8_t>(NAMED(MPI_UINT8_T), integer),
      scalar<std::int16_t>(NAMED(MPI_INT16_T), integer),
      scalar<std::uint16_t>(NAMED(MPI_UINT16_T), integer),
      scalar<std::int32_t>(NAMED(MPI_INT32_T), integer),
      scalar<std::uint32_t>(NAMED(MPI_UINT32_T), integer),
      scalar<std::int64_t>(NAMED(MPI_INT64_T), integer),
      scalar<std::uint64_t>(NAMED(MPI_UINT64_T), integer),
      scalar<MPI_Aint>(NAMED(MPI_AINT), integer),
      scalar<MPI_Count>(NAMED(MPI_COUNT), integer),
      scalar<MPI_Offset>(NAMED(MPI_OFFSET), integer),
      scalar<float>(NAMED(MPI_FLOAT), floating),
      scalar<double>(NAMED(MPI_DOUBLE), floating),
      scalar<long double>(NAMED(MPI_LONG_DOUBLE), floating),
      scalar<std::uint8_t>(NAMED(MPI_C_BOOL), logical),
      scalar<std::uint8_t>(NAMED(MPI_CXX_BOOL), logical),
      scalar<std::complex<float>>(MPI_C_FLOAT_COMPLEX, "MPI_C_COMPLEX", complex),
      scalar<std::complex<float>>(NAMED(MPI_CXX_FLOAT_COMPLEX), complex),
      scalar<std::complex<double>>(NAMED(MPI_C_DOUBLE_COMPLEX), complex),
      scalar<std::complex<double>>(NAMED(MPI_CXX_DOUBLE_COMPLEX), complex),
      scalar<std::complex<long double>>(NAMED(MPI_C_LONG_DOUBLE_COMPLEX), complex),
      scalar<std::complex<long double>>(NAMED(MPI_CXX_LONG_DOUBLE_COMPLEX), complex),
      pair_of<float>(NAMED(MPI_FLOAT_INT)),
      pair_of<double>(NAMED(MPI_DOUBLE_INT)),
      pair_of<long>(NAMED(MPI_LONG_INT)),
      pair_of<int>(NAMED(MPI_2INT)),
      pair_of<short>(NAMED(MPI_SHORT_INT)),
      pair_of<long double>(NAMED(MPI_LONG_DOUBLE_INT)),
      // C programs use Fortran's too. They have the sizes that gfortran gives them.
      scalar<char>(NAMED(MPI_CHARACTER), text),
      scalar<std::int32_t>(NAMED(MPI_LOGICAL), logical),
      scalar<std::int8_t>(NAMED(MPI_LOGICAL1), logical),
      scalar<std::int16_t>(NAMED(MPI_LOGICAL2), logical),
      scalar<std::int32_t>(NAMED(MPI_LOGICAL4), logical),
      scalar<std::int64_t>(NAMED(MPI_LOGICAL8), logical),
      scalar<integer128>(NAMED(MPI_LOGICAL16), logical),
      scalar<std::int32_t>(NAMED(MPI_INTEGER), integer),
      scalar<std::int8_t>(NAMED(MPI_INTEGER1), integer),
      scalar<std::int16_t>(NAMED(MPI_INTEGER2), integer),
      scalar<std::int32_t>(NAMED(MPI_INTEGER4), integer),
      scalar<std::int64_t>(NAMED(MPI_INTEGER8), integer),
      scalar<integer128>(NAMED(MPI_INTEGER16), integer),
      scalar<half>(other_abis::float16, "MPIX_C_FLOAT16", floating),
      scalar<short_float>(other_abis::bfloat16, "MPIX_BFLOAT16", floating),
      scalar<half>(NAMED(MPI_REAL2), floating),
      scalar<complex_of<half>>(NAMED(MPI_COMPLEX4), complex),
      scalar<real128>(NAMED(MPI_REAL16), floating),
      scalar<complex_of<real128>>(NAMED(MPI_COMPLEX32), complex),
      scalar<float>(NAMED(MPI_REAL), floating),
      scalar<float>(NAMED(MPI_REAL4), floating),
      scalar<double>(NAMED(MPI_REAL8), floating),
      scalar<double>(NAMED(MPI_DOUBLE_PRECISION), floating),
      scalar<std::complex<float>>(NAMED(MPI_COMPLEX), complex),
      scalar<std::complex<float>>(NAMED(MPI_COMPLEX8), complex),
      scalar<std::complex<double>>(NAMED(MPI_COMPLEX16), complex),
      scalar<std::complex<double>>(NAMED(MPI_DOUBLE_COMPLEX), complex),
      pair_of<std::int32_t>(NAMED(MPI_2INTEGER)),
      pair_of<float, float>(NAMED(MPI_2REAL)),
      pair_of<double, double>(NAMED(MPI_2DOUBLE_PRECISION)),
  };
#undef NAMED
  return all;
}

}  // namespace parley::mpi
