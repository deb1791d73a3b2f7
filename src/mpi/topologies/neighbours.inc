// The collectives among neighbours.

COLLECTIVE(Neighbor_allgather, Ineighbor_allgather, among_neighbours, allgather, 0,
           exchange({sendbuf, sendcount, sendtype}, {recvbuf, recvcount, recvtype}),
           const void* sendbuf, count_type sendcount, MPI_Datatype sendtype, void* recvbuf,
           count_type recvcount, MPI_Datatype recvtype)

COLLECTIVE(Neighbor_allgatherv, Ineighbor_allgatherv, among_neighbours, allgather, 0,
           exchange({sendbuf, sendcount, sendtype}, {recvbuf, recvcounts, rdispls, recvtype}),
           const void* sendbuf, count_type sendcount, MPI_Datatype sendtype, void* recvbuf,
           const count_type* recvcounts, const displacement_type* rdispls, MPI_Datatype recvtype)

COLLECTIVE(Neighbor_alltoall, Ineighbor_alltoall, among_neighbours, alltoall, 0,
           exchange({sendbuf, sendcount, sendtype}, {recvbuf, recvcount, recvtype}),
           const void* sendbuf, count_type sendcount, MPI_Datatype sendtype, void* recvbuf,
           count_type recvcount, MPI_Datatype recvtype)

COLLECTIVE(Neighbor_alltoallv, Ineighbor_alltoallv, among_neighbours, alltoall, 0,
           exchange({sendbuf, sendcounts, sdispls, sendtype},
                    {recvbuf, recvcounts, rdispls, recvtype}),
           const void* sendbuf, const count_type* sendcounts, const displacement_type* sdispls,
           MPI_Datatype sendtype, void* recvbuf, const count_type* recvcounts,
           const displacement_type* rdispls, MPI_Datatype recvtype)

COLLECTIVE(Neighbor_alltoallw, Ineighbor_alltoallw, among_neighbours, alltoall, 0,
           exchange({sendbuf, sendcounts, sdispls, sendtypes},
                    {recvbuf, recvcounts, rdispls, recvtypes}),
           const void* sendbuf, const count_type* sendcounts, const MPI_Aint* sdispls,
           const MPI_Datatype* sendtypes, void* recvbuf, const count_type* recvcounts,
           const MPI_Aint* rdispls, const MPI_Datatype* recvtypes)
