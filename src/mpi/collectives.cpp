// The collectives that move data and do not combine it.
#include "mpi/communicator.hpp"
#include "mpi/parts.hpp"
#include "mpi/request.hpp"

namespace parley::mpi {
namespace {

using experimental::collective_kind;

/// The layouts of a collective's strided buffers, since the program may free their datatypes.
struct kept_layouts final : experimental::attachment {
  std::vector<std::shared_ptr<const detail::layout>> owners;
  std::vector<const detail::layout*> of_input;  // for each part of a list
  std::vector<const detail::layout*> of_output;
};

/// Puts together one collective.
class movement {
 public:
  [[gnu::always_inline]] movement(MPI_Comm comm, collective_kind kind, int root = 0)
      : members_(communicator_of(comm).members) {
    call_.kind = kind;
    call_.root = checked_rank(root, members_, "root", MPI_ERR_ROOT);
  }

  movement& broadcast(const region& data) {
    describe(call_.output, data);
    return *this;
  }

  movement& gather(const buffer_parts& in, const buffer_parts& out) {
    call_.output.is_list = out.is_list();
    const bool is_gathering = is_root() || call_.kind == collective_kind::allgather;
    if (is_gathering) describe(call_.output, out, receive_names);
    if (is_gathering && in.is_in_place()) {
      describe_own_part(call_.input, call_.output, out, receive_names);
    } else {
      describe(call_.input, in.first(1, send_names));
    }
    return *this;
  }

  movement& scatter(const buffer_parts& in, const buffer_parts& out) {
    call_.input.is_list = in.is_list();
    if (is_root()) describe(call_.input, in, send_names);
    if (is_root() && out.is_in_place()) {
      describe_own_part(call_.output, call_.input, in, send_names);
    } else {
      describe(call_.output, out.first(1, receive_names));
    }
    return *this;
  }

  movement& alltoall(const buffer_parts& in, const buffer_parts& out) {
    in.is_in_place() ? describe(call_.input, out, receive_names)
                     : describe(call_.input, in, send_names);
    describe(call_.output, out, receive_names);
    return *this;
  }

  pending start() { return experimental::start(members_, std::move(call_)); }
  void run() { experimental::run(members_, std::move(call_)); }

 private:
  template <class Byte>
  using buffer = detail::collective_buffer<Byte>;

  [[nodiscard]] bool is_root() const noexcept { return members_.rank() == call_.root; }

  template <class Byte>
  [[gnu::always_inline]] void describe(buffer<Byte>& described, const region& data) {
    const detail::buffer_view view = data.view();
    described.whole = view.run();
    if (view.is_one_run()) return;
    described.shape = view.shape;
    keep(view);
  }

  template <class Byte>
  [[gnu::always_inline]] void describe(buffer<Byte>& described, const buffer_parts& given,
                                       const region_names& names) {
    given.is_list() ? describe_list(described, given, names)
                    : describe(described, given.first(members_.size(), names));
  }

  template <class Byte>
  void describe_list(buffer<Byte>& described, const buffer_parts& given,
                     const region_names& names) {
    const auto count = static_cast<std::size_t>(members_.size());
    described.is_list = true;
    described.list.reserve(count);
    for (std::size_t peer = 0; peer < count; ++peer) {
      const detail::buffer_view view = given.part(static_cast<int>(peer), names).view();
      described.list.emplace_back(view.run());
      if (view.is_one_run()) continue;
      kept_layouts& kept = keep(view);
      auto& shapes = std::is_const_v<Byte> ? kept.of_input : kept.of_output;
      shapes.resize(count);
      shapes[peer] = view.shape;
      described.shapes = shapes.data();
    }
  }

  // It is the very view that `all` has, and so the collective does not write it.
  template <class Own, class All>
  void describe_own_part(buffer<Own>& own, const buffer<All>& all, const buffer_parts& given,
                         const region_names& names) const {
    const region part = given.part(members_.rank(), names);
    detail::buffer_view view = part.view();
    if (all.shape != nullptr)
      view = {reinterpret_cast<std::byte*>(part.origin), view.size, all.shape};
    own.whole = view.run();
    own.shape = view.shape;
  }

  [[gnu::noinline]] kept_layouts& keep(const detail::buffer_view& view) {
    if (!call_.keeper) call_.keeper = std::make_unique<kept_layouts>();
    auto& kept = static_cast<kept_layouts&>(*call_.keeper);
    if (kept.owners.empty() || kept.owners.back().get() != view.shape) {
      kept.owners.push_back(view.keep_shape());
    }
    return kept;
  }

  const group& members_;
  experimental::collective_call call_;
};

}  // namespace

extern "C" {

int MPI_Barrier(MPI_Comm comm) {
  return guarded(__func__, comm, [&] { movement(comm, collective_kind::barrier).run(); });
}

int MPI_Ibarrier(MPI_Comm comm, MPI_Request* request) {
  return starting(__func__, comm, request,
                  [&] { return movement(comm, collective_kind::barrier).start(); });
}

int MPI_Bcast(void* buffer, int count, MPI_Datatype datatype, int root, MPI_Comm comm) {
  return guarded(__func__, comm, [&] {
    movement(comm, collective_kind::broadcast, root)
        .broadcast(region_of(buffer, count, datatype))
        .run();
  });
}

int MPI_Ibcast(void* buffer, int count, MPI_Datatype datatype, int root, MPI_Comm comm,
               MPI_Request* request) {
  return starting(__func__, comm, request, [&] {
    return movement(comm, collective_kind::broadcast, root)
        .broadcast(region_of(buffer, count, datatype))
        .start();
  });
}

int MPI_Gather(const void* sendbuf, int sendcount, MPI_Datatype sendtype, void* recvbuf,
               int recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm) {
  return guarded(__func__, comm, [&] {
    movement(comm, collective_kind::gather, root)
        .gather({sendbuf, sendcount, sendtype}, {recvbuf, recvcount, recvtype})
        .run();
  });
}

int MPI_Igather(const void* sendbuf, int sendcount, MPI_Datatype sendtype, void* recvbuf,
                int recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm,
                MPI_Request* request) {
  return starting(__func__, comm, request, [&] {
    return movement(comm, collective_kind::gather, root)
        .gather({sendbuf, sendcount, sendtype}, {recvbuf, recvcount, recvtype})
        .start();
  });
}

int MPI_Gatherv(const void* sendbuf, int sendcount, MPI_Datatype sendtype, void* recvbuf,
                const int* recvcounts, const int* rdispls, MPI_Datatype recvtype, int root,
                MPI_Comm comm) {
  return guarded(__func__, comm, [&] {
    movement(comm, collective_kind::gather, root)
        .gather({sendbuf, sendcount, sendtype}, {recvbuf, recvcounts, rdispls, recvtype})
        .run();
  });
}

int MPI_Igatherv(const void* sendbuf, int sendcount, MPI_Datatype sendtype, void* recvbuf,
                 const int* recvcounts, const int* rdispls, MPI_Datatype recvtype, int root,
                 MPI_Comm comm, MPI_Request* request) {
  return starting(__func__, comm, request, [&] {
    return movement(comm, collective_kind::gather, root)
        .gather({sendbuf, sendcount, sendtype}, {recvbuf, recvcounts, rdispls, recvtype})
        .start();
  });
}

int MPI_Scatter(const void* sendbuf, int sendcount, MPI_Datatype sendtype, void* recvbuf,
                int recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm) {
  return guarded(__func__, comm, [&] {
    movement(comm, collective_kind::scatter, root)
        .scatter({sendbuf, sendcount, sendtype}, {recvbuf, recvcount, recvtype})
        .run();
  });
}

int MPI_Iscatter(const void* sendbuf, int sendcount, MPI_Datatype sendtype, void* recvbuf,
                 int recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm,
                 MPI_Request* request) {
  return starting(__func__, comm, request, [&] {
    return movement(comm, collective_kind::scatter, root)
        .scatter({sendbuf, sendcount, sendtype}, {recvbuf, recvcount, recvtype})
        .start();
  });
}

int MPI_Scatterv(const void* sendbuf, const int* sendcounts, const int* sdispls,
                 MPI_Datatype sendtype, void* recvbuf, int recvcount, MPI_Datatype recvtype,
                 int root, MPI_Comm comm) {
  return guarded(__func__, comm, [&] {
    movement(comm, collective_kind::scatter, root)
        .scatter({sendbuf, sendcounts, sdispls, sendtype}, {recvbuf, recvcount, recvtype})
        .run();
  });
}

int MPI_Iscatterv(const void* sendbuf, const int* sendcounts, const int* sdispls,
                  MPI_Datatype sendtype, void* recvbuf, int recvcount, MPI_Datatype recvtype,
                  int root, MPI_Comm comm, MPI_Request* request) {
  return starting(__func__, comm, request, [&] {
    return movement(comm, collective_kind::scatter, root)
        .scatter({sendbuf, sendcounts, sdispls, sendtype}, {recvbuf, recvcount, recvtype})
        .start();
  });
}

int MPI_Allgather(const void* sendbuf, int sendcount, MPI_Datatype sendtype, void* recvbuf,
                  int recvcount, MPI_Datatype recvtype, MPI_Comm comm) {
  return guarded(__func__, comm, [&] {
    movement(comm, collective_kind::allgather)
        .gather({sendbuf, sendcount, sendtype}, {recvbuf, recvcount, recvtype})
        .run();
  });
}

int MPI_Iallgather(const void* sendbuf, int sendcount, MPI_Datatype sendtype, void* recvbuf,
                   int recvcount, MPI_Datatype recvtype, MPI_Comm comm, MPI_Request* request) {
  return starting(__func__, comm, request, [&] {
    return movement(comm, collective_kind::allgather)
        .gather({sendbuf, sendcount, sendtype}, {recvbuf, recvcount, recvtype})
        .start();
  });
}

int MPI_Allgatherv(const void* sendbuf, int sendcount, MPI_Datatype sendtype, void* recvbuf,
                   const int* recvcounts, const int* rdispls, MPI_Datatype recvtype,
                   MPI_Comm comm) {
  return guarded(__func__, comm, [&] {
    movement(comm, collective_kind::allgather)
        .gather({sendbuf, sendcount, sendtype}, {recvbuf, recvcounts, rdispls, recvtype})
        .run();
  });
}

int MPI_Iallgatherv(const void* sendbuf, int sendcount, MPI_Datatype sendtype, void* recvbuf,
                    const int* recvcounts, const int* rdispls, MPI_Datatype recvtype, MPI_Comm comm,
                    MPI_Request* request) {
  return starting(__func__, comm, request, [&] {
    return movement(comm, collective_kind::allgather)
        .gather({sendbuf, sendcount, sendtype}, {recvbuf, recvcounts, rdispls, recvtype})
        .start();
  });
}

int MPI_Alltoall(const void* sendbuf, int sendcount, MPI_Datatype sendtype, void* recvbuf,
                 int recvcount, MPI_Datatype recvtype, MPI_Comm comm) {
  return guarded(__func__, comm, [&] {
    movement(comm, collective_kind::alltoall)
        .alltoall({sendbuf, sendcount, sendtype}, {recvbuf, recvcount, recvtype})
        .run();
  });
}

int MPI_Ialltoall(const void* sendbuf, int sendcount, MPI_Datatype sendtype, void* recvbuf,
                  int recvcount, MPI_Datatype recvtype, MPI_Comm comm, MPI_Request* request) {
  return starting(__func__, comm, request, [&] {
    return movement(comm, collective_kind::alltoall)
        .alltoall({sendbuf, sendcount, sendtype}, {recvbuf, recvcount, recvtype})
        .start();
  });
}

int MPI_Alltoallv(const void* sendbuf, const int* sendcounts, const int* sdispls,
                  MPI_Datatype sendtype, void* recvbuf, const int* recvcounts, const int* rdispls,
                  MPI_Datatype recvtype, MPI_Comm comm) {
  return guarded(__func__, comm, [&] {
    movement(comm, collective_kind::alltoall)
        .alltoall({sendbuf, sendcounts, sdispls, sendtype},
                  {recvbuf, recvcounts, rdispls, recvtype})
        .run();
  });
}

int MPI_Ialltoallv(const void* sendbuf, const int* sendcounts, const int* sdispls,
                   MPI_Datatype sendtype, void* recvbuf, const int* recvcounts, const int* rdispls,
                   MPI_Datatype recvtype, MPI_Comm comm, MPI_Request* request) {
  return starting(__func__, comm, request, [&] {
    return movement(comm, collective_kind::alltoall)
        .alltoall({sendbuf, sendcounts, sdispls, sendtype},
                  {recvbuf, recvcounts, rdispls, recvtype})
        .start();
  });
}

int MPI_Alltoallw(const void* sendbuf, const int* sendcounts, const int* sdispls,
                  const MPI_Datatype* sendtypes, void* recvbuf, const int* recvcounts,
                  const int* rdispls, const MPI_Datatype* recvtypes, MPI_Comm comm) {
  return guarded(__func__, comm, [&] {
    movement(comm, collective_kind::alltoall)
        .alltoall({sendbuf, sendcounts, sdispls, sendtypes},
                  {recvbuf, recvcounts, rdispls, recvtypes})
        .run();
  });
}

int MPI_Ialltoallw(const void* sendbuf, const int* sendcounts, const int* sdispls,
                   const MPI_Datatype* sendtypes, void* recvbuf, const int* recvcounts,
                   const int* rdispls, const MPI_Datatype* recvtypes, MPI_Comm comm,
                   MPI_Request* request) {
  return starting(__func__, comm, request, [&] {
    return movement(comm, collective_kind::alltoall)
        .alltoall({sendbuf, sendcounts, sdispls, sendtypes},
                  {recvbuf, recvcounts, rdispls, recvtypes})
        .start();
  });
}

}  // extern "C"
}  // namespace parley::mpi
