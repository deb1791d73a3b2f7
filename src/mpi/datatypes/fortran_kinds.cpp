// The predefined datatypes that a program finds by their properties.
#include <limits>
#include <map>

#include "mpi/datatypes/datatype.hpp"
#include "mpi/datatypes/element_types.hpp"

namespace parley::mpi {
namespace {

/// One of gfortran's kinds: its decimal precision and range, and its types.
struct fortran_kind {
  int precision;
  int range;
  MPI_Datatype plain;
  MPI_Datatype complex = MPI_DATATYPE_NULL;
};

const std::array<fortran_kind, 5> integer_kinds{{{0, 2, MPI_INTEGER1},
                                                 {0, 4, MPI_INTEGER2},
                                                 {0, 9, MPI_INTEGER4},
                                                 {0, 18, MPI_INTEGER8},
                                                 {0, 38, MPI_INTEGER16}}};

const std::array<fortran_kind, 4> real_kinds{
    {{6, 37, MPI_REAL4, MPI_COMPLEX8},
     {15, 307, MPI_REAL8, MPI_COMPLEX16},
     {std::numeric_limits<long double>::digits10, 4931, MPI_LONG_DOUBLE, MPI_C_LONG_DOUBLE_COMPLEX},
     {33, 4931, MPI_REAL16, MPI_COMPLEX32}}};

/// The same arguments give the same handle, which lives as long as the process.
MPI_Datatype type_of_kind(int combiner, std::vector<int> arguments) {
  const bool is_integer = combiner == MPI_COMBINER_F90_INTEGER;
  const int precision = is_integer ? MPI_UNDEFINED : arguments.front();
  const int range = arguments.back();
  if (precision == MPI_UNDEFINED && range == MPI_UNDEFINED)
    refuse(MPI_ERR_ARG, "neither a precision nor a range is given");
  static std::mutex mutex;
  static std::map<std::pair<int, std::vector<int>>, datatype_hold> known;
  const thread_lock held(mutex);
  datatype_hold& made = known[{combiner, arguments}];
  if (made) return made.get();
  for (const fortran_kind& each :
       is_integer ? std::span<const fortran_kind>(integer_kinds) : real_kinds) {
    if (each.precision < precision || each.range < range) continue;
    MPI_Datatype like = combiner == MPI_COMBINER_F90_COMPLEX ? each.complex : each.plain;
    datatype& added =
        type_of(make_datatype(*type_of(like).shape, {combiner, std::move(arguments)}));
    added.is_committed = added.is_predefined = true;
    made = std::exchange(added.held_by_program, {}).front();
    return made.get();
  }
  refuse(MPI_ERR_ARG, "Fortran has no kind with that precision and range");
}

}  // namespace

extern "C" {

int MPI_Type_create_f90_integer(int r, MPI_Datatype* newtype) {
  return guarded(__func__,
                 [&] { at(newtype, "newtype") = type_of_kind(MPI_COMBINER_F90_INTEGER, {r}); });
}

int MPI_Type_create_f90_real(int p, int r, MPI_Datatype* newtype) {
  return guarded(__func__, [&] {
    at(newtype, "newtype") = type_of_kind(MPI_COMBINER_F90_REAL, {p, r});
  });
}

int MPI_Type_create_f90_complex(int p, int r, MPI_Datatype* newtype) {
  return guarded(__func__, [&] {
    at(newtype, "newtype") = type_of_kind(MPI_COMBINER_F90_COMPLEX, {p, r});
  });
}

// For a pair that has no name, the standard lets the answer be null.
int MPI_Type_get_value_index(MPI_Datatype value_type, MPI_Datatype index_type,
                             MPI_Datatype* pair_type) {
  return guarded(__func__, [&] {
    static const std::map<std::pair<MPI_Datatype, MPI_Datatype>, MPI_Datatype> named{
        {{MPI_FLOAT, MPI_INT}, MPI_FLOAT_INT},
        {{MPI_DOUBLE, MPI_INT}, MPI_DOUBLE_INT},
        {{MPI_LONG, MPI_INT}, MPI_LONG_INT},
        {{MPI_INT, MPI_INT}, MPI_2INT},
        {{MPI_SHORT, MPI_INT}, MPI_SHORT_INT},
        {{MPI_LONG_DOUBLE, MPI_INT}, MPI_LONG_DOUBLE_INT},
        {{MPI_REAL, MPI_REAL}, MPI_2REAL},
        {{MPI_DOUBLE_PRECISION, MPI_DOUBLE_PRECISION}, MPI_2DOUBLE_PRECISION},
        {{MPI_INTEGER, MPI_INTEGER}, MPI_2INTEGER}};
    type_of(value_type, "value_type");
    type_of(index_type, "index_type");
    const auto found = named.find({value_type, index_type});
    at(pair_type, "pair_type") = found != named.end() ? found->second : MPI_DATATYPE_NULL;
  });
}

int MPI_Type_match_size(int typeclass, int size, MPI_Datatype* datatype) {
  return guarded(__func__, [&] {
    const type_family family = typeclass == MPI_TYPECLASS_INTEGER ? type_family::integer
                               : typeclass == MPI_TYPECLASS_REAL  ? type_family::floating
                                                                  : type_family::complex;
    at(datatype, "datatype") = MPI_DATATYPE_NULL;
    for (const element_type& each : element_types()) {
      if (each.family == family && std::cmp_equal(each.size, size)) *datatype = each.handle;
    }
    if (*datatype == MPI_DATATYPE_NULL || typeclass < MPI_TYPECLASS_INTEGER ||
        typeclass > MPI_TYPECLASS_COMPLEX) {
      refuse(MPI_ERR_ARG, "typeclass {} has no type of size {}", typeclass, size);
    }
  });
}

}  // extern "C"
}  // namespace parley::mpi
