#include "mpi/element_types.hpp"

#include <complex>
#include <cstddef>
#include <cstring>
#include <functional>

namespace parley::mpi {
namespace {

using experimental::fold_function;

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

template <class T>
fold_function fold_of_scalar(MPI_Op operation) {
  if constexpr (std::is_integral_v<T>) {
    using bits = std::make_unsigned_t<T>;
    if (operation == MPI_LAND) return fold_each<bits, std::logical_and<>>;
    if (operation == MPI_LOR) return fold_each<bits, std::logical_or<>>;
    if (operation == MPI_LXOR) return fold_each<bits, exactly_one>;
  } else if constexpr (!std::is_floating_point_v<T>) {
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

layout basic_layout(MPI_Aint size, MPI_Aint alignment) {
  layout made;
  made.size = made.upper = made.true_upper = size;
  made.elements = 1;
  made.alignment = alignment;
  return made;
}

template <class T>
layout layout_of_scalar() {
  return basic_layout(sizeof(T), alignof(T));
}

template <class Value, class Index>
layout layout_of_pair() {
  using whole = located<Value, Index>;
  return compose({{share(layout_of_scalar<Value>())},
                  {share(layout_of_scalar<Index>()), offsetof(whole, index)}},
                 true);
}

template <class T>
element_type scalar(MPI_Datatype handle, const char* name, type_family family) {
  return {handle,
          name,
          family,
          sizeof(T),
          std::is_arithmetic_v<T> ? std::optional(experimental::number_kind_of<T>) : std::nullopt,
          layout_of_scalar<T>,
          fold_of_scalar<T>};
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
      scalar<wchar_t>(NAMED(MPI_WCHAR), text),
      scalar<unsigned char>(NAMED(MPI_PACKED), text),
      scalar<unsigned char>(NAMED(MPI_BYTE), byte),
      scalar<signed char>(NAMED(MPI_SIGNED_CHAR), integer),
      scalar<unsigned char>(NAMED(MPI_UNSIGNED_CHAR), integer),
      scalar<short>(NAMED(MPI_SHORT), integer),
      scalar<unsigned short>(NAMED(MPI_UNSIGNED_SHORT), integer),
      scalar<int>(NAMED(MPI_INT), integer),
      scalar<unsigned>(NAMED(MPI_UNSIGNED), integer),
      scalar<long>(NAMED(MPI_LONG), integer),
      scalar<unsigned long>(NAMED(MPI_UNSIGNED_LONG), integer),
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
      scalar<std::int32_t>(NAMED(MPI_INTEGER), integer),
      scalar<std::int8_t>(NAMED(MPI_INTEGER1), integer),
      scalar<std::int16_t>(NAMED(MPI_INTEGER2), integer),
      scalar<std::int32_t>(NAMED(MPI_INTEGER4), integer),
      scalar<std::int64_t>(NAMED(MPI_INTEGER8), integer),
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
