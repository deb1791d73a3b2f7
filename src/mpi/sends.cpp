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
  int size = 0;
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
[[gnu::noinline]] int send_and_wait(const char* call, const void* buf, int count,
                                    MPI_Datatype datatype, int dest, int label, MPI_Comm comm) {
  return guarded(call, comm, [&] {
    start_send(communicator_of(comm).members, region_of(buf, count, datatype), dest, label, Mode)
        .finish();
  });
}

template <send_mode Mode>
[[gnu::noinline]] int send_later(const char* call, const void* buf, int count,
                                 MPI_Datatype datatype, int dest, int label, MPI_Comm comm,
                                 MPI_Request* request) {
  return starting(call, comm, request, [&] {
    return start_send(communicator_of(comm).members, region_of(buf, count, datatype), dest, label,
                      Mode);
  });
}

int prepare_send(const char* call, send_mode mode, const void* buf, int count,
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

extern "C" {

int MPI_Send(const void* buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm) {
  if (const plain_message plain(buf, count, datatype, dest, tag, comm); plain.members != nullptr) {
    return guarded(__func__, comm,
                   [&] { plain.members->send(dest, bytes_view(plain.bytes), {tag}).get(); });
  }
  return send_and_wait<send_mode::standard>(__func__, buf, count, datatype, dest, tag, comm);
}

int MPI_Isend(const void* buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
              MPI_Request* request) {
  if (const plain_message plain(buf, count, datatype, dest, tag, comm);
      plain.members != nullptr && request != nullptr) [[likely]] {
    return guarded(__func__, comm, [&] {
      *request = request_for(plain.members->send(dest, bytes_view(plain.bytes), {tag}), comm);
    });
  }
  return send_later<send_mode::standard>(__func__, buf, count, datatype, dest, tag, comm, request);
}

int MPI_Send_init(const void* buf, int count, MPI_Datatype datatype, int dest, int tag,
                  MPI_Comm comm, MPI_Request* request) {
  return prepare_send(__func__, send_mode::standard, buf, count, datatype, dest, tag, comm,
                      request);
}

int MPI_Ssend(const void* buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm) {
  return send_and_wait<send_mode::synchronous>(__func__, buf, count, datatype, dest, tag, comm);
}

int MPI_Issend(const void* buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
               MPI_Request* request) {
  return send_later<send_mode::synchronous>(__func__, buf, count, datatype, dest, tag, comm,
                                            request);
}

int MPI_Ssend_init(const void* buf, int count, MPI_Datatype datatype, int dest, int tag,
                   MPI_Comm comm, MPI_Request* request) {
  return prepare_send(__func__, send_mode::synchronous, buf, count, datatype, dest, tag, comm,
                      request);
}

int MPI_Bsend(const void* buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm) {
  return send_and_wait<send_mode::buffered>(__func__, buf, count, datatype, dest, tag, comm);
}

int MPI_Ibsend(const void* buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
               MPI_Request* request) {
  return send_later<send_mode::buffered>(__func__, buf, count, datatype, dest, tag, comm, request);
}

int MPI_Bsend_init(const void* buf, int count, MPI_Datatype datatype, int dest, int tag,
                   MPI_Comm comm, MPI_Request* request) {
  return prepare_send(__func__, send_mode::buffered, buf, count, datatype, dest, tag, comm,
                      request);
}

int MPI_Rsend(const void* buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm) {
  return send_and_wait<send_mode::standard>(__func__, buf, count, datatype, dest, tag, comm);
}

int MPI_Irsend(const void* buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
               MPI_Request* request) {
  return send_later<send_mode::standard>(__func__, buf, count, datatype, dest, tag, comm, request);
}

int MPI_Rsend_init(const void* buf, int count, MPI_Datatype datatype, int dest, int tag,
                   MPI_Comm comm, MPI_Request* request) {
  return prepare_send(__func__, send_mode::standard, buf, count, datatype, dest, tag, comm,
                      request);
}

int MPI_Sendrecv(const void* sendbuf, int sendcount, MPI_Datatype sendtype, int dest, int sendtag,
                 void* recvbuf, int recvcount, MPI_Datatype recvtype, int source, int recvtag,
                 MPI_Comm comm, MPI_Status* status) {
  return guarded(__func__, comm, [&] {
    const plain_message plain_out(sendbuf, sendcount, sendtype, dest, sendtag, comm);
    const plain_message plain_in =
        plain_receive(recvbuf, recvcount, recvtype, source, recvtag, comm);
    if (plain_out.members != nullptr && plain_in.members != nullptr) {
      // Another rank is waiting for the message. This one can take it without a copy in between.
      request_state* received = nullptr;
      const auto receive = [&] {
        received = &start_plain_receive(plain_in, source, recvtag, comm);
      };
      if (dest == plain_out.members->rank()) receive();
      const pending sent = plain_out.members->send(dest, bytes_view(plain_out.bytes), {sendtag});
      if (received == nullptr) receive();
      sent.wait();
      finish_plain_receive(*received, status);
      return sent.finish();
    }
    const group& members = communicator_of(comm).members;
    const region in = region_of(recvbuf, recvcount, recvtype, receive_names);
    check_source(members, source, recvtag);
    const pending sent =
        start_send(members, region_of(sendbuf, sendcount, sendtype, send_names), dest, sendtag);
    const pending received = start_receive(members, in, source, recvtag);
    received.wait();
    sent.finish();
    report(received, room_of(in, source), status);
  });
}

int MPI_Isendrecv(const void* sendbuf, int sendcount, MPI_Datatype sendtype, int dest, int sendtag,
                  void* recvbuf, int recvcount, MPI_Datatype recvtype, int source, int recvtag,
                  MPI_Comm comm, MPI_Request* request) {
  return guarded(__func__, comm, [&] {
    at(request, "request") = request_table.add(
        start_exchange(comm, region_of(sendbuf, sendcount, sendtype, send_names), dest, sendtag,
                       region_of(recvbuf, recvcount, recvtype, receive_names), source, recvtag));
  });
}

int MPI_Sendrecv_replace(void* buf, int count, MPI_Datatype datatype, int dest, int sendtag,
                         int source, int recvtag, MPI_Comm comm, MPI_Status* status) {
  return guarded(__func__, comm, [&] {
    const region data = region_of(buf, count, datatype);
    const group& members = communicator_of(comm).members;
    check_destination(members, dest, sendtag);
    check_source(members, source, recvtag);
    const pending sent =
        dest != MPI_PROC_NULL ? send_copy(members, data, dest, sendtag) : pending();
    const pending received = start_receive(members, data, source, recvtag);
    received.wait();
    sent.finish();
    report(received, room_of(data, source), status);
  });
}

int MPI_Isendrecv_replace(void* buf, int count, MPI_Datatype datatype, int dest, int sendtag,
                          int source, int recvtag, MPI_Comm comm, MPI_Request* request) {
  return guarded(__func__, comm, [&] {
    const region data = region_of(buf, count, datatype);
    at(request, "request") =
        request_table.add(start_exchange(comm, data, dest, sendtag, data, source, recvtag));
  });
}

int MPI_Buffer_attach(void* buffer, int size) {
  return guarded(__func__, [&] {
    const thread_lock held(bsend_buffer.mutex);
    if (bsend_buffer.is_attached) refuse(MPI_ERR_BUFFER, "a buffer is attached already");
    bsend_buffer.size =
        buffer == MPI_BUFFER_AUTOMATIC ? 0 : not_negative(size, "size", MPI_ERR_ARG);
    bsend_buffer.start = buffer;
    bsend_buffer.is_attached = true;
  });
}

int MPI_Buffer_detach(void* buffer_addr, int* size) {
  return guarded(__func__, [&] {
    await_buffered_sends();
    const thread_lock held(bsend_buffer.mutex);
    at(static_cast<void**>(buffer_addr), "buffer_addr") =
        std::exchange(bsend_buffer.start, nullptr);
    at(size, "size") = std::exchange(bsend_buffer.size, 0);
    bsend_buffer.is_attached = false;
  });
}

}  // extern "C"
}  // namespace parley::mpi
