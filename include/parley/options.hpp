#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>

#include "parley/diagnostic.hpp"

namespace parley {

/// A way into a job that the program already has, such as an MPI communicator.
struct custom_bootstrap {
  int rank = 0;  ///< This process's, from 0 to `size - 1`.
  int size = 1;  ///< How many ranks the job has.

  /// Copies each rank's `mine` into its part of every rank's `all`, and returns when that is done.
  /// All ranks give the same number of bytes. Parley calls it only while the runtime is being made
  /// or destroyed, one call at a time, on threads of its own. If it throws, the job fails.
  std::function<void(std::span<const std::byte> mine, std::span<std::byte> all)> allgather;
};

/// What a program can decide when it starts its runtime.
struct options {
  /// Parameters by name, written as for `parley run --set`. They win over every other source.
  std::map<std::string, std::string> settings;

  /// If set, gets the diagnostics in place of standard error or `log.file`, one at a time, on a
  /// thread of Parley's. It must not call Parley. If it throws, the text goes to standard error.
  std::function<void(const diagnostic&)> sink;

  /// If set, the ranks meet through it, and Parley does not talk to the launcher.
  std::optional<custom_bootstrap> bootstrap;

  /// Whether `OMPI_MCA_*` variables with a Parley equivalent apply. Every other source wins.
  bool reads_open_mpi_variables = false;

  /// For a library on top of Parley: what the program uses, in the words that `explain` shows.
  std::string interface = {};
};

}  // namespace parley
