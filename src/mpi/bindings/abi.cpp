// What a binding may ask about the ABI. Fortran's types are fixed at gfortran's defaults.
#include <algorithm>
#include <cctype>

#include "mpi/datatypes/element_types.hpp"
#include "mpi/environment/errors.hpp"
#include "mpi/info/info.hpp"

namespace parley::mpi {
namespace {

std::string has_type_named(std::string name) {
  for (char& each : name) each = static_cast<char>(std::toupper(each));
  const auto is_it = [&](const element_type& each) { return name == each.name; };
  return std::ranges::any_of(element_types(), is_it) ? "true" : "false";
}

hint_list fortran_facts() {
  hint_list facts{{"mpi_logical_size", "4"},
                  {"mpi_integer_size", "4"},
                  {"mpi_real_size", "4"},
                  {"mpi_double_precision_size", "8"}};
  for (const std::string type :
       {"logical1", "logical2", "logical4", "logical8", "logical16", "integer1", "integer2",
        "integer4", "integer8", "integer16", "real2", "real4", "real8", "real16", "complex4",
        "complex8", "complex16", "complex32", "double_complex"}) {
    facts.emplace_back("mpi_" + type + "_supported", has_type_named("mpi_" + type));
  }
  return facts;
}

int refuse_fortran_facts(const char* call) {
  return guarded(call,
                 [] { refuse(MPI_ERR_ABI, "Fortran's types are fixed at gfortran's defaults"); });
}

}  // namespace

extern "C" {

int MPI_Abi_get_version(int* abi_major, int* abi_minor) {
  return guarded(__func__, [&] {
    at(abi_major, "abi_major") = MPI_ABI_VERSION;
    at(abi_minor, "abi_minor") = MPI_ABI_SUBVERSION;
  });
}

int MPI_Abi_get_info(MPI_Info* info) {
  return guarded(__func__, [&] {
    MPI_Info& made = at(info, "info");
    made = make_info({{"mpi_aint_size", std::to_string(sizeof(MPI_Aint))},
                      {"mpi_count_size", std::to_string(sizeof(MPI_Count))},
                      {"mpi_offset_size", std::to_string(sizeof(MPI_Offset))}});
  });
}

int MPI_Abi_get_fortran_info(MPI_Info* info) {
  return guarded(__func__, [&] {
    MPI_Info& made = at(info, "info");
    made = make_info(fortran_facts());
  });
}

int MPI_Abi_get_fortran_booleans(int logical_size, void* logical_true, void* logical_false,
                                 int* is_set) {
  return guarded(__func__, [&] {
    at(is_set, "is_set") = logical_size == sizeof(MPI_Fint);
    if (*is_set == 0) return;
    at(static_cast<MPI_Fint*>(logical_true), "logical_true") = 1;
    at(static_cast<MPI_Fint*>(logical_false), "logical_false") = 0;
  });
}

int MPI_Abi_set_fortran_info(MPI_Info /*info*/) { return refuse_fortran_facts(__func__); }

int MPI_Abi_set_fortran_booleans(int /*logical_size*/, void* /*logical_true*/,
                                 void* /*logical_false*/) {
  return refuse_fortran_facts(__func__);
}

}  // extern "C"
}  // namespace parley::mpi
