/* Handles and statuses as integers, and facts about the ABI, for bindings of other languages. */
#pragma once

typedef int MPI_Fint;
typedef MPI_Status MPI_F08_status;

#define MPI_F_STATUS_SIZE 8
#define MPI_F_SOURCE 0
#define MPI_F_TAG 1
#define MPI_F_ERROR 2
#define MPI_F_STATUS_IGNORE ((MPI_Fint*)0)
#define MPI_F_STATUSES_IGNORE ((MPI_Fint*)0)
#define MPI_F08_STATUS_IGNORE ((MPI_F08_status*)0)
#define MPI_F08_STATUSES_IGNORE ((MPI_F08_status*)0)

int MPI_Comm_toint(MPI_Comm handle);
MPI_Comm MPI_Comm_fromint(int number);
MPI_Fint MPI_Comm_c2f(MPI_Comm handle);
MPI_Comm MPI_Comm_f2c(MPI_Fint number);
int MPI_Errhandler_toint(MPI_Errhandler handle);
MPI_Errhandler MPI_Errhandler_fromint(int number);
MPI_Fint MPI_Errhandler_c2f(MPI_Errhandler handle);
MPI_Errhandler MPI_Errhandler_f2c(MPI_Fint number);
int MPI_File_toint(MPI_File handle);
MPI_File MPI_File_fromint(int number);
MPI_Fint MPI_File_c2f(MPI_File handle);
MPI_File MPI_File_f2c(MPI_Fint number);
int MPI_Group_toint(MPI_Group handle);
MPI_Group MPI_Group_fromint(int number);
MPI_Fint MPI_Group_c2f(MPI_Group handle);
MPI_Group MPI_Group_f2c(MPI_Fint number);
int MPI_Info_toint(MPI_Info handle);
MPI_Info MPI_Info_fromint(int number);
MPI_Fint MPI_Info_c2f(MPI_Info handle);
MPI_Info MPI_Info_f2c(MPI_Fint number);
int MPI_Message_toint(MPI_Message handle);
MPI_Message MPI_Message_fromint(int number);
MPI_Fint MPI_Message_c2f(MPI_Message handle);
MPI_Message MPI_Message_f2c(MPI_Fint number);
int MPI_Op_toint(MPI_Op handle);
MPI_Op MPI_Op_fromint(int number);
MPI_Fint MPI_Op_c2f(MPI_Op handle);
MPI_Op MPI_Op_f2c(MPI_Fint number);
int MPI_Request_toint(MPI_Request handle);
MPI_Request MPI_Request_fromint(int number);
MPI_Fint MPI_Request_c2f(MPI_Request handle);
MPI_Request MPI_Request_f2c(MPI_Fint number);
int MPI_Session_toint(MPI_Session handle);
MPI_Session MPI_Session_fromint(int number);
MPI_Fint MPI_Session_c2f(MPI_Session handle);
MPI_Session MPI_Session_f2c(MPI_Fint number);
int MPI_Type_toint(MPI_Datatype handle);
MPI_Datatype MPI_Type_fromint(int number);
MPI_Fint MPI_Type_c2f(MPI_Datatype handle);
MPI_Datatype MPI_Type_f2c(MPI_Fint number);
int MPI_Win_toint(MPI_Win handle);
MPI_Win MPI_Win_fromint(int number);
MPI_Fint MPI_Win_c2f(MPI_Win handle);
MPI_Win MPI_Win_f2c(MPI_Fint number);

int MPI_Status_c2f(const MPI_Status* from, MPI_Fint* to);
int MPI_Status_c2f08(const MPI_Status* from, MPI_F08_status* to);
int MPI_Status_f2c(const MPI_Fint* from, MPI_Status* to);
int MPI_Status_f2f08(const MPI_Fint* from, MPI_F08_status* to);
int MPI_Status_f082c(const MPI_F08_status* from, MPI_Status* to);
int MPI_Status_f082f(const MPI_F08_status* from, MPI_Fint* to);

int MPI_Abi_get_version(int* abi_major, int* abi_minor);
int MPI_Abi_get_info(MPI_Info* info);
int MPI_Abi_get_fortran_info(MPI_Info* info);
int MPI_Abi_set_fortran_info(MPI_Info info);
int MPI_Abi_get_fortran_booleans(int logical_size, void* logical_true, void* logical_false,
                                 int* is_set);
int MPI_Abi_set_fortran_booleans(int logical_size, void* logical_true, void* logical_false);
