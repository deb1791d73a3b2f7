// The collectives that combine data.

int COUNTED(MPI_Reduce)(const void* sendbuf, void* recvbuf, count_type count, MPI_Datatype datatype,
                        MPI_Op op, int root, MPI_Comm comm) {
  return guarded(__func__, comm, [&] {
    combination(collective_kind::reduce, {sendbuf, recvbuf, datatype, op, comm})
        .of(count, root)
        .run();
  });
}

int COUNTED(MPI_Ireduce)(const void* sendbuf, void* recvbuf, count_type count,
                         MPI_Datatype datatype, MPI_Op op, int root, MPI_Comm comm,
                         MPI_Request* request) {
  return starting(__func__, comm, request, [&] {
    return combination(collective_kind::reduce, {sendbuf, recvbuf, datatype, op, comm})
        .of(count, root)
        .start();
  });
}

int COUNTED(MPI_Allreduce)(const void* sendbuf, void* recvbuf, count_type count,
                           MPI_Datatype datatype, MPI_Op op, MPI_Comm comm) {
  return guarded(__func__, comm, [&] {
    combination(collective_kind::allreduce, {sendbuf, recvbuf, datatype, op, comm}).of(count).run();
  });
}

int COUNTED(MPI_Iallreduce)(const void* sendbuf, void* recvbuf, count_type count,
                            MPI_Datatype datatype, MPI_Op op, MPI_Comm comm, MPI_Request* request) {
  return starting(__func__, comm, request, [&] {
    return combination(collective_kind::allreduce, {sendbuf, recvbuf, datatype, op, comm})
        .of(count)
        .start();
  });
}

int COUNTED(MPI_Scan)(const void* sendbuf, void* recvbuf, count_type count, MPI_Datatype datatype,
                      MPI_Op op, MPI_Comm comm) {
  return guarded(__func__, comm, [&] {
    combination(collective_kind::scan, {sendbuf, recvbuf, datatype, op, comm}).of(count).run();
  });
}

int COUNTED(MPI_Iscan)(const void* sendbuf, void* recvbuf, count_type count, MPI_Datatype datatype,
                       MPI_Op op, MPI_Comm comm, MPI_Request* request) {
  return starting(__func__, comm, request, [&] {
    return combination(collective_kind::scan, {sendbuf, recvbuf, datatype, op, comm})
        .of(count)
        .start();
  });
}

int COUNTED(MPI_Exscan)(const void* sendbuf, void* recvbuf, count_type count, MPI_Datatype datatype,
                        MPI_Op op, MPI_Comm comm) {
  return guarded(__func__, comm, [&] {
    combination(collective_kind::exclusive_scan, {sendbuf, recvbuf, datatype, op, comm})
        .of(count)
        .run();
  });
}

int COUNTED(MPI_Iexscan)(const void* sendbuf, void* recvbuf, count_type count,
                         MPI_Datatype datatype, MPI_Op op, MPI_Comm comm, MPI_Request* request) {
  return starting(__func__, comm, request, [&] {
    return combination(collective_kind::exclusive_scan, {sendbuf, recvbuf, datatype, op, comm})
        .of(count)
        .start();
  });
}

int COUNTED(MPI_Reduce_scatter_block)(const void* sendbuf, void* recvbuf, count_type recvcount,
                                      MPI_Datatype datatype, MPI_Op op, MPI_Comm comm) {
  return guarded(__func__, comm, [&] {
    combination(collective_kind::reduce_scatter, {sendbuf, recvbuf, datatype, op, comm})
        .of_shares(recvcount)
        .run();
  });
}

int COUNTED(MPI_Ireduce_scatter_block)(const void* sendbuf, void* recvbuf, count_type recvcount,
                                       MPI_Datatype datatype, MPI_Op op, MPI_Comm comm,
                                       MPI_Request* request) {
  return starting(__func__, comm, request, [&] {
    return combination(collective_kind::reduce_scatter, {sendbuf, recvbuf, datatype, op, comm})
        .of_shares(recvcount)
        .start();
  });
}

int COUNTED(MPI_Reduce_scatter)(const void* sendbuf, void* recvbuf, const count_type* recvcounts,
                                MPI_Datatype datatype, MPI_Op op, MPI_Comm comm) {
  return guarded(__func__, comm, [&] {
    combination(collective_kind::reduce_scatter, {sendbuf, recvbuf, datatype, op, comm})
        .of_shares(0, &at(recvcounts, "recvcounts"))
        .run();
  });
}

int COUNTED(MPI_Ireduce_scatter)(const void* sendbuf, void* recvbuf, const count_type* recvcounts,
                                 MPI_Datatype datatype, MPI_Op op, MPI_Comm comm,
                                 MPI_Request* request) {
  return starting(__func__, comm, request, [&] {
    return combination(collective_kind::reduce_scatter, {sendbuf, recvbuf, datatype, op, comm})
        .of_shares(0, &at(recvcounts, "recvcounts"))
        .start();
  });
}
