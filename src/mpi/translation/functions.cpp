// The functions that follow from their prototypes, and the few plain ones that do not.
#include "mpi/translation/arguments.hpp"

namespace parley::mpi::translation {
namespace {

[[gnu::constructor]] void announce_abi() {
  other_abis::in_use() = {abi::name, abi::show_handle, abi::error_code::outward(MPI_ERR_SPAWN)};
}

/// Two constructors record constants among their integers.
void translate_contents(MPI_Datatype type, int* integers) {
  MPI_Count count = 0;
  MPI_Count unused = 0;
  int combiner = 0;
  native::MPI_Type_get_envelope_c(type, &count, &unused, &unused, &unused, &combiner);
  if (combiner != MPI_COMBINER_SUBARRAY && combiner != MPI_COMBINER_DARRAY) return;
  int& order = integers[count - 1];
  order = abi::order::outward(order);
  if (combiner == MPI_COMBINER_SUBARRAY) return;
  // Before the order come the distributions, their arguments and the grid.
  const int dimensions = integers[2];
  int* const distributions = &order - 3 * dimensions;
  int* const lengths = distributions + dimensions;
  std::transform(distributions, lengths, distributions, abi::distribution::outward);
  std::transform(lengths, lengths + dimensions, lengths, abi::block_length::outward);
}

}  // namespace

#include "functions.inc"

EXPORTED(int, MPI_Pcontrol, (int /*level*/, ...)) { return MPI_SUCCESS; }

// The standard's answer for an ABI that is not its own.
EXPORTED(int, MPI_Abi_get_version, (int* abi_major, int* abi_minor)) {
  const int code = native::MPI_Abi_get_version(abi_major, abi_minor);
  if (code == MPI_SUCCESS) *abi_major = *abi_minor = -1;
  return abi::error_code::outward(code);
}

EXPORTED(int, MPI_Type_get_contents,
         (abi::datatype::foreign datatype, int max_integers, int max_addresses, int max_datatypes,
          int* integers, MPI_Aint* addresses, abi::datatype::foreign* datatypes)) {
  return translated("MPI_Type_get_contents", [&] {
    MPI_Datatype type = abi::datatype::inward(datatype);
    const int code = native::MPI_Type_get_contents(
        type, max_integers, max_addresses, max_datatypes, integers, addresses,
        out_array<abi::datatype>(datatypes, max_datatypes));
    if (code == MPI_SUCCESS) translate_contents(type, integers);
    return code;
  });
}

EXPORTED(int, MPI_Type_get_contents_c,
         (abi::datatype::foreign datatype, MPI_Count max_integers, MPI_Count max_addresses,
          MPI_Count max_large_counts, MPI_Count max_datatypes, int* integers, MPI_Aint* addresses,
          MPI_Count* large_counts, abi::datatype::foreign* datatypes)) {
  return translated("MPI_Type_get_contents_c", [&] {
    MPI_Datatype type = abi::datatype::inward(datatype);
    const int code = native::MPI_Type_get_contents_c(
        type, max_integers, max_addresses, max_large_counts, max_datatypes, integers, addresses,
        large_counts, out_array<abi::datatype>(datatypes, max_datatypes));
    if (code == MPI_SUCCESS) translate_contents(type, integers);
    return code;
  });
}

}  // namespace parley::mpi::translation
