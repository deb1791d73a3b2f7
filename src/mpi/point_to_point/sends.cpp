#include "mpi/datatypes/staging.hpp"
#include "mpi/point_to_point/transfers.hpp"

namespace parley::mpi {
namespace {

pending send_copy(const peer_groups& peers, const region& data, int dest, int label) {
  staging copies;
  const experimental::const_buffer_view bytes(copies.copy(data));
  return experimental::send(peers.sending, peers.first + dest, bytes, tag{label},
                            std::move(copies).keeper());
}

void send_buffered(const peer_groups& peers, const region& data, int dest, int label) {
  const auto start = [&] { return send_copy(peers, data, dest, label); };
  for (attached_buffer* each :
       {peers.own_buffer.get(), peers.session_buffer.get(), &process_buffer()}) {
    if (each != nullptr && each->send(data.size(), start)) return;
  }
  if (data.size() != 0) refuse(MPI_ERR_BUFFER, "no buffer is attached");
  static_cast<void>(start());
}

template <send_mode Mode>
[[gnu::noinline]] int send_and_wait(const char* call, const void* buf, MPI_Count count,
                                    MPI_Datatype datatype, int dest, int label, MPI_Comm comm) {
  return guarded(call, comm, [&] {
    start_send(communicator_of(comm).peers, region_of(buf, count, datatype), dest, label, Mode)
        .finish();
  });
}

template <send_mode Mode>
[[gnu::noinline]] int send_later(const char* call, const void* buf, MPI_Count count,
                                 MPI_Datatype datatype, int dest, int label, MPI_Comm comm,
                                 MPI_Request* request) {
  return starting(call, comm, request, [&] {
    return start_send(communicator_of(comm).peers, region_of(buf, count, datatype), dest, label,
                      Mode);
  });
}

int prepare_send(const char* call, send_mode mode, const void* buf, MPI_Count count,
                 MPI_Datatype datatype, int dest, int label, MPI_Comm comm, MPI_Request* request) {
  return guarded(call, comm, [&] {
    check_destination(communicator_of(comm).peers, dest, label);
    const region data = region_of(buf, count, datatype);
    at(request, "request") = persistent_request(comm, data, no_room, [=](const peer_groups& peers) {
      return start_send(peers, data, dest, label, mode);
    });
  });
}

/// A send and a receive. Nothing starts unless all arguments are good.
request_state start_exchange(MPI_Comm comm, const region& out, int dest, int sendtag,
                             const region& in, int source, int recvtag) {
  const peer_groups& peers = communicator_of(comm).peers;
  check_destination(peers, dest, sendtag);
  check_source(peers, source, recvtag);
  auto extras = std::make_unique<request_extras>();
  const bool replaces = &out == &in && dest != MPI_PROC_NULL;
  extras->others.push_back(replaces ? send_copy(peers, out, dest, sendtag)
                                    : start_send(peers, out, dest, sendtag));
  return {start_receive(peers, in, source, recvtag), comm, room_of(in, source), std::move(extras)};
}

}  // namespace

pending start_other_send(const peer_groups& peers, const region& data, int dest, int label,
                         send_mode mode) {
  if (mode == send_mode::buffered) {
    send_buffered(peers, data, dest, label);
    return {};
  }
  return mode == send_mode::synchronous
             ? experimental::send_synchronously(peers.sending, peers.first + dest, data.view(),
                                                tag{label})
             : experimental::send(peers.sending, peers.first + dest, data.view(), tag{label});
}

}  // namespace parley::mpi

#define COUNTED_CALLS "mpi/point_to_point/sends.inc"
#include "mpi/both_widths.inc"
