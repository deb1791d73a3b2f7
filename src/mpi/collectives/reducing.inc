// The collectives that combine data.

COLLECTIVE(Reduce, Ireduce, combination, reduce, root,
           reduce({sendbuf, recvbuf, datatype, op}, count), const void* sendbuf, void* recvbuf,
           count_type count, MPI_Datatype datatype, MPI_Op op, int root)

COLLECTIVE(Allreduce, Iallreduce, combination, allreduce, 0,
           reduce({sendbuf, recvbuf, datatype, op}, count), const void* sendbuf, void* recvbuf,
           count_type count, MPI_Datatype datatype, MPI_Op op)

COLLECTIVE(Scan, Iscan, combination, scan, 0, reduce({sendbuf, recvbuf, datatype, op}, count),
           const void* sendbuf, void* recvbuf, count_type count, MPI_Datatype datatype, MPI_Op op)

COLLECTIVE(Exscan, Iexscan, combination, exclusive_scan, 0,
           reduce({sendbuf, recvbuf, datatype, op}, count), const void* sendbuf, void* recvbuf,
           count_type count, MPI_Datatype datatype, MPI_Op op)

COLLECTIVE(Reduce_scatter_block, Ireduce_scatter_block, combination, reduce_scatter, 0,
           reduce_shares({sendbuf, recvbuf, datatype, op}, recvcount), const void* sendbuf,
           void* recvbuf, count_type recvcount, MPI_Datatype datatype, MPI_Op op)

COLLECTIVE(Reduce_scatter, Ireduce_scatter, combination, reduce_scatter, 0,
           reduce_shares({sendbuf, recvbuf, datatype, op}, recvcounts), const void* sendbuf,
           void* recvbuf, const count_type* recvcounts, MPI_Datatype datatype, MPI_Op op)
