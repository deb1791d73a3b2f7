// Usage: mpi_type_job MODE PATH. Fortran's kinds, and representations other than the machine's.
#include <algorithm>
#include <array>
#include <cstdint>
#include <fstream>
#include <iterator>
#include <vector>

#include "mpi_checks.hpp"

using namespace mpi_checks;

namespace {

using octets = std::vector<unsigned char>;

std::string path;

int size_of(MPI_Datatype type) {
  int size = 0;
  MPI_Type_size(type, &size);
  return size;
}

void kinds() {
  MPI_Datatype type = MPI_DATATYPE_NULL;
  MPI_Type_create_f90_integer(10, &type);
  std::int64_t wide = std::int64_t{1} << 40U;
  MPI_Allreduce(MPI_IN_PLACE, &wide, 1, type, MPI_SUM, MPI_COMM_WORLD);
  expect(size_of(type) == 8 && wide == (std::int64_t{1} << 40U) * ranks);
  MPI_Type_create_f90_complex(7, MPI_UNDEFINED, &type);
  expect(size_of(type) == 16);
  expect(MPI_Type_create_f90_real(99, MPI_UNDEFINED, &type) == MPI_ERR_ARG);

  std::uint16_t half = 0x3e00;  // 1.5
  MPI_Reduce_local(std::array<std::uint16_t, 1>{0xc100}.data(), &half, 1, MPI_REAL2, MPI_PROD);
  expect(half == 0xc380);  // times -2.5 is -3.75

  MPI_Type_get_value_index(MPI_DOUBLE, MPI_INT, &type);
  expect(type == MPI_DOUBLE_INT);
}

template <class Value>
octets in_external32(Value value, MPI_Datatype type) {
  MPI_Aint size = 0;
  MPI_Pack_external_size("external32", 1, type, &size);
  octets packed(size);
  MPI_Aint position = 0;
  MPI_Pack_external("external32", &value, 1, type, packed.data(), size, &position);
  Value back{};
  position = 0;
  MPI_Unpack_external("external32", packed.data(), size, &position, &back, 1, type);
  expect(back == value && position == size);
  return packed;
}

void packing() {
  expect(in_external32(0x01020304, MPI_INT) == octets{1, 2, 3, 4});
  expect(in_external32(-2L, MPI_LONG) == octets{0xff, 0xff, 0xff, 0xfe});
  expect(in_external32(1.5F, MPI_FLOAT) == octets{0x3f, 0xc0, 0, 0});
  octets quadruple{0xc0, 0, 0x40};
  quadruple.resize(16);
  expect(in_external32(-2.5L, MPI_LONG_DOUBLE) == quadruple);

  const long too_long = 1L << 40U;
  MPI_Aint position = 0;
  expect(MPI_Pack_external("external32", &too_long, 1, MPI_LONG, quadruple.data(), 16, &position) ==
         MPI_ERR_CONVERSION);
}

/// Each rank writes one `long`, and reads the next rank's. Returns the file.
octets stored_as(const char* representation) {
  MPI_File file = MPI_FILE_NULL;
  MPI_File_open(MPI_COMM_WORLD, path.c_str(), MPI_MODE_RDWR | MPI_MODE_CREATE, MPI_INFO_NULL,
                &file);
  expect(MPI_File_set_view(file, 0, MPI_LONG, MPI_LONG, representation, MPI_INFO_NULL) ==
         MPI_SUCCESS);
  long value = rank + 1;
  MPI_File_write_at_all(file, rank, &value, 1, MPI_LONG, MPI_STATUS_IGNORE);
  MPI_File_sync(file);
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_File_iread_at(file, (rank + 1) % ranks, &value, 1, MPI_LONG, &request);
  wait_for(request);
  expect(value == (rank + 1) % ranks + 1);
  MPI_File_close(&file);
  std::ifstream stored(path);
  return {std::istreambuf_iterator<char>(stored), {}};
}

void portable_file() { expect(stored_as("external32") == octets{0, 0, 0, 1, 0, 0, 0, 2}); }

void own_representation() {
  const auto read = [](void* user, MPI_Datatype, int count, void* stored, MPI_Offset at, void*) {
    std::copy_n(static_cast<unsigned char*>(stored), count, static_cast<long*>(user) + at);
    return +MPI_SUCCESS;
  };
  const auto write = [](void* user, MPI_Datatype, int count, void* stored, MPI_Offset at, void*) {
    std::copy_n(static_cast<long*>(user) + at, count, static_cast<unsigned char*>(stored));
    return +MPI_SUCCESS;
  };
  const auto extent = [](MPI_Datatype, MPI_Aint* in_file, void*) {
    *in_file = 1;
    return +MPI_SUCCESS;
  };
  MPI_Register_datarep("octets", read, write, extent, nullptr);
  expect(MPI_Register_datarep("octets", read, write, extent, nullptr) == MPI_ERR_DUP_DATAREP);
  expect(stored_as("octets") == octets{1, 2});
}

}  // namespace

int main(int /*count*/, char** arguments) {
  path = arguments[2];
  return run_mode({{"kinds", kinds},
                   {"packing", packing},
                   {"portable-file", portable_file},
                   {"own-representation", own_representation}},
                  arguments[1]);
}
