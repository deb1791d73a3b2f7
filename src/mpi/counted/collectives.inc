// The collectives that move data and do not combine it.

int COUNTED(MPI_Bcast)(void* buffer, count_type count, MPI_Datatype datatype, int root,
                       MPI_Comm comm) {
  return guarded(__func__, comm, [&] {
    movement(comm, collective_kind::broadcast, root)
        .broadcast(region_of(buffer, count, datatype))
        .run();
  });
}

int COUNTED(MPI_Ibcast)(void* buffer, count_type count, MPI_Datatype datatype, int root,
                        MPI_Comm comm, MPI_Request* request) {
  return starting(__func__, comm, request, [&] {
    return movement(comm, collective_kind::broadcast, root)
        .broadcast(region_of(buffer, count, datatype))
        .start();
  });
}

int COUNTED(MPI_Gather)(const void* sendbuf, count_type sendcount, MPI_Datatype sendtype,
                        void* recvbuf, count_type recvcount, MPI_Datatype recvtype, int root,
                        MPI_Comm comm) {
  return guarded(__func__, comm, [&] {
    movement(comm, collective_kind::gather, root)
        .gather({sendbuf, sendcount, sendtype}, {recvbuf, recvcount, recvtype})
        .run();
  });
}

int COUNTED(MPI_Igather)(const void* sendbuf, count_type sendcount, MPI_Datatype sendtype,
                         void* recvbuf, count_type recvcount, MPI_Datatype recvtype, int root,
                         MPI_Comm comm, MPI_Request* request) {
  return starting(__func__, comm, request, [&] {
    return movement(comm, collective_kind::gather, root)
        .gather({sendbuf, sendcount, sendtype}, {recvbuf, recvcount, recvtype})
        .start();
  });
}

int COUNTED(MPI_Gatherv)(const void* sendbuf, count_type sendcount, MPI_Datatype sendtype,
                         void* recvbuf, const count_type* recvcounts,
                         const displacement_type* rdispls, MPI_Datatype recvtype, int root,
                         MPI_Comm comm) {
  return guarded(__func__, comm, [&] {
    movement(comm, collective_kind::gather, root)
        .gather({sendbuf, sendcount, sendtype}, {recvbuf, recvcounts, rdispls, recvtype})
        .run();
  });
}

int COUNTED(MPI_Igatherv)(const void* sendbuf, count_type sendcount, MPI_Datatype sendtype,
                          void* recvbuf, const count_type* recvcounts,
                          const displacement_type* rdispls, MPI_Datatype recvtype, int root,
                          MPI_Comm comm, MPI_Request* request) {
  return starting(__func__, comm, request, [&] {
    return movement(comm, collective_kind::gather, root)
        .gather({sendbuf, sendcount, sendtype}, {recvbuf, recvcounts, rdispls, recvtype})
        .start();
  });
}

int COUNTED(MPI_Scatter)(const void* sendbuf, count_type sendcount, MPI_Datatype sendtype,
                         void* recvbuf, count_type recvcount, MPI_Datatype recvtype, int root,
                         MPI_Comm comm) {
  return guarded(__func__, comm, [&] {
    movement(comm, collective_kind::scatter, root)
        .scatter({sendbuf, sendcount, sendtype}, {recvbuf, recvcount, recvtype})
        .run();
  });
}

int COUNTED(MPI_Iscatter)(const void* sendbuf, count_type sendcount, MPI_Datatype sendtype,
                          void* recvbuf, count_type recvcount, MPI_Datatype recvtype, int root,
                          MPI_Comm comm, MPI_Request* request) {
  return starting(__func__, comm, request, [&] {
    return movement(comm, collective_kind::scatter, root)
        .scatter({sendbuf, sendcount, sendtype}, {recvbuf, recvcount, recvtype})
        .start();
  });
}

int COUNTED(MPI_Scatterv)(const void* sendbuf, const count_type* sendcounts,
                          const displacement_type* sdispls, MPI_Datatype sendtype, void* recvbuf,
                          count_type recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm) {
  return guarded(__func__, comm, [&] {
    movement(comm, collective_kind::scatter, root)
        .scatter({sendbuf, sendcounts, sdispls, sendtype}, {recvbuf, recvcount, recvtype})
        .run();
  });
}

int COUNTED(MPI_Iscatterv)(const void* sendbuf, const count_type* sendcounts,
                           const displacement_type* sdispls, MPI_Datatype sendtype, void* recvbuf,
                           count_type recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm,
                           MPI_Request* request) {
  return starting(__func__, comm, request, [&] {
    return movement(comm, collective_kind::scatter, root)
        .scatter({sendbuf, sendcounts, sdispls, sendtype}, {recvbuf, recvcount, recvtype})
        .start();
  });
}

int COUNTED(MPI_Allgather)(const void* sendbuf, count_type sendcount, MPI_Datatype sendtype,
                           void* recvbuf, count_type recvcount, MPI_Datatype recvtype,
                           MPI_Comm comm) {
  return guarded(__func__, comm, [&] {
    movement(comm, collective_kind::allgather)
        .gather({sendbuf, sendcount, sendtype}, {recvbuf, recvcount, recvtype})
        .run();
  });
}

int COUNTED(MPI_Iallgather)(const void* sendbuf, count_type sendcount, MPI_Datatype sendtype,
                            void* recvbuf, count_type recvcount, MPI_Datatype recvtype,
                            MPI_Comm comm, MPI_Request* request) {
  return starting(__func__, comm, request, [&] {
    return movement(comm, collective_kind::allgather)
        .gather({sendbuf, sendcount, sendtype}, {recvbuf, recvcount, recvtype})
        .start();
  });
}

int COUNTED(MPI_Allgatherv)(const void* sendbuf, count_type sendcount, MPI_Datatype sendtype,
                            void* recvbuf, const count_type* recvcounts,
                            const displacement_type* rdispls, MPI_Datatype recvtype,
                            MPI_Comm comm) {
  return guarded(__func__, comm, [&] {
    movement(comm, collective_kind::allgather)
        .gather({sendbuf, sendcount, sendtype}, {recvbuf, recvcounts, rdispls, recvtype})
        .run();
  });
}

int COUNTED(MPI_Iallgatherv)(const void* sendbuf, count_type sendcount, MPI_Datatype sendtype,
                             void* recvbuf, const count_type* recvcounts,
                             const displacement_type* rdispls, MPI_Datatype recvtype, MPI_Comm comm,
                             MPI_Request* request) {
  return starting(__func__, comm, request, [&] {
    return movement(comm, collective_kind::allgather)
        .gather({sendbuf, sendcount, sendtype}, {recvbuf, recvcounts, rdispls, recvtype})
        .start();
  });
}

int COUNTED(MPI_Alltoall)(const void* sendbuf, count_type sendcount, MPI_Datatype sendtype,
                          void* recvbuf, count_type recvcount, MPI_Datatype recvtype,
                          MPI_Comm comm) {
  return guarded(__func__, comm, [&] {
    movement(comm, collective_kind::alltoall)
        .alltoall({sendbuf, sendcount, sendtype}, {recvbuf, recvcount, recvtype})
        .run();
  });
}

int COUNTED(MPI_Ialltoall)(const void* sendbuf, count_type sendcount, MPI_Datatype sendtype,
                           void* recvbuf, count_type recvcount, MPI_Datatype recvtype,
                           MPI_Comm comm, MPI_Request* request) {
  return starting(__func__, comm, request, [&] {
    return movement(comm, collective_kind::alltoall)
        .alltoall({sendbuf, sendcount, sendtype}, {recvbuf, recvcount, recvtype})
        .start();
  });
}

int COUNTED(MPI_Alltoallv)(const void* sendbuf, const count_type* sendcounts,
                           const displacement_type* sdispls, MPI_Datatype sendtype, void* recvbuf,
                           const count_type* recvcounts, const displacement_type* rdispls,
                           MPI_Datatype recvtype, MPI_Comm comm) {
  return guarded(__func__, comm, [&] {
    movement(comm, collective_kind::alltoall)
        .alltoall({sendbuf, sendcounts, sdispls, sendtype},
                  {recvbuf, recvcounts, rdispls, recvtype})
        .run();
  });
}

int COUNTED(MPI_Ialltoallv)(const void* sendbuf, const count_type* sendcounts,
                            const displacement_type* sdispls, MPI_Datatype sendtype, void* recvbuf,
                            const count_type* recvcounts, const displacement_type* rdispls,
                            MPI_Datatype recvtype, MPI_Comm comm, MPI_Request* request) {
  return starting(__func__, comm, request, [&] {
    return movement(comm, collective_kind::alltoall)
        .alltoall({sendbuf, sendcounts, sdispls, sendtype},
                  {recvbuf, recvcounts, rdispls, recvtype})
        .start();
  });
}

int COUNTED(MPI_Alltoallw)(const void* sendbuf, const count_type* sendcounts,
                           const displacement_type* sdispls, const MPI_Datatype* sendtypes,
                           void* recvbuf, const count_type* recvcounts,
                           const displacement_type* rdispls, const MPI_Datatype* recvtypes,
                           MPI_Comm comm) {
  return guarded(__func__, comm, [&] {
    movement(comm, collective_kind::alltoall)
        .alltoall({sendbuf, sendcounts, sdispls, sendtypes},
                  {recvbuf, recvcounts, rdispls, recvtypes})
        .run();
  });
}

int COUNTED(MPI_Ialltoallw)(const void* sendbuf, const count_type* sendcounts,
                            const displacement_type* sdispls, const MPI_Datatype* sendtypes,
                            void* recvbuf, const count_type* recvcounts,
                            const displacement_type* rdispls, const MPI_Datatype* recvtypes,
                            MPI_Comm comm, MPI_Request* request) {
  return starting(__func__, comm, request, [&] {
    return movement(comm, collective_kind::alltoall)
        .alltoall({sendbuf, sendcounts, sdispls, sendtypes},
                  {recvbuf, recvcounts, rdispls, recvtypes})
        .start();
  });
}
