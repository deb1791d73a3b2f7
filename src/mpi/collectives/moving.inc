// The collectives that move data and do not combine it.

COLLECTIVE(Bcast, Ibcast, movement, broadcast, root, broadcast({buffer, count, datatype}),
           void* buffer, count_type count, MPI_Datatype datatype, int root)

COLLECTIVE(Gather, Igather, movement, gather, root,
           gather({sendbuf, sendcount, sendtype}, {recvbuf, recvcount, recvtype}),
           const void* sendbuf, count_type sendcount, MPI_Datatype sendtype, void* recvbuf,
           count_type recvcount, MPI_Datatype recvtype, int root)

COLLECTIVE(Gatherv, Igatherv, movement, gather, root,
           gather({sendbuf, sendcount, sendtype}, {recvbuf, recvcounts, rdispls, recvtype}),
           const void* sendbuf, count_type sendcount, MPI_Datatype sendtype, void* recvbuf,
           const count_type* recvcounts, const displacement_type* rdispls, MPI_Datatype recvtype,
           int root)

COLLECTIVE(Scatter, Iscatter, movement, scatter, root,
           scatter({sendbuf, sendcount, sendtype}, {recvbuf, recvcount, recvtype}),
           const void* sendbuf, count_type sendcount, MPI_Datatype sendtype, void* recvbuf,
           count_type recvcount, MPI_Datatype recvtype, int root)

COLLECTIVE(Scatterv, Iscatterv, movement, scatter, root,
           scatter({sendbuf, sendcounts, sdispls, sendtype}, {recvbuf, recvcount, recvtype}),
           const void* sendbuf, const count_type* sendcounts, const displacement_type* sdispls,
           MPI_Datatype sendtype, void* recvbuf, count_type recvcount, MPI_Datatype recvtype,
           int root)

COLLECTIVE(Allgather, Iallgather, movement, allgather, 0,
           gather({sendbuf, sendcount, sendtype}, {recvbuf, recvcount, recvtype}),
           const void* sendbuf, count_type sendcount, MPI_Datatype sendtype, void* recvbuf,
           count_type recvcount, MPI_Datatype recvtype)

COLLECTIVE(Allgatherv, Iallgatherv, movement, allgather, 0,
           gather({sendbuf, sendcount, sendtype}, {recvbuf, recvcounts, rdispls, recvtype}),
           const void* sendbuf, count_type sendcount, MPI_Datatype sendtype, void* recvbuf,
           const count_type* recvcounts, const displacement_type* rdispls, MPI_Datatype recvtype)

COLLECTIVE(Alltoall, Ialltoall, movement, alltoall, 0,
           alltoall({sendbuf, sendcount, sendtype}, {recvbuf, recvcount, recvtype}),
           const void* sendbuf, count_type sendcount, MPI_Datatype sendtype, void* recvbuf,
           count_type recvcount, MPI_Datatype recvtype)

COLLECTIVE(Alltoallv, Ialltoallv, movement, alltoall, 0,
           alltoall({sendbuf, sendcounts, sdispls, sendtype},
                    {recvbuf, recvcounts, rdispls, recvtype}),
           const void* sendbuf, const count_type* sendcounts, const displacement_type* sdispls,
           MPI_Datatype sendtype, void* recvbuf, const count_type* recvcounts,
           const displacement_type* rdispls, MPI_Datatype recvtype)

COLLECTIVE(Alltoallw, Ialltoallw, movement, alltoall, 0,
           alltoall({sendbuf, sendcounts, sdispls, sendtypes},
                    {recvbuf, recvcounts, rdispls, recvtypes}),
           const void* sendbuf, const count_type* sendcounts, const displacement_type* sdispls,
           const MPI_Datatype* sendtypes, void* recvbuf, const count_type* recvcounts,
           const displacement_type* rdispls, const MPI_Datatype* recvtypes)
