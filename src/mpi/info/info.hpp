#pragma once

#include <mpi.h>

#include <string>
#include <utility>
#include <vector>

namespace parley::mpi {

/// Keys and their values, in the order in which they were first set.
using hint_list = std::vector<std::pair<std::string, std::string>>;

/// Empty for `MPI_INFO_NULL`. Throws for any other handle that is no info object.
hint_list hints_in(MPI_Info info);

MPI_Info make_info(hint_list hints);

/// The value of `key`; empty if there is none.
std::string exact_hint(MPI_Info info, std::string_view key);

/// In lower case and without spaces.
std::string plain_word(std::string_view text);

/// The `plain_word` of a value.
std::string hint(MPI_Info info, std::string_view key);

/// That of `mpi_minimum_memory_alignment`, but at least a cache line.
std::size_t alignment_asked_by(MPI_Info info);

}  // namespace parley::mpi
