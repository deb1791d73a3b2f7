/* Where programs for Open MPI look for MPIX_Query_cuda_support. */
#pragma once

#include "mpi.h"
