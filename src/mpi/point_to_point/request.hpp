#pragma once

#include <functional>
#include <optional>

#include "mpi/environment/errors.hpp"
#include "mpi/handles.hpp"
#include "mpi/point_to_point/status.hpp"
#include "parley/binding.hpp"
#include "parley/promise.hpp"

namespace parley::mpi {

using experimental::pending;

/// A request that the program completes.
struct generalised_request {
  MPI_Grequest_query_function* query;
  MPI_Grequest_free_function* free;
  MPI_Grequest_cancel_function* cancel;
  void* state;
  promise<void> completion{detail::unreported};
  bool is_complete = false;
  bool is_freed = false;
};

/// What a partitioned request shares with the code that pairs it.
struct partitioned_transfer {
  virtual ~partitioned_transfer() = default;

  /// Of this round. Another thread may write them until the request's `work` is done.
  std::vector<pending> messages;
  std::optional<envelope> outcome;  ///< For a receive's status. It is written as `messages` is.
};

/// What most requests do without.
struct request_extras {
  /// They must end too. If one of them is cancelled, so is the request.
  std::vector<pending>& awaited() { return partitioned ? partitioned->messages : others; }

  std::vector<pending> others = {};
  std::function<pending(request_extras&)> start = {};  ///< Of a persistent request.
  bool is_simple = false;  ///< It is persistent, and its `work` is all that matters.
  bool is_active = true;
  std::optional<generalised_request> generalised = {};
  MPI_Win win = MPI_WIN_NULL;
  MPI_File file = MPI_FILE_NULL;
  std::shared_ptr<const MPI_Count> bytes_moved = {};  ///< By a file's access, once that has ended.
  std::shared_ptr<partitioned_transfer> partitioned = {};
};

/// The `room` of what is no receive, and that of a receive from `MPI_PROC_NULL`.
inline constexpr MPI_Count no_room = -1;
inline constexpr MPI_Count room_for_nobody = -2;

struct request_state {
  pending work;
  MPI_Comm comm = MPI_COMM_NULL;  ///< For errors. It may have been freed.
  MPI_Count room = no_room;
  std::unique_ptr<request_extras> extras = {};

  /// Once it has succeeded, the request and its operation serve the next such receive as they are.
  bool is_plain_receive = false;
};

inline handle_table<MPI_Request, handle_kind::request, request_state> request_table;

/// Stands for all that has succeeded at once, and so a small send takes no slot.
inline MPI_Request finished_request() noexcept {
  return handle_from<MPI_Request>(handle_kind::finished_request, 0);
}

[[gnu::noinline]] inline MPI_Request add_request(pending work, MPI_Comm comm) {
  return request_table.add(std::move(work), comm);
}

[[gnu::always_inline]] inline MPI_Request request_for(pending&& work, MPI_Comm comm) {
  return work.is_empty() ? finished_request() : add_request(std::move(work), comm);
}

inline MPI_Request request_for(std::vector<pending>&& all, MPI_Comm comm,
                               MPI_Win win = MPI_WIN_NULL) {
  return request_table.add(
      pending(), comm, no_room,
      std::make_unique<request_extras>(request_extras{.others = std::move(all), .win = win}));
}

/// An inactive request. Unless it `is_simple`, `start` may also fill its `awaited`.
inline MPI_Request persistent_request(MPI_Comm comm, MPI_Count room,
                                      std::function<pending(request_extras&)> start,
                                      bool is_simple = true) {
  return request_table.add(
      pending(), comm, room,
      std::make_unique<request_extras>(
          request_extras{.start = std::move(start), .is_simple = is_simple, .is_active = false}));
}

[[gnu::always_inline]] inline request_state& state_of(MPI_Request request) {
  request_state* const found = request_table.find(request);
  if (found == nullptr) refuse_handle(MPI_ERR_REQUEST, request, "request", "request of that kind");
  return *found;
}

/// The body of a non-blocking call. `start` returns one `pending`, or several.
template <class Start>
[[gnu::always_inline]] inline int starting(const char* call, MPI_Comm comm, MPI_Request* request,
                                           Start start) noexcept {
  return guarded(call, comm, [&] {
    MPI_Request& result = at(request, "request");
    result = request_for(start(), comm);
  });
}

/// Waits for all, and then throws the first failure.
inline void finish_all(std::span<const pending> all) {
  for (const pending& each : all) each.wait();
  for (const pending& each : all) each.finish();
}

/// Describes what has ended, and throws its failure.
[[gnu::always_inline]] inline void report(const pending& ended, MPI_Count room,
                                          MPI_Status* status) {
  if (status != MPI_STATUS_IGNORE) {
    const bool is_cancelled = ended.failure() == errc::cancelled;
    envelope message = room == room_for_nobody ? from_nobody : no_message;
    if (room >= 0 && !is_cancelled) {
      message = ended.received();
      message.bytes = std::min(message.bytes, static_cast<std::size_t>(room));
    }
    describe(status, message, is_cancelled);
  }
  if (ended.failure() != errc{} && ended.failure() != errc::cancelled) ended.finish();
}

}  // namespace parley::mpi
