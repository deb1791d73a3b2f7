// The calls that receive.

int COUNTED(MPI_Recv)(void* buf, count_type count, MPI_Datatype datatype, int source, int tag,
                      MPI_Comm comm, MPI_Status* status) {
  const plain_message plain = plain_receive(buf, count, datatype, source, tag, comm);
  if (plain.members == nullptr)
    return receive_now(__func__, buf, count, datatype, source, tag, comm, status);
  return guarded(__func__, comm, [&] {
    finish_plain_receive(start_plain_receive(plain, source, tag, comm), status);
  });
}

int COUNTED(MPI_Irecv)(void* buf, count_type count, MPI_Datatype datatype, int source, int tag,
                       MPI_Comm comm, MPI_Request* request) {
  const plain_message plain(buf, count, datatype, source, tag, comm);
  if (plain.members == nullptr || request == nullptr || !request_table.can_revive()) [[unlikely]] {
    return receive_later(__func__, buf, count, datatype, source, tag, comm, request);
  }
  return guarded(__func__, comm, [&] { start_plain_receive(plain, source, tag, comm, request); });
}

int COUNTED(MPI_Recv_init)(void* buf, count_type count, MPI_Datatype datatype, int source, int tag,
                           MPI_Comm comm, MPI_Request* request) {
  return guarded(__func__, comm, [&] {
    check_source(communicator_of(comm).peers, source, tag);
    const region data = region_of(buf, count, datatype);
    at(request, "request") = persistent_request(
        comm, data, room_of(data, source),
        [=](const peer_groups& peers) { return start_receive(peers, data, source, tag); });
  });
}

int COUNTED(MPI_Mrecv)(void* buf, count_type count, MPI_Datatype datatype, MPI_Message* message,
                       MPI_Status* status) {
  return guarded(__func__, communicator_in(message), [&] {
    const request_state started =
        start_claimed(region_of(buf, count, datatype), at(message, "message"));
    started.work.wait();
    report(started.work, started.room, status);
  });
}

int COUNTED(MPI_Imrecv)(void* buf, count_type count, MPI_Datatype datatype, MPI_Message* message,
                        MPI_Request* request) {
  return guarded(__func__, communicator_in(message), [&] {
    MPI_Request& result = at(request, "request");
    result =
        request_table.add(start_claimed(region_of(buf, count, datatype), at(message, "message")));
  });
}
