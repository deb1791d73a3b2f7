#pragma once

#include <mpi.h>

#include <climits>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "mpi/handles.hpp"

// What a translation from another ABI needs beyond the standard's functions. The library exports
// it.
namespace parley::mpi::other_abis {

struct description {
  const char* name;  ///< For `MPI_Get_library_version` and `explain`.

  /// A bad handle as the program knows it.
  std::string (*show_handle)(const void* handle);

  /// For the codes of `MPI_Comm_spawn`, whose number only its root knows.
  int spawn_error;
};

/// How to show the MPI_COMM_WORLD of the wrong one.
inline constexpr const char* mixed_abis =
    "another ABI's MPI_COMM_WORLD: the program mixes two ABIs; beside Fortran or MPICH's binaries, "
    "build with `parley cc -mpich-abi`";

/// Of the ABI that the program uses. A translation changes it as it loads.
description& in_use() noexcept;

/// The standard ABI has taken 19 for `MPI_DISTRIBUTE_DFLT_DARG`. This stands for 19 elements.
inline constexpr int block_of_19 = -19;

// Datatypes beyond the standard, at values that its ABI has not given out.
inline MPI_ABI_Datatype* const float16 = reinterpret_cast<MPI_Datatype>(0x2fe);
inline MPI_ABI_Datatype* const bfloat16 = reinterpret_cast<MPI_Datatype>(0x2ff);

/// A function of the program's that reduces. It lives for as long as anything may call it.
struct operation {
  virtual ~operation() = default;
  virtual void apply(void* in, void* inout, MPI_Count count, MPI_Datatype type) const = 0;

  MPI_Count largest_count = INT_MAX;
};

int create_operation(std::shared_ptr<const operation> function, int commute, MPI_Op* op) noexcept;

/// `owner` is the handle. Without a `kind`, the handler serves every kind of object.
using handler_function = std::function<void(void* owner, int* code)>;
int create_handler(const char* call, std::optional<handle_kind> kind, handler_function function,
                   MPI_Errhandler* errhandler) noexcept;

/// Calls the handler for errors without a communicator, and returns the code.
int fail(const char* call, int code, const char* cause) noexcept;

/// The lengths of a collective's arrays. All are zero for a bad communicator.
struct peer_counts {
  int all = 0;
  int sources = 0;
  int destinations = 0;
  int own_rank = MPI_UNDEFINED;
};

peer_counts count_peers(MPI_Comm comm) noexcept;

}  // namespace parley::mpi::other_abis
