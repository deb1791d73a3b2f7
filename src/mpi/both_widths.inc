// Defines the calls in the file COUNTED_CALLS twice: with `int` counts, and as the `_c` functions.
// A template cannot do that, since each needs a name of its own in C.

namespace parley::mpi::narrow {
using count_type = int;
using displacement_type = int;
using user_function = MPI_User_function;
extern "C" {
#define COUNTED(name) name
#include COUNTED_CALLS
#undef COUNTED
}
}  // namespace parley::mpi::narrow

namespace parley::mpi::wide {
using count_type = MPI_Count;
using displacement_type = MPI_Aint;
using user_function = MPI_User_function_c;
extern "C" {
#define COUNTED(name) name##_c
#include COUNTED_CALLS
#undef COUNTED
}
}  // namespace parley::mpi::wide

#undef COUNTED_CALLS
