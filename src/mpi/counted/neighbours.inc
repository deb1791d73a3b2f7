// The collectives among neighbours.

int COUNTED(MPI_Neighbor_allgather)(const void* sendbuf, count_type sendcount,
                                    MPI_Datatype sendtype, void* recvbuf, count_type recvcount,
                                    MPI_Datatype recvtype, MPI_Comm comm) {
  return guarded(__func__, comm, [&] {
    run_among_neighbours(comm, {sendbuf, sendcount, sendtype}, {recvbuf, recvcount, recvtype},
                         giving::all_the_same);
  });
}

int COUNTED(MPI_Ineighbor_allgather)(const void* sendbuf, count_type sendcount,
                                     MPI_Datatype sendtype, void* recvbuf, count_type recvcount,
                                     MPI_Datatype recvtype, MPI_Comm comm, MPI_Request* request) {
  return starting(__func__, comm, request, [&] {
    return start_among_neighbours(comm, {sendbuf, sendcount, sendtype},
                                  {recvbuf, recvcount, recvtype}, giving::all_the_same);
  });
}

int COUNTED(MPI_Neighbor_allgatherv)(const void* sendbuf, count_type sendcount,
                                     MPI_Datatype sendtype, void* recvbuf,
                                     const count_type* recvcounts, const displacement_type* rdispls,
                                     MPI_Datatype recvtype, MPI_Comm comm) {
  return guarded(__func__, comm, [&] {
    run_among_neighbours(comm, {sendbuf, sendcount, sendtype},
                         {recvbuf, recvcounts, rdispls, recvtype}, giving::all_the_same);
  });
}

int COUNTED(MPI_Ineighbor_allgatherv)(const void* sendbuf, count_type sendcount,
                                      MPI_Datatype sendtype, void* recvbuf,
                                      const count_type* recvcounts,
                                      const displacement_type* rdispls, MPI_Datatype recvtype,
                                      MPI_Comm comm, MPI_Request* request) {
  return starting(__func__, comm, request, [&] {
    return start_among_neighbours(comm, {sendbuf, sendcount, sendtype},
                                  {recvbuf, recvcounts, rdispls, recvtype}, giving::all_the_same);
  });
}

int COUNTED(MPI_Neighbor_alltoall)(const void* sendbuf, count_type sendcount, MPI_Datatype sendtype,
                                   void* recvbuf, count_type recvcount, MPI_Datatype recvtype,
                                   MPI_Comm comm) {
  return guarded(__func__, comm, [&] {
    run_among_neighbours(comm, {sendbuf, sendcount, sendtype}, {recvbuf, recvcount, recvtype},
                         giving::each_its_own);
  });
}

int COUNTED(MPI_Ineighbor_alltoall)(const void* sendbuf, count_type sendcount,
                                    MPI_Datatype sendtype, void* recvbuf, count_type recvcount,
                                    MPI_Datatype recvtype, MPI_Comm comm, MPI_Request* request) {
  return starting(__func__, comm, request, [&] {
    return start_among_neighbours(comm, {sendbuf, sendcount, sendtype},
                                  {recvbuf, recvcount, recvtype}, giving::each_its_own);
  });
}

int COUNTED(MPI_Neighbor_alltoallv)(const void* sendbuf, const count_type* sendcounts,
                                    const displacement_type* sdispls, MPI_Datatype sendtype,
                                    void* recvbuf, const count_type* recvcounts,
                                    const displacement_type* rdispls, MPI_Datatype recvtype,
                                    MPI_Comm comm) {
  return guarded(__func__, comm, [&] {
    run_among_neighbours(comm, {sendbuf, sendcounts, sdispls, sendtype},
                         {recvbuf, recvcounts, rdispls, recvtype}, giving::each_its_own);
  });
}

int COUNTED(MPI_Ineighbor_alltoallv)(const void* sendbuf, const count_type* sendcounts,
                                     const displacement_type* sdispls, MPI_Datatype sendtype,
                                     void* recvbuf, const count_type* recvcounts,
                                     const displacement_type* rdispls, MPI_Datatype recvtype,
                                     MPI_Comm comm, MPI_Request* request) {
  return starting(__func__, comm, request, [&] {
    return start_among_neighbours(comm, {sendbuf, sendcounts, sdispls, sendtype},
                                  {recvbuf, recvcounts, rdispls, recvtype}, giving::each_its_own);
  });
}

int COUNTED(MPI_Neighbor_alltoallw)(const void* sendbuf, const count_type* sendcounts,
                                    const MPI_Aint* sdispls, const MPI_Datatype* sendtypes,
                                    void* recvbuf, const count_type* recvcounts,
                                    const MPI_Aint* rdispls, const MPI_Datatype* recvtypes,
                                    MPI_Comm comm) {
  return guarded(__func__, comm, [&] {
    run_among_neighbours(comm, {sendbuf, sendcounts, sdispls, sendtypes},
                         {recvbuf, recvcounts, rdispls, recvtypes}, giving::each_its_own);
  });
}

int COUNTED(MPI_Ineighbor_alltoallw)(const void* sendbuf, const count_type* sendcounts,
                                     const MPI_Aint* sdispls, const MPI_Datatype* sendtypes,
                                     void* recvbuf, const count_type* recvcounts,
                                     const MPI_Aint* rdispls, const MPI_Datatype* recvtypes,
                                     MPI_Comm comm, MPI_Request* request) {
  return starting(__func__, comm, request, [&] {
    return start_among_neighbours(comm, {sendbuf, sendcounts, sdispls, sendtypes},
                                  {recvbuf, recvcounts, rdispls, recvtypes}, giving::each_its_own);
  });
}
