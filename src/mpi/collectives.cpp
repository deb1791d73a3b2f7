// The collectives that move data and do not combine it.
#include "mpi/parts.hpp"
#include "mpi/transfers.hpp"

namespace parley::mpi {
namespace {

using experimental::collective_kind;

/// Puts together one collective.
class movement {
 public:
  movement(MPI_Comm comm, collective_kind kind, int root = 0)
      : members_(communicator_of(comm).members),
        call_{.kind = kind, .root = checked_rank(root, members_, "root", MPI_ERR_ROOT)} {}

  pending broadcast(const region& data) {
    // The root's buffer is only read.
    const bytes_view bytes = is_root() ? copies_.read(data) : copies_.write(data);
    call_.output.whole = {const_cast<std::byte*>(bytes.data()), bytes.size()};
    return start();
  }

  pending gather(const buffer_parts& in, const buffer_parts& out) {
    call_.output.is_list = out.is_list();
    const bool is_gathering = is_root() || call_.kind == collective_kind::allgather;
    const bool is_in_place = is_gathering && in.is_in_place();
    if (is_gathering)
      fill(call_.output, out, receive_names, is_in_place ? &staging::update : &staging::write);
    call_.input.whole =
        is_in_place ? own_part(call_.output) : copies_.read(in.first(1, send_names));
    return start();
  }

  pending scatter(const buffer_parts& in, const buffer_parts& out) {
    call_.input.is_list = in.is_list();
    if (is_root()) fill(call_.input, in, send_names, &staging::read);
    if (is_root() && out.is_in_place()) {
      // A part that is its own destination is not written.
      const bytes_view own = own_part(call_.input);
      call_.output.whole = {const_cast<std::byte*>(own.data()), own.size()};
    } else {
      call_.output.whole = copies_.write(out.first(1, receive_names));
    }
    return start();
  }

  pending alltoall(const buffer_parts& in, const buffer_parts& out) {
    in.is_in_place() ? fill(call_.input, out, receive_names, &staging::copy)
                     : fill(call_.input, in, send_names, &staging::read);
    fill(call_.output, out, receive_names, &staging::write);
    return start();
  }

 private:
  [[nodiscard]] bool is_root() const noexcept { return members_.rank() == call_.root; }

  template <class Buffer, class Stage>
  void fill(Buffer& described, const buffer_parts& given, const region_names& names, Stage stage) {
    described.is_list = given.is_list();
    if (!given.is_list()) described.whole = (copies_.*stage)(given.first(members_.size(), names));
    for (int peer = 0; given.is_list() && peer < members_.size(); ++peer) {
      described.list.push_back((copies_.*stage)(given.part(peer, names)));
    }
  }

  template <class Buffer>
  [[nodiscard]] bytes_view own_part(const Buffer& all) const {
    const auto rank = static_cast<std::size_t>(members_.rank());
    const std::size_t each = all.whole.size() / static_cast<std::size_t>(members_.size());
    return all.is_list ? all.list[rank] : all.whole.subspan(rank * each, each);
  }

  pending start() {
    call_.keeper = std::move(copies_).keeper();
    return experimental::start(members_, std::move(call_));
  }

  const group& members_;
  experimental::collective_call call_;
  staging copies_;
};

}  // namespace

extern "C" {

int MPI_Barrier(MPI_Comm comm) {
  return guarded(__func__, comm,
                 [&] { pending(communicator_of(comm).members.barrier()).finish(); });
}

int MPI_Ibarrier(MPI_Comm comm, MPI_Request* request) {
  return starting(__func__, comm, request,
                  [&] { return pending(communicator_of(comm).members.barrier()); });
}

int MPI_Bcast(void* buffer, int count, MPI_Datatype datatype, int root, MPI_Comm comm) {
  return guarded(__func__, comm, [&] {
    movement(comm, collective_kind::broadcast, root)
        .broadcast(region_of(buffer, count, datatype))
        .finish();
  });
}

int MPI_Ibcast(void* buffer, int count, MPI_Datatype datatype, int root, MPI_Comm comm,
               MPI_Request* request) {
  return starting(__func__, comm, request, [&] {
    return movement(comm, collective_kind::broadcast, root)
        .broadcast(region_of(buffer, count, datatype));
  });
}

int MPI_Gather(const void* sendbuf, int sendcount, MPI_Datatype sendtype, void* recvbuf,
               int recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm) {
  return guarded(__func__, comm, [&] {
    movement(comm, collective_kind::gather, root)
        .gather({sendbuf, sendcount, sendtype}, {recvbuf, recvcount, recvtype})
        .finish();
  });
}

int MPI_Igather(const void* sendbuf, int sendcount, MPI_Datatype sendtype, void* recvbuf,
                int recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm,
                MPI_Request* request) {
  return starting(__func__, comm, request, [&] {
    return movement(comm, collective_kind::gather, root)
        .gather({sendbuf, sendcount, sendtype}, {recvbuf, recvcount, recvtype});
  });
}

int MPI_Gatherv(const void* sendbuf, int sendcount, MPI_Datatype sendtype, void* recvbuf,
                const int* recvcounts, const int* rdispls, MPI_Datatype recvtype, int root,
                MPI_Comm comm) {
  return guarded(__func__, comm, [&] {
    movement(comm, collective_kind::gather, root)
        .gather({sendbuf, sendcount, sendtype}, {recvbuf, recvcounts, rdispls, recvtype})
        .finish();
  });
}

int MPI_Igatherv(const void* sendbuf, int sendcount, MPI_Datatype sendtype, void* recvbuf,
                 const int* recvcounts, const int* rdispls, MPI_Datatype recvtype, int root,
                 MPI_Comm comm, MPI_Request* request) {
  return starting(__func__, comm, request, [&] {
    return movement(comm, collective_kind::gather, root)
        .gather({sendbuf, sendcount, sendtype}, {recvbuf, recvcounts, rdispls, recvtype});
  });
}

int MPI_Scatter(const void* sendbuf, int sendcount, MPI_Datatype sendtype, void* recvbuf,
                int recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm) {
  return guarded(__func__, comm, [&] {
    movement(comm, collective_kind::scatter, root)
        .scatter({sendbuf, sendcount, sendtype}, {recvbuf, recvcount, recvtype})
        .finish();
  });
}

int MPI_Iscatter(const void* sendbuf, int sendcount, MPI_Datatype sendtype, void* recvbuf,
                 int recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm,
                 MPI_Request* request) {
  return starting(__func__, comm, request, [&] {
    return movement(comm, collective_kind::scatter, root)
        .scatter({sendbuf, sendcount, sendtype}, {recvbuf, recvcount, recvtype});
  });
}

int MPI_Scatterv(const void* sendbuf, const int* sendcounts, const int* sdispls,
                 MPI_Datatype sendtype, void* recvbuf, int recvcount, MPI_Datatype recvtype,
                 int root, MPI_Comm comm) {
  return guarded(__func__, comm, [&] {
    movement(comm, collective_kind::scatter, root)
        .scatter({sendbuf, sendcounts, sdispls, sendtype}, {recvbuf, recvcount, recvtype})
        .finish();
  });
}

int MPI_Iscatterv(const void* sendbuf, const int* sendcounts, const int* sdispls,
                  MPI_Datatype sendtype, void* recvbuf, int recvcount, MPI_Datatype recvtype,
                  int root, MPI_Comm comm, MPI_Request* request) {
  return starting(__func__, comm, request, [&] {
    return movement(comm, collective_kind::scatter, root)
        .scatter({sendbuf, sendcounts, sdispls, sendtype}, {recvbuf, recvcount, recvtype});
  });
}

int MPI_Allgather(const void* sendbuf, int sendcount, MPI_Datatype sendtype, void* recvbuf,
                  int recvcount, MPI_Datatype recvtype, MPI_Comm comm) {
  return guarded(__func__, comm, [&] {
    movement(comm, collective_kind::allgather)
        .gather({sendbuf, sendcount, sendtype}, {recvbuf, recvcount, recvtype})
        .finish();
  });
}

int MPI_Iallgather(const void* sendbuf, int sendcount, MPI_Datatype sendtype, void* recvbuf,
                   int recvcount, MPI_Datatype recvtype, MPI_Comm comm, MPI_Request* request) {
  return starting(__func__, comm, request, [&] {
    return movement(comm, collective_kind::allgather)
        .gather({sendbuf, sendcount, sendtype}, {recvbuf, recvcount, recvtype});
  });
}

int MPI_Allgatherv(const void* sendbuf, int sendcount, MPI_Datatype sendtype, void* recvbuf,
                   const int* recvcounts, const int* rdispls, MPI_Datatype recvtype,
                   MPI_Comm comm) {
  return guarded(__func__, comm, [&] {
    movement(comm, collective_kind::allgather)
        .gather({sendbuf, sendcount, sendtype}, {recvbuf, recvcounts, rdispls, recvtype})
        .finish();
  });
}

int MPI_Iallgatherv(const void* sendbuf, int sendcount, MPI_Datatype sendtype, void* recvbuf,
                    const int* recvcounts, const int* rdispls, MPI_Datatype recvtype, MPI_Comm comm,
                    MPI_Request* request) {
  return starting(__func__, comm, request, [&] {
    return movement(comm, collective_kind::allgather)
        .gather({sendbuf, sendcount, sendtype}, {recvbuf, recvcounts, rdispls, recvtype});
  });
}

int MPI_Alltoall(const void* sendbuf, int sendcount, MPI_Datatype sendtype, void* recvbuf,
                 int recvcount, MPI_Datatype recvtype, MPI_Comm comm) {
  return guarded(__func__, comm, [&] {
    movement(comm, collective_kind::alltoall)
        .alltoall({sendbuf, sendcount, sendtype}, {recvbuf, recvcount, recvtype})
        .finish();
  });
}

int MPI_Ialltoall(const void* sendbuf, int sendcount, MPI_Datatype sendtype, void* recvbuf,
                  int recvcount, MPI_Datatype recvtype, MPI_Comm comm, MPI_Request* request) {
  return starting(__func__, comm, request, [&] {
    return movement(comm, collective_kind::alltoall)
        .alltoall({sendbuf, sendcount, sendtype}, {recvbuf, recvcount, recvtype});
  });
}

int MPI_Alltoallv(const void* sendbuf, const int* sendcounts, const int* sdispls,
                  MPI_Datatype sendtype, void* recvbuf, const int* recvcounts, const int* rdispls,
                  MPI_Datatype recvtype, MPI_Comm comm) {
  return guarded(__func__, comm, [&] {
    movement(comm, collective_kind::alltoall)
        .alltoall({sendbuf, sendcounts, sdispls, sendtype},
                  {recvbuf, recvcounts, rdispls, recvtype})
        .finish();
  });
}

int MPI_Ialltoallv(const void* sendbuf, const int* sendcounts, const int* sdispls,
                   MPI_Datatype sendtype, void* recvbuf, const int* recvcounts, const int* rdispls,
                   MPI_Datatype recvtype, MPI_Comm comm, MPI_Request* request) {
  return starting(__func__, comm, request, [&] {
    return movement(comm, collective_kind::alltoall)
        .alltoall({sendbuf, sendcounts, sdispls, sendtype},
                  {recvbuf, recvcounts, rdispls, recvtype});
  });
}

int MPI_Alltoallw(const void* sendbuf, const int* sendcounts, const int* sdispls,
                  const MPI_Datatype* sendtypes, void* recvbuf, const int* recvcounts,
                  const int* rdispls, const MPI_Datatype* recvtypes, MPI_Comm comm) {
  return guarded(__func__, comm, [&] {
    movement(comm, collective_kind::alltoall)
        .alltoall({sendbuf, sendcounts, sdispls, sendtypes},
                  {recvbuf, recvcounts, rdispls, recvtypes})
        .finish();
  });
}

int MPI_Ialltoallw(const void* sendbuf, const int* sendcounts, const int* sdispls,
                   const MPI_Datatype* sendtypes, void* recvbuf, const int* recvcounts,
                   const int* rdispls, const MPI_Datatype* recvtypes, MPI_Comm comm,
                   MPI_Request* request) {
  return starting(__func__, comm, request, [&] {
    return movement(comm, collective_kind::alltoall)
        .alltoall({sendbuf, sendcounts, sdispls, sendtypes},
                  {recvbuf, recvcounts, rdispls, recvtypes});
  });
}

}  // extern "C"
}  // namespace parley::mpi
