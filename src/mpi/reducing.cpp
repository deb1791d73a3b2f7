// The collectives that combine data.
#include <numeric>

#include "mpi/communicator.hpp"
#include "mpi/reduction.hpp"
#include "mpi/request.hpp"
#include "mpi/staging.hpp"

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

  const void* sendbuf;
  void* recvbuf;
  MPI_Datatype type;
  MPI_Op operation;
  MPI_Comm comm;
};

/// Puts together one collective.
class combination {
 public:
  [[gnu::always_inline]] combination(collective_kind kind, const reduction_arguments& given)
      : members_(communicator_of(given.comm).members), given_(given) {
    call_.kind = kind;
    call_.element_size = describe_reduction(call_.combine, given.operation, given.type);
  }

  combination& of(int count, int root = 0) {
    call_.root = checked_rank(root, members_, "root", MPI_ERR_ROOT);
    const bool is_in_place = given_.sendbuf == MPI_IN_PLACE;
    const bool is_exclusive = call_.kind == collective_kind::exclusive_scan;
    const bool has_output = call_.kind == collective_kind::reduce
                                ? members_.rank() == root
                                : !is_exclusive || members_.rank() != 0 || is_in_place;
    staging copies;
    if (has_output) {
      const region out = given_.output(count);
      call_.output.whole = is_in_place ? copies.update(out) : copies.write(out);
    }
    call_.input.whole =
        has_output && is_in_place ? call_.output.whole : copies.read(given_.input(count));
    if (!has_output && is_exclusive) {  // the first rank's output is never written
      call_.output.whole = {const_cast<std::byte*>(call_.input.whole.data()),
                            call_.input.whole.size()};
    }
    call_.keeper = std::move(copies).keeper();
    return *this;
  }

  /// Each rank's share is `count` or, if there are any, one of `counts`.
  combination& of_shares(int count, const int* counts) {
    const std::span<const int> shares(
        counts, counts != nullptr ? static_cast<std::size_t>(members_.size()) : 0);
    const MPI_Count total =
        std::accumulate(shares.begin(), shares.end(), MPI_Count{count} * members_.size());
    const region out = given_.output(counts != nullptr ? counts[members_.rank()] : count);
    staging copies;
    bytes_view rest = given_.sendbuf == MPI_IN_PLACE ? copies.copy(given_.output(total))
                                                     : copies.read(given_.input(total));
    call_.input.is_list = counts != nullptr;
    if (counts == nullptr) call_.input.whole = rest;
    for (const int each : shares) not_negative(each, "one of recvcounts");
    call_.input.list.reserve(shares.size());
    for (const int each : shares) {
      const auto bytes = static_cast<std::size_t>(each * out.shape->size);
      call_.input.list.push_back(std::exchange(rest, rest.subspan(bytes)).first(bytes));
    }
    call_.output.whole = copies.write(out);
    call_.keeper = std::move(copies).keeper();
    return *this;
  }

  pending start() { return experimental::start(members_, std::move(call_)); }
  void run() { experimental::run(members_, std::move(call_)); }

 private:
  const group& members_;
  const reduction_arguments& given_;
  collective_call call_;
};

}  // namespace

extern "C" {

int MPI_Reduce(const void* sendbuf, void* recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
               int root, MPI_Comm comm) {
  return guarded(__func__, comm, [&] {
    combination(collective_kind::reduce, {sendbuf, recvbuf, datatype, op, comm})
        .of(count, root)
        .run();
  });
}

int MPI_Ireduce(const void* sendbuf, void* recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
                int root, MPI_Comm comm, MPI_Request* request) {
  return starting(__func__, comm, request, [&] {
    return combination(collective_kind::reduce, {sendbuf, recvbuf, datatype, op, comm})
        .of(count, root)
        .start();
  });
}

int MPI_Allreduce(const void* sendbuf, void* recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
                  MPI_Comm comm) {
  return guarded(__func__, comm, [&] {
    combination(collective_kind::allreduce, {sendbuf, recvbuf, datatype, op, comm}).of(count).run();
  });
}

int MPI_Iallreduce(const void* sendbuf, void* recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
                   MPI_Comm comm, MPI_Request* request) {
  return starting(__func__, comm, request, [&] {
    return combination(collective_kind::allreduce, {sendbuf, recvbuf, datatype, op, comm})
        .of(count)
        .start();
  });
}

int MPI_Scan(const void* sendbuf, void* recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
             MPI_Comm comm) {
  return guarded(__func__, comm, [&] {
    combination(collective_kind::scan, {sendbuf, recvbuf, datatype, op, comm}).of(count).run();
  });
}

int MPI_Iscan(const void* sendbuf, void* recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
              MPI_Comm comm, MPI_Request* request) {
  return starting(__func__, comm, request, [&] {
    return combination(collective_kind::scan, {sendbuf, recvbuf, datatype, op, comm})
        .of(count)
        .start();
  });
}

int MPI_Exscan(const void* sendbuf, void* recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
               MPI_Comm comm) {
  return guarded(__func__, comm, [&] {
    combination(collective_kind::exclusive_scan, {sendbuf, recvbuf, datatype, op, comm})
        .of(count)
        .run();
  });
}

int MPI_Iexscan(const void* sendbuf, void* recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
                MPI_Comm comm, MPI_Request* request) {
  return starting(__func__, comm, request, [&] {
    return combination(collective_kind::exclusive_scan, {sendbuf, recvbuf, datatype, op, comm})
        .of(count)
        .start();
  });
}

int MPI_Reduce_scatter_block(const void* sendbuf, void* recvbuf, int recvcount,
                             MPI_Datatype datatype, MPI_Op op, MPI_Comm comm) {
  return guarded(__func__, comm, [&] {
    combination(collective_kind::reduce_scatter, {sendbuf, recvbuf, datatype, op, comm})
        .of_shares(recvcount, nullptr)
        .run();
  });
}

int MPI_Ireduce_scatter_block(const void* sendbuf, void* recvbuf, int recvcount,
                              MPI_Datatype datatype, MPI_Op op, MPI_Comm comm,
                              MPI_Request* request) {
  return starting(__func__, comm, request, [&] {
    return combination(collective_kind::reduce_scatter, {sendbuf, recvbuf, datatype, op, comm})
        .of_shares(recvcount, nullptr)
        .start();
  });
}

int MPI_Reduce_scatter(const void* sendbuf, void* recvbuf, const int* recvcounts,
                       MPI_Datatype datatype, MPI_Op op, MPI_Comm comm) {
  return guarded(__func__, comm, [&] {
    combination(collective_kind::reduce_scatter, {sendbuf, recvbuf, datatype, op, comm})
        .of_shares(0, &at(recvcounts, "recvcounts"))
        .run();
  });
}

int MPI_Ireduce_scatter(const void* sendbuf, void* recvbuf, const int* recvcounts,
                        MPI_Datatype datatype, MPI_Op op, MPI_Comm comm, MPI_Request* request) {
  return starting(__func__, comm, request, [&] {
    return combination(collective_kind::reduce_scatter, {sendbuf, recvbuf, datatype, op, comm})
        .of_shares(0, &at(recvcounts, "recvcounts"))
        .start();
  });
}

}  // extern "C"
}  // namespace parley::mpi
