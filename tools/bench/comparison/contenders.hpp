#pragma once

#include <functional>
#include <string>
#include <vector>

#include "comparison/installations.hpp"
#include "harness/series.hpp"
#include "process/child.hpp"

namespace parley::bench {

/// A program, with its settings, that can run benchmarks.
struct contender {
  /// Runs the benchmarks for about `duration` each. Throws if the program cannot be built, or
  /// fails.
  using measurement =
      std::function<std::vector<series>(const std::vector<std::string>& names, seconds duration)>;

  std::string name;
  std::string wire;  ///< Tells apart two of one name, which are never in one row.
  measurement measure;
  bool is_parley = false;

  /// If its ranks can take `turns`: the command that starts them, without their arguments.
  std::function<command()> job;
  command environment;
};

/// The name of a benchmark that times a whole job from outside, in milliseconds.
inline const std::string job_start = "start";

/// Parley with `options` for `parley run`, and `environment` for its ranks.
contender parley_with(const std::string& name, const command& options,
                      const command& environment = {}, int ranks = 2);

/// Another `program` that serves the workloads under `parley run`.
contender parley_as(const std::string& name, int ranks, const command& options,
                    const command& program);

/// Parley's `messaging/ucx` on the libraries of `ucx`. `transports` is a value of `UCX_TLS`.
contender parley_over(const installation& ucx, const std::string& transports,
                      const command& options);

/// The programs that are written for any MPI.
enum class mpi_program { workloads, patterns, python };

/// Parley's MPI.
contender parley_mpi(const command& options, mpi_program program);
contender parley_patterns_over_tcp(const command& options);

/// What `mpich` has built, with Parley in the place of that MPI.
contender parley_replacing(const installation& mpich, const command& options, mpi_program program);

/// Debian's NWChem for `mpich` on 8 ranks, which knows `nwchem`: with Parley in the place of that
/// MPI, on that MPI as it comes, and on that MPI when it is told to yield. None if it is missing.
std::vector<contender> nwchem_contenders(const installation& mpich, const command& options);

/// The names of the patterns that count towards their mean.
std::vector<std::string> pattern_names();

/// An MPI in each way that could be its fastest on one host: its usual one, and over UCX.
std::vector<contender> mpi_variants(const installation& mpi,
                                    mpi_program program = mpi_program::workloads);

/// An MPI with more ranks than cores, which it is told to yield when it waits.
contender crowded_mpi(const installation& mpi, int ranks);

/// An MPI for the benchmarks with threads. They yield when they wait, since they share a core.
contender threaded_mpi(const installation& mpi);

/// An MPI that uses TCP on loopback.
contender mpi_over_tcp(const installation& mpi, mpi_program program = mpi_program::workloads);

/// The example `uts`, with tasks on two ranks or serially. It knows `uts-t1` and `uts-t3`.
contender tree_search(const command& options, bool is_serial);

/// The workloads on UCP, with nothing above it.
contender plain_ucp(const installation& ucx, const std::string& transports);

/// UCX's own benchmark. It knows `latency`, `rate` and `bandwidth`, and is not bracketed.
contender ucx_perftest(const installation& ucx, const std::string& transports);

}  // namespace parley::bench
