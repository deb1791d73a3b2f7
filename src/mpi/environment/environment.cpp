// What a program can ask about its surroundings.
#include <unistd.h>

#include <array>
#include <chrono>

#include "mpi/bindings/other_abis.hpp"
#include "mpi/environment/errors.hpp"

namespace parley::mpi {
extern "C" {

double MPI_Wtime() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

double MPI_Wtick() {
  timespec tick{};
  ::clock_getres(CLOCK_MONOTONIC, &tick);
  return static_cast<double>(tick.tv_nsec) * 1e-9;
}

int MPI_Get_processor_name(char* name, int* resultlen) {
  return guarded(__func__, [&] {
    std::array<char, MPI_MAX_PROCESSOR_NAME> host{};
    ::gethostname(host.data(), host.size() - 1);
    at(resultlen, "resultlen") = write_text(host.data(), name, host.size());
  });
}

int MPI_Get_version(int* version, int* subversion) {
  return guarded(__func__, [&] {
    at(version, "version") = MPI_VERSION;
    at(subversion, "subversion") = MPI_SUBVERSION;
  });
}

int MPI_Get_library_version(char* version, int* resultlen) {
  return guarded(__func__, [&] {
    at(resultlen, "resultlen") =
        write_text(fmt::format("Parley " PARLEY_VERSION ", through {}", other_abis::in_use().name),
                   version, MPI_MAX_LIBRARY_VERSION_STRING);
  });
}

// The standard asks that it do nothing: it is there for profilers to replace.
int MPI_Pcontrol(int /*level*/, ...) { return MPI_SUCCESS; }

}  // extern "C"
}  // namespace parley::mpi
