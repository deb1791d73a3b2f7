// What MPI 3 removed and MPICH has kept. Old programs in Fortran use it.
#include <optional>
#include <vector>

#include "mpi/translation/arguments.hpp"

namespace parley::mpi::translation {
namespace {

using type_in = in<abi::datatype>;
using type_out = out<abi::datatype>;

/// The markers among `types` set the bounds of the rest.
int make_structure(int count, const int* lengths, const MPI_Aint* places, const int* types,
                   int* newtype) {
  const auto is_marker = [](int type) {
    return type == abi::datatype::lower_bound || type == abi::datatype::upper_bound;
  };
  if (count <= 0 || !lengths || !places || !types ||
      std::none_of(types, types + count, is_marker)) {
    return native::MPI_Type_create_struct(count, lengths, places,
                                          in_array<abi::datatype>(types, count), type_out(newtype));
  }
  std::vector<int> data_lengths(lengths, lengths + count);
  std::vector<MPI_Datatype> data_types;
  std::optional<MPI_Aint> lower;
  std::optional<MPI_Aint> upper;
  for (int index = 0; index < count; ++index) {
    const int type = types[index];
    const MPI_Aint place = places[index];
    data_types.push_back(is_marker(type) ? MPI_BYTE : abi::datatype::inward(type));
    if (!is_marker(type) || std::exchange(data_lengths[index], 0) == 0) continue;
    if (type == abi::datatype::lower_bound) lower = std::min(place, lower.value_or(place));
    if (type == abi::datatype::upper_bound) upper = std::max(place, upper.value_or(place));
  }
  MPI_Datatype data = MPI_DATATYPE_NULL;
  int code =
      native::MPI_Type_create_struct(count, data_lengths.data(), places, data_types.data(), &data);
  if (code != MPI_SUCCESS) return code;
  MPI_Aint first = 0;
  MPI_Aint extent = 0;
  native::MPI_Type_get_extent(data, &first, &extent);
  code = native::MPI_Type_create_resized(data, lower.value_or(first),
                                         upper.value_or(first + extent) - lower.value_or(first),
                                         type_out(newtype));
  native::MPI_Type_free(&data);
  return code;
}

}  // namespace

#define RENAMED(name, successor, parameters, arguments) \
  EXPORTED(int, name, parameters) { return abi::error_code::outward(native::successor arguments); }

RENAMED(MPI_Address, MPI_Get_address, (void* location, MPI_Aint* address), (location, address))
RENAMED(MPI_Errhandler_get, MPI_Comm_get_errhandler, (int comm, int* errhandler),
        (in<abi::comm>(comm), out<abi::errhandler>(errhandler)))
RENAMED(MPI_Errhandler_set, MPI_Comm_set_errhandler, (int comm, int errhandler),
        (in<abi::comm>(comm), in<abi::errhandler>(errhandler)))
RENAMED(MPI_Type_hvector, MPI_Type_create_hvector,
        (int count, int length, MPI_Aint stride, int oldtype, int* newtype),
        (count, length, stride, type_in(oldtype), type_out(newtype)))
RENAMED(MPI_Type_hindexed, MPI_Type_create_hindexed,
        (int count, int* lengths, MPI_Aint* places, int oldtype, int* newtype),
        (count, lengths, places, type_in(oldtype), type_out(newtype)))

#undef RENAMED

EXPORTED(int, MPI_Type_create_struct,
         (int count, const int* lengths, const MPI_Aint* places, const int* types, int* newtype)) {
  return translated("MPI_Type_create_struct",
                    [&] { return make_structure(count, lengths, places, types, newtype); });
}

EXPORTED(int, MPI_Type_struct,
         (int count, const int* lengths, const MPI_Aint* places, const int* types, int* newtype)) {
  return exported_MPI_Type_create_struct(count, lengths, places, types, newtype);
}

EXPORTED(int, MPI_Type_extent, (int datatype, MPI_Aint* extent)) {
  MPI_Aint lower = 0;
  return abi::error_code::outward(native::MPI_Type_get_extent(type_in(datatype), &lower, extent));
}

EXPORTED(int, MPI_Type_lb, (int datatype, MPI_Aint* lower)) {
  MPI_Aint extent = 0;
  return abi::error_code::outward(native::MPI_Type_get_extent(type_in(datatype), lower, &extent));
}

EXPORTED(int, MPI_Type_ub, (int datatype, MPI_Aint* upper)) {
  MPI_Aint lower = 0;
  const int code = native::MPI_Type_get_extent(type_in(datatype), &lower, upper);
  if (code == MPI_SUCCESS) *upper += lower;
  return abi::error_code::outward(code);
}

}  // namespace parley::mpi::translation
