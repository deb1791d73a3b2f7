#pragma once

#include "mpi/datatypes/representation.hpp"

namespace parley::mpi {

/// It lives as long as the process. Null for those that store the bytes of memory.
const representation* representation_named(const char* datarep);

}  // namespace parley::mpi
