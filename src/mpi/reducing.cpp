// The collectives that combine data.
#include <numeric>

#include "mpi/reduction.hpp"
#include "mpi/transfers.hpp"

namespace parley::mpi {
namespace {

using experimental::collective_call;
using experimental::collective_kind;

struct reduction_arguments {
  [[nodiscard]] region output(MPI_Count count) const {
    return region_of(recvbuf, count, type, {"recvbuf", "count", "datatype"});
  }
  [[nodiscard]] region input(MPI_Count count) const {
    return region_of(sendbuf, count, type, {"sendbuf", "count", "datatype"});
  }

  [[nodiscard]] collective_call call(collective_kind kind) const {
    packed_reduction how = reduction_for(operation, type);
    return {.kind = kind, .element_size = how.element_size, .combine = std::move(how.combine)};
  }

  const void* sendbuf;
  void* recvbuf;
  MPI_Datatype type;
  MPI_Op operation;
  MPI_Comm comm;
};

pending start_reduction(collective_kind kind, const reduction_arguments& given, int count,
                        int root = 0) {
  const group& members = communicator_of(given.comm).members;
  collective_call call = given.call(kind);
  call.root = checked_rank(root, members, "root", MPI_ERR_ROOT);
  const bool is_in_place = given.sendbuf == MPI_IN_PLACE;
  const bool has_output =
      kind == collective_kind::reduce
          ? members.rank() == root
          : kind != collective_kind::exclusive_scan || members.rank() != 0 || is_in_place;
  staging copies;
  if (has_output) {
    const region out = given.output(count);
    call.output.whole = is_in_place ? copies.update(out) : copies.write(out);
  } else if (kind == collective_kind::exclusive_scan) {
    call.output.whole = copies.scratch(given.input(count));
  }
  call.input.whole =
      has_output && is_in_place ? call.output.whole : copies.read(given.input(count));
  call.keeper = std::move(copies).keeper();
  return experimental::start(members, std::move(call));
}

/// Each rank's share is `count` or, if there are any, one of `counts`.
pending start_reduce_scatter(const reduction_arguments& given, int count, const int* counts) {
  const group& members = communicator_of(given.comm).members;
  collective_call call = given.call(collective_kind::reduce_scatter);
  const std::span<const int> shares(
      counts, counts != nullptr ? static_cast<std::size_t>(members.size()) : 0);
  const MPI_Count total =
      std::accumulate(shares.begin(), shares.end(), MPI_Count{count} * members.size());
  const region out = given.output(counts != nullptr ? counts[members.rank()] : count);
  staging copies;
  bytes_view rest = given.sendbuf == MPI_IN_PLACE ? copies.copy(given.output(total))
                                                  : copies.read(given.input(total));
  call.input.is_list = counts != nullptr;
  if (counts == nullptr) call.input.whole = rest;
  for (const int each : shares) not_negative(each, "one of recvcounts");
  for (const int each : shares) {
    const auto bytes = static_cast<std::size_t>(each * out.shape->size);
    call.input.list.push_back(std::exchange(rest, rest.subspan(bytes)).first(bytes));
  }
  call.output.whole = copies.write(out);
  call.keeper = std::move(copies).keeper();
  return experimental::start(members, std::move(call));
}

}  // namespace

extern "C" {

int MPI_Reduce(const void* sendbuf, void* recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
               int root, MPI_Comm comm) {
  return guarded(__func__, comm, [&] {
    start_reduction(collective_kind::reduce, {sendbuf, recvbuf, datatype, op, comm}, count, root)
        .finish();
  });
}

int MPI_Ireduce(const void* sendbuf, void* recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
                int root, MPI_Comm comm, MPI_Request* request) {
  return starting(__func__, comm, request, [&] {
    return start_reduction(collective_kind::reduce, {sendbuf, recvbuf, datatype, op, comm}, count,
                           root);
  });
}

int MPI_Allreduce(const void* sendbuf, void* recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
                  MPI_Comm comm) {
  return guarded(__func__, comm, [&] {
    start_reduction(collective_kind::allreduce, {sendbuf, recvbuf, datatype, op, comm}, count)
        .finish();
  });
}

int MPI_Iallreduce(const void* sendbuf, void* recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
                   MPI_Comm comm, MPI_Request* request) {
  return starting(__func__, comm, request, [&] {
    return start_reduction(collective_kind::allreduce, {sendbuf, recvbuf, datatype, op, comm},
                           count);
  });
}

int MPI_Scan(const void* sendbuf, void* recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
             MPI_Comm comm) {
  return guarded(__func__, comm, [&] {
    start_reduction(collective_kind::scan, {sendbuf, recvbuf, datatype, op, comm}, count).finish();
  });
}

int MPI_Iscan(const void* sendbuf, void* recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
              MPI_Comm comm, MPI_Request* request) {
  return starting(__func__, comm, request, [&] {
    return start_reduction(collective_kind::scan, {sendbuf, recvbuf, datatype, op, comm}, count);
  });
}

int MPI_Exscan(const void* sendbuf, void* recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
               MPI_Comm comm) {
  return guarded(__func__, comm, [&] {
    start_reduction(collective_kind::exclusive_scan, {sendbuf, recvbuf, datatype, op, comm}, count)
        .finish();
  });
}

int MPI_Iexscan(const void* sendbuf, void* recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
                MPI_Comm comm, MPI_Request* request) {
  return starting(__func__, comm, request, [&] {
    return start_reduction(collective_kind::exclusive_scan, {sendbuf, recvbuf, datatype, op, comm},
                           count);
  });
}

int MPI_Reduce_scatter_block(const void* sendbuf, void* recvbuf, int recvcount,
                             MPI_Datatype datatype, MPI_Op op, MPI_Comm comm) {
  return guarded(__func__, comm, [&] {
    start_reduce_scatter({sendbuf, recvbuf, datatype, op, comm}, recvcount, nullptr).finish();
  });
}

int MPI_Ireduce_scatter_block(const void* sendbuf, void* recvbuf, int recvcount,
                              MPI_Datatype datatype, MPI_Op op, MPI_Comm comm,
                              MPI_Request* request) {
  return starting(__func__, comm, request, [&] {
    return start_reduce_scatter({sendbuf, recvbuf, datatype, op, comm}, recvcount, nullptr);
  });
}

int MPI_Reduce_scatter(const void* sendbuf, void* recvbuf, const int* recvcounts,
                       MPI_Datatype datatype, MPI_Op op, MPI_Comm comm) {
  return guarded(__func__, comm, [&] {
    start_reduce_scatter({sendbuf, recvbuf, datatype, op, comm}, 0, &at(recvcounts, "recvcounts"))
        .finish();
  });
}

int MPI_Ireduce_scatter(const void* sendbuf, void* recvbuf, const int* recvcounts,
                        MPI_Datatype datatype, MPI_Op op, MPI_Comm comm, MPI_Request* request) {
  return starting(__func__, comm, request, [&] {
    return start_reduce_scatter({sendbuf, recvbuf, datatype, op, comm}, 0,
                                &at(recvcounts, "recvcounts"));
  });
}

}  // extern "C"
}  // namespace parley::mpi
