// The standard gives both widths of these a large count.

int COUNTED(MPI_Psend_init)(const void* buf, int partitions, MPI_Count count, MPI_Datatype datatype,
                            int dest, int tag, MPI_Comm comm, MPI_Info info, MPI_Request* request) {
  return prepare_partitioned_send(
      __func__, {buf, partitions, count, datatype, dest, tag, comm, info}, request);
}

int COUNTED(MPI_Precv_init)(void* buf, int partitions, MPI_Count count, MPI_Datatype datatype,
                            int source, int tag, MPI_Comm comm, MPI_Info info,
                            MPI_Request* request) {
  return prepare_partitioned_receive(
      __func__, {buf, partitions, count, datatype, source, tag, comm, info}, request);
}
