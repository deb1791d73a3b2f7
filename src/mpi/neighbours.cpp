// Collectives among the neighbours in a topology.
#include "mpi/parts.hpp"
#include "mpi/topology.hpp"
#include "mpi/transfers.hpp"

namespace parley::mpi {
namespace {

enum class giving : bool { all_the_same, each_its_own };

std::vector<pending> start_among_neighbours(MPI_Comm comm, const buffer_parts& out,
                                            const buffer_parts& in, giving how) {
  const communicator& owner = communicator_of(comm);
  if (!owner.shape) refuse(MPI_ERR_TOPOLOGY, "comm has no topology");
  const topology& shape = *owner.shape;
  std::vector<region> given;
  std::vector<region> taken;
  given.reserve(shape.destinations.size());
  taken.reserve(shape.sources.size());
  for (int part = 0; part < std::ssize(shape.destinations); ++part)
    given.push_back(out.part(how == giving::each_its_own ? part : 0, send_names));
  for (int part = 0; part < std::ssize(shape.sources); ++part)
    taken.push_back(in.part(part, receive_names));

  // On a small periodic grid one rank is both neighbours, so the tag gives the direction.
  const auto label = [&](std::size_t direction) {
    return shape.kind == MPI_CART ? static_cast<int>(direction) : 0;
  };
  std::vector<pending> all;
  for (std::size_t part = 0; part < taken.size(); ++part) {
    all.push_back(
        start_receive(*owner.neighbourhood, taken[part], shape.sources[part], label(part ^ 1U)));
  }
  for (std::size_t part = 0; part < given.size(); ++part) {
    all.push_back(
        start_send(*owner.neighbourhood, given[part], shape.destinations[part], label(part)));
  }
  return all;
}

}  // namespace

extern "C" {

int MPI_Neighbor_allgather(const void* sendbuf, int sendcount, MPI_Datatype sendtype, void* recvbuf,
                           int recvcount, MPI_Datatype recvtype, MPI_Comm comm) {
  return guarded(__func__, comm, [&] {
    finish_all(start_among_neighbours(comm, {sendbuf, sendcount, sendtype},
                                      {recvbuf, recvcount, recvtype}, giving::all_the_same));
  });
}

int MPI_Ineighbor_allgather(const void* sendbuf, int sendcount, MPI_Datatype sendtype,
                            void* recvbuf, int recvcount, MPI_Datatype recvtype, MPI_Comm comm,
                            MPI_Request* request) {
  return starting(__func__, comm, request, [&] {
    return start_among_neighbours(comm, {sendbuf, sendcount, sendtype},
                                  {recvbuf, recvcount, recvtype}, giving::all_the_same);
  });
}

int MPI_Neighbor_allgatherv(const void* sendbuf, int sendcount, MPI_Datatype sendtype,
                            void* recvbuf, const int* recvcounts, const int* rdispls,
                            MPI_Datatype recvtype, MPI_Comm comm) {
  return guarded(__func__, comm, [&] {
    finish_all(start_among_neighbours(comm, {sendbuf, sendcount, sendtype},
                                      {recvbuf, recvcounts, rdispls, recvtype},
                                      giving::all_the_same));
  });
}

int MPI_Ineighbor_allgatherv(const void* sendbuf, int sendcount, MPI_Datatype sendtype,
                             void* recvbuf, const int* recvcounts, const int* rdispls,
                             MPI_Datatype recvtype, MPI_Comm comm, MPI_Request* request) {
  return starting(__func__, comm, request, [&] {
    return start_among_neighbours(comm, {sendbuf, sendcount, sendtype},
                                  {recvbuf, recvcounts, rdispls, recvtype}, giving::all_the_same);
  });
}

int MPI_Neighbor_alltoall(const void* sendbuf, int sendcount, MPI_Datatype sendtype, void* recvbuf,
                          int recvcount, MPI_Datatype recvtype, MPI_Comm comm) {
  return guarded(__func__, comm, [&] {
    finish_all(start_among_neighbours(comm, {sendbuf, sendcount, sendtype},
                                      {recvbuf, recvcount, recvtype}, giving::each_its_own));
  });
}

int MPI_Ineighbor_alltoall(const void* sendbuf, int sendcount, MPI_Datatype sendtype, void* recvbuf,
                           int recvcount, MPI_Datatype recvtype, MPI_Comm comm,
                           MPI_Request* request) {
  return starting(__func__, comm, request, [&] {
    return start_among_neighbours(comm, {sendbuf, sendcount, sendtype},
                                  {recvbuf, recvcount, recvtype}, giving::each_its_own);
  });
}

int MPI_Neighbor_alltoallv(const void* sendbuf, const int* sendcounts, const int* sdispls,
                           MPI_Datatype sendtype, void* recvbuf, const int* recvcounts,
                           const int* rdispls, MPI_Datatype recvtype, MPI_Comm comm) {
  return guarded(__func__, comm, [&] {
    finish_all(start_among_neighbours(comm, {sendbuf, sendcounts, sdispls, sendtype},
                                      {recvbuf, recvcounts, rdispls, recvtype},
                                      giving::each_its_own));
  });
}

int MPI_Ineighbor_alltoallv(const void* sendbuf, const int* sendcounts, const int* sdispls,
                            MPI_Datatype sendtype, void* recvbuf, const int* recvcounts,
                            const int* rdispls, MPI_Datatype recvtype, MPI_Comm comm,
                            MPI_Request* request) {
  return starting(__func__, comm, request, [&] {
    return start_among_neighbours(comm, {sendbuf, sendcounts, sdispls, sendtype},
                                  {recvbuf, recvcounts, rdispls, recvtype}, giving::each_its_own);
  });
}

int MPI_Neighbor_alltoallw(const void* sendbuf, const int* sendcounts, const MPI_Aint* sdispls,
                           const MPI_Datatype* sendtypes, void* recvbuf, const int* recvcounts,
                           const MPI_Aint* rdispls, const MPI_Datatype* recvtypes, MPI_Comm comm) {
  return guarded(__func__, comm, [&] {
    finish_all(start_among_neighbours(comm, {sendbuf, sendcounts, sdispls, sendtypes},
                                      {recvbuf, recvcounts, rdispls, recvtypes},
                                      giving::each_its_own));
  });
}

int MPI_Ineighbor_alltoallw(const void* sendbuf, const int* sendcounts, const MPI_Aint* sdispls,
                            const MPI_Datatype* sendtypes, void* recvbuf, const int* recvcounts,
                            const MPI_Aint* rdispls, const MPI_Datatype* recvtypes, MPI_Comm comm,
                            MPI_Request* request) {
  return starting(__func__, comm, request, [&] {
    return start_among_neighbours(comm, {sendbuf, sendcounts, sdispls, sendtypes},
                                  {recvbuf, recvcounts, rdispls, recvtypes}, giving::each_its_own);
  });
}

}  // extern "C"
}  // namespace parley::mpi
