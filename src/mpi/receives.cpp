// Receives and probes.
#include "mpi/transfers.hpp"

namespace parley::mpi {
namespace {

/// A message that a probe has set aside under the number of its slot.
struct claimed_message {
  group members;
  MPI_Comm comm;
  int source = 0;
};

handle_table<MPI_Message, handle_kind::message, claimed_message> claimed_messages;

[[gnu::noinline]] pending post_any_receive(void* buf, int count, MPI_Datatype datatype, int source,
                                           int label, MPI_Comm comm, MPI_Count& room) {
  const group& members = communicator_of(comm).members;
  const region data = region_of(buf, count, datatype);
  room = room_of(data, source);
  return start_receive(members, data, source, label);
}

[[gnu::always_inline]] inline pending post_receive(void* buf, int count, MPI_Datatype datatype,
                                                   int source, int label, MPI_Comm comm,
                                                   MPI_Count& room) {
  const plain_message plain(buf, count, datatype, source, label, comm);
  if (plain.members == nullptr)
    return post_any_receive(buf, count, datatype, source, label, comm, room);
  room = std::ssize(plain.bytes);
  return plain.members->receive(source, plain.bytes, tag{label});
}

/// With `flag`, does not wait and says whether there was a message. Returns the same.
bool end_probe(const pending& probing, int source, int* flag, MPI_Status* status) {
  if (flag == nullptr) {
    probing.wait();
  } else {
    *flag = probing.done() || probing.poll() || !probing.cancel();
    if (!*flag) return false;
  }
  report(probing, source == MPI_PROC_NULL ? room_for_nobody : INT64_MAX, status);
  return true;
}

void probe_for(int source, int label, MPI_Comm comm, int* flag, MPI_Status* status) {
  const group& members = communicator_of(comm).members;
  check_source(members, source, label);
  end_probe(source == MPI_PROC_NULL ? pending() : members.probe(source, tag{label}), source, flag,
            status);
}

void claim_from(int source, int label, MPI_Comm comm, int* flag, MPI_Message& message,
                MPI_Status* status) {
  const group& members = communicator_of(comm).members;
  check_source(members, source, label);
  if (source == MPI_PROC_NULL) {
    message = MPI_MESSAGE_NO_PROC;
    end_probe({}, source, flag, status);
    return;
  }
  const auto remove = [](MPI_Message unused) { claimed_messages.remove(unused); };
  std::unique_ptr<MPI_ABI_Message, decltype(remove)> made(claimed_messages.add(members, comm));
  const pending claiming =
      experimental::claim(members, source, tag{label}, static_cast<int>(slot_in(made.get())));
  message = MPI_MESSAGE_NULL;
  if (!end_probe(claiming, source, flag, status)) return;
  claimed_messages.find(made.get())->source = claiming.received().source;
  message = made.release();
}

MPI_Comm communicator_in(const MPI_Message* message) noexcept {
  const claimed_message* const found =
      message != nullptr ? claimed_messages.find(*message) : nullptr;
  return found != nullptr ? found->comm : MPI_COMM_NULL;
}

request_state start_claimed(const region& data, MPI_Message& message) {
  if (message == MPI_MESSAGE_NO_PROC) {
    message = MPI_MESSAGE_NULL;
    return {.room = room_for_nobody};
  }
  const claimed_message* const found = claimed_messages.find(message);
  if (found == nullptr) refuse_handle(MPI_ERR_REQUEST, message, "message", "message");
  const bool is_direct = data.is_one_run();
  request_state started{experimental::receive_claimed(found->members, found->source,
                                                      static_cast<int>(slot_in(message)),
                                                      is_direct ? data.run() : writable_bytes{},
                                                      is_direct ? nullptr : landing_for(data)),
                        found->comm, room_of(data, found->source)};
  claimed_messages.remove(std::exchange(message, MPI_MESSAGE_NULL));
  return started;
}

}  // namespace

extern "C" {

int MPI_Recv(void* buf, int count, MPI_Datatype datatype, int source, int tag, MPI_Comm comm,
             MPI_Status* status) {
  return guarded(__func__, comm, [&] {
    MPI_Count room = 0;
    const pending received = post_receive(buf, count, datatype, source, tag, comm, room);
    received.wait();
    report(received, room, status);
  });
}

int MPI_Irecv(void* buf, int count, MPI_Datatype datatype, int source, int tag, MPI_Comm comm,
              MPI_Request* request) {
  return guarded(__func__, comm, [&] {
    MPI_Request& result = at(request, "request");
    MPI_Count room = 0;
    pending received = post_receive(buf, count, datatype, source, tag, comm, room);
    result = request_table.add(std::move(received), comm, room);
  });
}

int MPI_Recv_init(void* buf, int count, MPI_Datatype datatype, int source, int tag, MPI_Comm comm,
                  MPI_Request* request) {
  return guarded(__func__, comm, [&] {
    check_source(communicator_of(comm).members, source, tag);
    const region data = region_of(buf, count, datatype);
    at(request, "request") = persistent_request(
        comm, data, room_of(data, source),
        [=](const group& members) { return start_receive(members, data, source, tag); });
  });
}

int MPI_Probe(int source, int tag, MPI_Comm comm, MPI_Status* status) {
  return guarded(__func__, comm, [&] { probe_for(source, tag, comm, nullptr, status); });
}

int MPI_Iprobe(int source, int tag, MPI_Comm comm, int* flag, MPI_Status* status) {
  return guarded(__func__, comm, [&] { probe_for(source, tag, comm, &at(flag, "flag"), status); });
}

int MPI_Mprobe(int source, int tag, MPI_Comm comm, MPI_Message* message, MPI_Status* status) {
  return guarded(__func__, comm,
                 [&] { claim_from(source, tag, comm, nullptr, at(message, "message"), status); });
}

int MPI_Improbe(int source, int tag, MPI_Comm comm, int* flag, MPI_Message* message,
                MPI_Status* status) {
  return guarded(__func__, comm, [&] {
    claim_from(source, tag, comm, &at(flag, "flag"), at(message, "message"), status);
  });
}

int MPI_Mrecv(void* buf, int count, MPI_Datatype datatype, MPI_Message* message,
              MPI_Status* status) {
  return guarded(__func__, communicator_in(message), [&] {
    const request_state started =
        start_claimed(region_of(buf, count, datatype), at(message, "message"));
    started.work.wait();
    report(started.work, started.room, status);
  });
}

int MPI_Imrecv(void* buf, int count, MPI_Datatype datatype, MPI_Message* message,
               MPI_Request* request) {
  return guarded(__func__, communicator_in(message), [&] {
    MPI_Request& result = at(request, "request");
    result =
        request_table.add(start_claimed(region_of(buf, count, datatype), at(message, "message")));
  });
}

}  // extern "C"
}  // namespace parley::mpi
