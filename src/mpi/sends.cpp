#include <list>

#include "mpi/staging.hpp"
#include "mpi/transfers.hpp"

namespace parley::mpi {
namespace {

/// What the program has attached. Only its size is used: each message gets a copy of its own.
struct attached_buffer {
  struct message {
    pending sent;
    std::size_t size;
  };

  std::mutex mutex;
  void* start = nullptr;
  MPI_Count size = 0;
  bool is_attached = false;
  std::size_t used = 0;
  std::list<message> messages;
};

attached_buffer bsend_buffer;

pending send_copy(const group& members, const region& data, int dest, int label) {
  staging copies;
  const experimental::const_buffer_view bytes(copies.copy(data));
  return experimental::send(members, dest, bytes, tag{label}, std::move(copies).keeper());
}

void send_buffered(const group& members, const region& data, int dest, int label) {
  attached_buffer& all = bsend_buffer;
  const thread_lock held(all.mutex);
  const auto is_gone = [&](const attached_buffer::message& each) {
    if (!each.sent.done()) return false;
    all.used -= each.size;
    each.sent.finish();
    return true;
  };
  const auto fits = [&] {
    return all.start == MPI_BUFFER_AUTOMATIC ||
           std::cmp_less_equal(all.used + data.size(), all.size);
  };
  while (!all.messages.empty() && is_gone(all.messages.front())) all.messages.pop_front();
  if (!fits() && !all.messages.empty()) {
    all.messages.front().sent.poll();
    all.messages.remove_if(is_gone);
  }
  if (!fits())
    refuse(MPI_ERR_BUFFER, "the message has {} bytes, and the attached buffer has {} of {} in use",
           data.size(), all.used, all.size);
  all.messages.push_back({send_copy(members, data, dest, label), data.size()});
  all.used += data.size();
}

template <send_mode Mode>
[[gnu::noinline]] int send_and_wait(const char* call, const void* buf, MPI_Count count,
                                    MPI_Datatype datatype, int dest, int label, MPI_Comm comm) {
  return guarded(call, comm, [&] {
    start_send(communicator_of(comm).members, region_of(buf, count, datatype), dest, label, Mode)
        .finish();
  });
}

template <send_mode Mode>
[[gnu::noinline]] int send_later(const char* call, const void* buf, MPI_Count count,
                                 MPI_Datatype datatype, int dest, int label, MPI_Comm comm,
                                 MPI_Request* request) {
  return starting(call, comm, request, [&] {
    return start_send(communicator_of(comm).members, region_of(buf, count, datatype), dest, label,
                      Mode);
  });
}

int prepare_send(const char* call, send_mode mode, const void* buf, MPI_Count count,
                 MPI_Datatype datatype, int dest, int label, MPI_Comm comm, MPI_Request* request) {
  return guarded(call, comm, [&] {
    check_destination(communicator_of(comm).members, dest, label);
    const region data = region_of(buf, count, datatype);
    at(request, "request") = persistent_request(comm, data, no_room, [=](const group& members) {
      return start_send(members, data, dest, label, mode);
    });
  });
}

/// A send and a receive. Nothing starts unless all arguments are good.
request_state start_exchange(MPI_Comm comm, const region& out, int dest, int sendtag,
                             const region& in, int source, int recvtag) {
  const group& members = communicator_of(comm).members;
  check_destination(members, dest, sendtag);
  check_source(members, source, recvtag);
  auto extras = std::make_unique<request_extras>();
  const bool replaces = &out == &in && dest != MPI_PROC_NULL;
  extras->others.push_back(replaces ? send_copy(members, out, dest, sendtag)
                                    : start_send(members, out, dest, sendtag));
  return {start_receive(members, in, source, recvtag), comm, room_of(in, source),
          std::move(extras)};
}

}  // namespace

pending start_other_send(const group& members, const region& data, int dest, int label,
                         send_mode mode) {
  if (mode == send_mode::buffered) {
    send_buffered(members, data, dest, label);
    return {};
  }
  return mode == send_mode::synchronous
             ? experimental::send_synchronously(members, dest, data.view(), tag{label})
             : experimental::send(members, dest, data.view(), tag{label});
}

void await_buffered_sends() {
  std::list<attached_buffer::message> messages;
  {
    const thread_lock held(bsend_buffer.mutex);
    messages.swap(bsend_buffer.messages);
    bsend_buffer.used = 0;
  }
  for (const auto& each : messages) each.sent.finish();
}

}  // namespace parley::mpi

#define COUNTED_CALLS "mpi/counted/sends.inc"
#include "mpi/counted/both_widths.inc"
