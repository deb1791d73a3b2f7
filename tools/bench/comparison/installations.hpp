#pragma once

#include <string>
#include <vector>

namespace parley::bench {

/// A library to compare with.
struct installation {
  enum class kind { open_mpi, mpich, ucx };

  kind is = kind::ucx;
  std::string version;
  std::string prefix;
  std::string launcher;     ///< `mpiexec`, or `ucx_perftest`.
  std::string wrapper;      ///< `mpicxx`; empty for UCX.
  std::string ucx_version;  ///< Of the UCX in the same prefix, if there is one.
  std::string python;       ///< The interpreter in the same prefix, if it has mpi4py.

  /// `Open MPI 4.1.4`
  [[nodiscard]] std::string name() const;
};

/// Finds the system's peers, and then those under each of `prefixes`. Of two with one name, the
/// later counts. Throws `std::runtime_error` for a prefix that holds none.
std::vector<installation> find_installations(const std::vector<std::string>& prefixes);

/// A sentence for each kind of peer that is not among `found`.
std::vector<std::string> missing_among(const std::vector<installation>& found);

/// The path of the program `ranks/NAME.cpp` for `peer`, which is compiled if it is missing or
/// stale.
std::string program_for(const installation& peer, const std::string& name);

/// The path of `relative` in Parley's sources, or in its build folder.
std::string in_sources(const std::string& relative);
std::string built(const std::string& relative);

}  // namespace parley::bench
