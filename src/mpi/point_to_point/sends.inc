// The calls that send.

int COUNTED(MPI_Send)(const void* buf, count_type count, MPI_Datatype datatype, int dest, int tag,
                      MPI_Comm comm) {
  if (const plain_message plain(buf, count, datatype, dest, tag, comm); plain.members != nullptr) {
    return guarded(__func__, comm,
                   [&] { plain.members->send(dest, bytes_view(plain.bytes), {tag}).get(); });
  }
  return send_and_wait<send_mode::standard>(__func__, buf, count, datatype, dest, tag, comm);
}

int COUNTED(MPI_Isend)(const void* buf, count_type count, MPI_Datatype datatype, int dest, int tag,
                       MPI_Comm comm, MPI_Request* request) {
  if (const plain_message plain(buf, count, datatype, dest, tag, comm);
      plain.members != nullptr && request != nullptr) [[likely]] {
    return guarded(__func__, comm, [&] {
      *request = request_for(plain.members->send(dest, bytes_view(plain.bytes), {tag}), comm);
    });
  }
  return send_later<send_mode::standard>(__func__, buf, count, datatype, dest, tag, comm, request);
}

int COUNTED(MPI_Send_init)(const void* buf, count_type count, MPI_Datatype datatype, int dest,
                           int tag, MPI_Comm comm, MPI_Request* request) {
  return prepare_send(__func__, send_mode::standard, buf, count, datatype, dest, tag, comm,
                      request);
}

int COUNTED(MPI_Ssend)(const void* buf, count_type count, MPI_Datatype datatype, int dest, int tag,
                       MPI_Comm comm) {
  return send_and_wait<send_mode::synchronous>(__func__, buf, count, datatype, dest, tag, comm);
}

int COUNTED(MPI_Issend)(const void* buf, count_type count, MPI_Datatype datatype, int dest, int tag,
                        MPI_Comm comm, MPI_Request* request) {
  return send_later<send_mode::synchronous>(__func__, buf, count, datatype, dest, tag, comm,
                                            request);
}

int COUNTED(MPI_Ssend_init)(const void* buf, count_type count, MPI_Datatype datatype, int dest,
                            int tag, MPI_Comm comm, MPI_Request* request) {
  return prepare_send(__func__, send_mode::synchronous, buf, count, datatype, dest, tag, comm,
                      request);
}

int COUNTED(MPI_Bsend)(const void* buf, count_type count, MPI_Datatype datatype, int dest, int tag,
                       MPI_Comm comm) {
  return send_and_wait<send_mode::buffered>(__func__, buf, count, datatype, dest, tag, comm);
}

int COUNTED(MPI_Ibsend)(const void* buf, count_type count, MPI_Datatype datatype, int dest, int tag,
                        MPI_Comm comm, MPI_Request* request) {
  return send_later<send_mode::buffered>(__func__, buf, count, datatype, dest, tag, comm, request);
}

int COUNTED(MPI_Bsend_init)(const void* buf, count_type count, MPI_Datatype datatype, int dest,
                            int tag, MPI_Comm comm, MPI_Request* request) {
  return prepare_send(__func__, send_mode::buffered, buf, count, datatype, dest, tag, comm,
                      request);
}

int COUNTED(MPI_Rsend)(const void* buf, count_type count, MPI_Datatype datatype, int dest, int tag,
                       MPI_Comm comm) {
  return send_and_wait<send_mode::standard>(__func__, buf, count, datatype, dest, tag, comm);
}

int COUNTED(MPI_Irsend)(const void* buf, count_type count, MPI_Datatype datatype, int dest, int tag,
                        MPI_Comm comm, MPI_Request* request) {
  return send_later<send_mode::standard>(__func__, buf, count, datatype, dest, tag, comm, request);
}

int COUNTED(MPI_Rsend_init)(const void* buf, count_type count, MPI_Datatype datatype, int dest,
                            int tag, MPI_Comm comm, MPI_Request* request) {
  return prepare_send(__func__, send_mode::standard, buf, count, datatype, dest, tag, comm,
                      request);
}

int COUNTED(MPI_Sendrecv)(const void* sendbuf, count_type sendcount, MPI_Datatype sendtype,
                          int dest, int sendtag, void* recvbuf, count_type recvcount,
                          MPI_Datatype recvtype, int source, int recvtag, MPI_Comm comm,
                          MPI_Status* status) {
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
    const peer_groups& peers = communicator_of(comm).peers;
    const region in = region_of(recvbuf, recvcount, recvtype, receive_names);
    check_source(peers, source, recvtag);
    const pending sent =
        start_send(peers, region_of(sendbuf, sendcount, sendtype, send_names), dest, sendtag);
    const pending received = start_receive(peers, in, source, recvtag);
    received.wait();
    sent.finish();
    report(received, room_of(in, source), status);
  });
}

int COUNTED(MPI_Isendrecv)(const void* sendbuf, count_type sendcount, MPI_Datatype sendtype,
                           int dest, int sendtag, void* recvbuf, count_type recvcount,
                           MPI_Datatype recvtype, int source, int recvtag, MPI_Comm comm,
                           MPI_Request* request) {
  return guarded(__func__, comm, [&] {
    at(request, "request") = request_table.add(
        start_exchange(comm, region_of(sendbuf, sendcount, sendtype, send_names), dest, sendtag,
                       region_of(recvbuf, recvcount, recvtype, receive_names), source, recvtag));
  });
}

int COUNTED(MPI_Sendrecv_replace)(void* buf, count_type count, MPI_Datatype datatype, int dest,
                                  int sendtag, int source, int recvtag, MPI_Comm comm,
                                  MPI_Status* status) {
  return guarded(__func__, comm, [&] {
    const region data = region_of(buf, count, datatype);
    const peer_groups& peers = communicator_of(comm).peers;
    check_destination(peers, dest, sendtag);
    check_source(peers, source, recvtag);
    const pending sent = dest != MPI_PROC_NULL ? send_copy(peers, data, dest, sendtag) : pending();
    const pending received = start_receive(peers, data, source, recvtag);
    received.wait();
    sent.finish();
    report(received, room_of(data, source), status);
  });
}

int COUNTED(MPI_Isendrecv_replace)(void* buf, count_type count, MPI_Datatype datatype, int dest,
                                   int sendtag, int source, int recvtag, MPI_Comm comm,
                                   MPI_Request* request) {
  return guarded(__func__, comm, [&] {
    const region data = region_of(buf, count, datatype);
    at(request, "request") =
        request_table.add(start_exchange(comm, data, dest, sendtag, data, source, recvtag));
  });
}
