/* Parley's MPI interface for C and C++. docs/mpi.md says what it covers. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define MPI_VERSION 5
#define MPI_SUBVERSION 0
#define MPI_ABI_VERSION 1
#define MPI_ABI_SUBVERSION 0
#define PARLEY_MPI 1
#define MPIX_CUDA_AWARE_SUPPORT 1

#ifdef __cplusplus
extern "C" {
#endif

typedef intptr_t MPI_Aint;
typedef int64_t MPI_Offset;
typedef int64_t MPI_Count;

typedef struct MPI_ABI_Comm* MPI_Comm;
typedef struct MPI_ABI_Datatype* MPI_Datatype;
typedef struct MPI_ABI_Errhandler* MPI_Errhandler;
typedef struct MPI_ABI_File* MPI_File;
typedef struct MPI_ABI_Group* MPI_Group;
typedef struct MPI_ABI_Info* MPI_Info;
typedef struct MPI_ABI_Message* MPI_Message;
typedef struct MPI_ABI_Op* MPI_Op;
typedef struct MPI_ABI_Request* MPI_Request;
typedef struct MPI_ABI_Session* MPI_Session;
typedef struct MPI_ABI_Win* MPI_Win;

typedef struct {
  int MPI_SOURCE;
  int MPI_TAG;
  int MPI_ERROR;
  int MPI_internal[5];
} MPI_Status;

typedef void MPI_User_function(void* in, void* inout, int* count, MPI_Datatype* datatype);
typedef void MPI_User_function_c(void* in, void* inout, MPI_Count* count, MPI_Datatype* datatype);
typedef void MPI_Comm_errhandler_function(MPI_Comm* comm, int* code, ...);
typedef void MPI_Win_errhandler_function(MPI_Win* win, int* code, ...);
typedef void MPI_File_errhandler_function(MPI_File* fh, int* code, ...);
typedef void MPI_Session_errhandler_function(MPI_Session* session, int* code, ...);
typedef MPI_Session_errhandler_function MPI_Session_errhandler_fn;
typedef MPI_File_errhandler_function MPI_File_errhandler_fn;
typedef MPI_Comm_errhandler_function MPI_Comm_errhandler_fn;
typedef MPI_Win_errhandler_function MPI_Win_errhandler_fn;
typedef int MPI_Grequest_query_function(void* state, MPI_Status* status);
typedef int MPI_Grequest_free_function(void* state);
typedef int MPI_Grequest_cancel_function(void* state, int is_complete);
typedef int MPI_Comm_copy_attr_function(MPI_Comm owner, int key, void* state, void* value,
                                        void* copy, int* is_copied);
typedef int MPI_Comm_delete_attr_function(MPI_Comm owner, int key, void* value, void* state);
typedef int MPI_Type_copy_attr_function(MPI_Datatype owner, int key, void* state, void* value,
                                        void* copy, int* is_copied);
typedef int MPI_Type_delete_attr_function(MPI_Datatype owner, int key, void* value, void* state);
typedef int MPI_Win_copy_attr_function(MPI_Win owner, int key, void* state, void* value, void* copy,
                                       int* is_copied);
typedef int MPI_Win_delete_attr_function(MPI_Win owner, int key, void* value, void* state);
typedef int MPI_Datarep_extent_function(MPI_Datatype datatype, MPI_Aint* extent, void* state);
typedef int MPI_Datarep_conversion_function(void* userbuf, MPI_Datatype datatype, int count,
                                            void* filebuf, MPI_Offset position, void* state);
typedef int MPI_Datarep_conversion_function_c(void* userbuf, MPI_Datatype datatype, MPI_Count count,
                                              void* filebuf, MPI_Offset position, void* state);
typedef MPI_Comm_copy_attr_function MPI_Copy_function;
typedef MPI_Comm_delete_attr_function MPI_Delete_function;

/* Whether this rank can take buffers on an NVIDIA GPU. It says 0 before MPI_Init. */
int MPIX_Query_cuda_support(void);

#include "parley_mpi/bindings.h"
#include "parley_mpi/collectives.h"
#include "parley_mpi/communicators.h"
#include "parley_mpi/constants.h"
#include "parley_mpi/datatypes.h"
#include "parley_mpi/environment.h"
#include "parley_mpi/files.h"
#include "parley_mpi/handles.h"
#include "parley_mpi/large_counts.h"
#include "parley_mpi/messages.h"
#include "parley_mpi/persistent.h"
#include "parley_mpi/processes.h"
#include "parley_mpi/tools.h"
#include "parley_mpi/windows.h"

/* It uses the types of all those. */
#include "parley_mpi/profiling.h"

#ifdef __cplusplus
}
#endif
