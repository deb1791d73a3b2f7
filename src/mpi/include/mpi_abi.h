/* Parley's own header has the standard ABI. */
#pragma once

#include "mpi.h"
