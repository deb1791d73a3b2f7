// Receives and probes.
#include "mpi/point_to_point/transfers.hpp"

namespace parley::mpi {
namespace {

/// A message that a probe has set aside under the number of its slot.
struct claimed_message {
  group members;
  MPI_Comm comm;
  int source = 0;
};

handle_table<MPI_Message, handle_kind::message, claimed_message> claimed_messages;

[[gnu::noinline]] request_state post_any_receive(void* buf, MPI_Count count, MPI_Datatype datatype,
                                                 int source, int label, MPI_Comm comm) {
  const peer_groups& peers = communicator_of(comm).peers;
  const region data = region_of(buf, count, datatype);
  return {start_receive(peers, data, source, label), comm, room_of(data, source)};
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

[[gnu::noinline]] void run_probe(const peer_groups& peers, int source, int label, int* flag,
                                 MPI_Status* status) {
  end_probe(source == MPI_PROC_NULL ? pending() : peers.receiving.probe(source, tag{label}), source,
            flag, status);
}

/// Whether a probe that does not wait can be answered, with no, without starting one.
[[gnu::always_inline]] inline bool finds_nothing(const peer_groups& peers, int source, int label,
                                                 int* flag) {
  if (flag == nullptr || source == MPI_PROC_NULL) return false;
  *flag = experimental::may_have_message(peers.receiving, source, tag{label});
  return !*flag;
}

[[gnu::always_inline]] inline void probe_for(int source, int label, MPI_Comm comm, int* flag,
                                             MPI_Status* status) {
  const peer_groups& peers = communicator_of(comm).peers;
  check_source(peers, source, label);
  if (finds_nothing(peers, source, label, flag)) return;
  run_probe(peers, source, label, flag, status);
}

void claim_from(int source, int label, MPI_Comm comm, int* flag, MPI_Message& message,
                MPI_Status* status) {
  const peer_groups& peers = communicator_of(comm).peers;
  check_source(peers, source, label);
  if (source == MPI_PROC_NULL) {
    message = MPI_MESSAGE_NO_PROC;
    end_probe({}, source, flag, status);
    return;
  }
  message = MPI_MESSAGE_NULL;
  if (finds_nothing(peers, source, label, flag)) return;
  const auto remove = [](MPI_Message unused) { claimed_messages.remove(unused); };
  std::unique_ptr<MPI_ABI_Message, decltype(remove)> made(
      claimed_messages.add(peers.receiving, comm));
  const pending claiming = experimental::claim(peers.receiving, source, tag{label},
                                               static_cast<int>(slot_in(made.get())));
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
  request_state started{
      experimental::receive_claimed(found->members, found->source,
                                    static_cast<int>(slot_in(message)), data.view()),
      found->comm, room_of(data, found->source)};
  claimed_messages.remove(std::exchange(message, MPI_MESSAGE_NULL));
  return started;
}

[[gnu::noinline]] int receive_now(const char* call, void* buf, MPI_Count count,
                                  MPI_Datatype datatype, int source, int label, MPI_Comm comm,
                                  MPI_Status* status) {
  return guarded(call, comm, [&] {
    const request_state started = post_any_receive(buf, count, datatype, source, label, comm);
    started.work.wait();
    report(started.work, started.room, status);
  });
}

[[gnu::noinline]] int receive_later(const char* call, void* buf, MPI_Count count,
                                    MPI_Datatype datatype, int source, int label, MPI_Comm comm,
                                    MPI_Request* request) {
  return guarded(call, comm, [&] {
    MPI_Request& result = at(request, "request");
    const plain_message plain = plain_receive(buf, count, datatype, source, label, comm);
    if (plain.members != nullptr) {
      start_plain_receive(plain, source, label, comm, &result);
    } else {
      result = request_table.add(post_any_receive(buf, count, datatype, source, label, comm));
    }
  });
}

}  // namespace

void fail_plain_receive(request_state& state, MPI_Status* status) {
  const request_state failed = std::move(state);
  request_table.remove(request_table.handle_of(state));
  report(failed.work, failed.room, status);
}

extern "C" {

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

}  // extern "C"
}  // namespace parley::mpi

#define COUNTED_CALLS "mpi/point_to_point/receives.inc"
#include "mpi/both_widths.inc"
