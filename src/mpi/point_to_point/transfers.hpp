#pragma once

#include "mpi/communicators/communicator.hpp"
#include "mpi/datatypes/region.hpp"
#include "mpi/point_to_point/request.hpp"

// Starting one send or one receive. The peer may be `MPI_PROC_NULL`.
namespace parley::mpi {

enum class send_mode { standard, synchronous, buffered };

inline void check_destination(const peer_groups& peers, int dest, int label) {
  if (dest != MPI_PROC_NULL) checked_rank(dest, peers.size, "dest");
  not_negative(label, "tag", MPI_ERR_TAG);
}

inline void check_source(const peer_groups& peers, int source, int label) {
  if (source != MPI_PROC_NULL && source != MPI_ANY_SOURCE)
    checked_rank(source, peers.size, "source");
  if (label != MPI_ANY_TAG) not_negative(label, "tag", MPI_ERR_TAG);
}

pending start_other_send(const peer_groups& peers, const region& data, int dest, int label,
                         send_mode mode);

[[gnu::always_inline]] inline pending start_send(const peer_groups& peers, const region& data,
                                                 int dest, int label,
                                                 send_mode mode = send_mode::standard) {
  check_destination(peers, dest, label);
  if (dest == MPI_PROC_NULL) return {};
  if (mode != send_mode::standard || !data.is_plain())
    return start_other_send(peers, data, dest, label, mode);
  return peers.sending.send(peers.first + dest, bytes_view(data.run()), tag{label});
}

[[gnu::always_inline]] inline pending receive_in(const group& members, const region& data,
                                                 int source, int label) {
  if (!data.is_plain()) return experimental::receive(members, source, data.view(), tag{label});
  return members.receive(source, data.run(), tag{label});
}

[[gnu::always_inline]] inline pending start_receive(const peer_groups& peers, const region& data,
                                                    int source, int label) {
  check_source(peers, source, label);
  if (source == MPI_PROC_NULL) return {};
  return receive_in(peers.receiving, data, source, label);
}

/// The commonest message: a predefined type, a real rank, a tag and host memory, all good. It needs
/// no layout, and no checks that could say what is wrong.
struct plain_message {
  [[gnu::always_inline]] plain_message(const void* buf, MPI_Count count, MPI_Datatype type,
                                       int peer, int label, MPI_Comm comm) noexcept {
    const communicator* const owner = find_communicator(comm);
    const std::uintptr_t index = bits_of(type) - bits_of(MPI_DATATYPE_NULL);
    if (owner == nullptr || index >= plain_sizes.size() || plain_sizes[index] == 0 ||
        (peer | label) < 0 || !is_plain_count(count) || peer >= owner->plain_peers ||
        bits_of(buf) <= bits_of(MPI_IN_PLACE) || is_on_device(buf)) [[unlikely]] {
      return;
    }
    members = &owner->members;
    bytes = {static_cast<std::byte*>(const_cast<void*>(buf)),
             static_cast<std::size_t>(count) * plain_sizes[index]};
  }

  const group* members = nullptr;  ///< Null unless the message is such.
  writable_bytes bytes;
};

/// The same for a receive, which may have wildcards.
[[gnu::always_inline]] inline plain_message plain_receive(void* buf, MPI_Count count,
                                                          MPI_Datatype type, int source, int label,
                                                          MPI_Comm comm) noexcept {
  return {buf, count, type, source == MPI_ANY_SOURCE ? 0 : source, label == MPI_ANY_TAG ? 0 : label,
          comm};
}

/// Starts such a receive, in a request that an earlier one has left if there is any.
[[gnu::always_inline]] inline request_state& start_plain_receive(const plain_message& plain,
                                                                 int source, int label,
                                                                 MPI_Comm comm,
                                                                 MPI_Request* handle = nullptr) {
  request_state& state = request_table.revive();
  if (handle != nullptr) *handle = request_table.handle_of(state);
  state.comm = comm;
  state.room = std::ssize(plain.bytes);
  state.is_plain_receive = true;
  state.work.receive_again(*plain.members, source, plain.bytes, tag{label});
  return state;
}

[[gnu::cold]] void fail_plain_receive(request_state& state, MPI_Status* status);

/// Waits for such a request, describes it and frees it.
[[gnu::always_inline]] inline void finish_plain_receive(request_state& state, MPI_Status* status) {
  state.work.wait();
  if (!state.work.has_result()) return fail_plain_receive(state, status);
  describe(status, state.work.received());
  request_table.set_aside(state);
}

inline MPI_Count room_of(const region& data, int source) noexcept {
  return source == MPI_PROC_NULL ? room_for_nobody : static_cast<MPI_Count>(data.size());
}

/// An inactive request. `start` may use the layout of `data`, whatever the program frees.
template <class Start>
MPI_Request persistent_request(MPI_Comm comm, const region& data, MPI_Count room, Start start) {
  return persistent_request(
      comm, room,
      [start, peers = communicator_of(comm).peers, shape = data.shape->shared_from_this()](
          request_extras& /*extras*/) { return start(peers); });
}

}  // namespace parley::mpi
