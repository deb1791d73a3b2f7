// Waiting for requests, testing them, and the rest of their life.
#include <algorithm>

#include "mpi/point_to_point/request.hpp"
#include "mpi/processes/fork.hpp"

namespace parley::mpi {
namespace {

enum class patience : bool { tests, waits };

bool is_active(MPI_Request request) {
  if (request == MPI_REQUEST_NULL || request == finished_request())
    return request != MPI_REQUEST_NULL;
  const auto& extras = state_of(request).extras;
  return !extras || extras->is_active;
}

/// Something that it still waits for, or null.
[[gnu::always_inline]] inline const pending* unfinished_in(const request_state& state) {
  if (!state.work.done()) return &state.work;
  if (!state.extras) return nullptr;
  const std::vector<pending>& awaited = state.extras->awaited();
  const auto found = std::ranges::find_if_not(awaited, &pending::done);
  return found != awaited.end() ? &*found : nullptr;
}

[[gnu::always_inline]] inline bool has_ended(MPI_Request request, patience how) {
  if (request == MPI_REQUEST_NULL || request == finished_request()) return true;
  const request_state& state = state_of(request);
  while (const pending* const open = unfinished_in(state)) {
    if (how == patience::waits) {
      open->wait();
    } else if (!open->poll()) {
      return false;
    }
  }
  return true;
}

void require_callback(int code, const char* which) {
  if (code != MPI_SUCCESS) refuse(code, "the request's {} function failed", which);
}

generalised_request* generalised_in(const request_state& state) {
  return state.extras && state.extras->generalised ? &*state.extras->generalised : nullptr;
}

void report_extras(request_extras& extras, MPI_Status* status) {
  if (extras.partitioned && extras.partitioned->outcome)
    describe(status, *extras.partitioned->outcome);
  const pending* failed = nullptr;
  for (const pending& each : extras.awaited()) {
    if (each.failure() == errc::cancelled) {
      describe(status, no_message, true);
    } else if (each.failure() != errc{} && failed == nullptr) {
      failed = &each;
    }
  }
  if (failed != nullptr) failed->finish();
  if (extras.bytes_moved && status != MPI_STATUS_IGNORE) set_size(*status, *extras.bytes_moved);
}

void describe_ended(MPI_Request request, MPI_Status* status) {
  if (request == finished_request() || !is_active(request)) {
    if (status != MPI_STATUS_IGNORE && request != finished_request())
      status->MPI_ERROR = MPI_SUCCESS;
    return describe(status, no_message);
  }
  const request_state& state = state_of(request);
  try {
    report(state.work, state.room, status);
    if (state.extras) report_extras(*state.extras, status);
  } catch (...) {
    fault found = current_fault();
    found.comm = state.comm;
    if (state.extras) {
      found.win = state.extras->win;
      found.file = state.extras->file;
    }
    throw fault(found);
  }
  if (const generalised_request* const own = generalised_in(state)) {
    MPI_Status ignored{};
    require_callback(own->query(own->state, status != MPI_STATUS_IGNORE ? status : &ignored),
                     "query");
  }
}

void destroy(MPI_Request& request) {
  const generalised_request* const own = generalised_in(state_of(request));
  const int code = own != nullptr ? own->free(own->state) : MPI_SUCCESS;
  request_table.remove(std::exchange(request, MPI_REQUEST_NULL));
  require_callback(code, "free");
}

void retire(MPI_Request& request) {
  request_state* const state = request_table.find(request);
  if (state == nullptr) {
    request = MPI_REQUEST_NULL;
  } else if (state->extras && state->extras->start) {
    state->work = {};
    state->extras->awaited().clear();
    state->extras->is_active = false;
  } else {
    destroy(request);
  }
}

[[gnu::noinline]] void conclude_slowly(MPI_Request& request, MPI_Status* status) {
  has_ended(request, patience::waits);
  try {
    describe_ended(request, status);
  } catch (...) {
    retire(request);
    throw;
  }
  retire(request);
}

/// Waits, describes the request, and frees it or makes it inactive.
[[gnu::always_inline]] inline void conclude(MPI_Request& request, MPI_Status* status) {
  if (request == finished_request()) {
    describe(status, no_message);
    request = MPI_REQUEST_NULL;
    return;
  }
  request_state* const state = request_table.find(request);
  if (state == nullptr || (state->extras && !state->extras->is_simple)) [[unlikely]] {
    return conclude_slowly(request, status);
  }
  state->work.wait();
  if (state->work.failure() != errc{}) [[unlikely]] {
    return conclude_slowly(request, status);
  }
  if (state->is_plain_receive) [[likely]] {
    describe(status, state->work.received());
    request = MPI_REQUEST_NULL;
    return request_table.set_aside(*state);
  }
  if (state->extras && !state->extras->is_active) return conclude_slowly(request, status);
  report(state->work, state->room, status);
  if (!state->extras) return request_table.remove(std::exchange(request, MPI_REQUEST_NULL));
  state->work = {};
  state->extras->is_active = false;
}

/// Calls `fill(index, status)` for each, even if some fail. That may advance the index.
template <class Fill>
void for_each_status(int count, MPI_Status* statuses, Fill fill) {
  std::optional<fault> first;
  for (int index = 0; index < count; ++index) {
    MPI_Status* const status = statuses != MPI_STATUSES_IGNORE ? statuses + index : nullptr;
    try {
      fill(index, status);
      if (first && status != nullptr) status->MPI_ERROR = MPI_SUCCESS;
    } catch (const fault& found) {
      if (found.code == MPI_ERR_REQUEST) throw;
      remember_cause(found.code, found.what());
      for (MPI_Status* earlier = statuses; !first && earlier != status; ++earlier)
        earlier->MPI_ERROR = MPI_SUCCESS;
      if (status != nullptr) status->MPI_ERROR = found.code;
      if (!first) first = found;
    }
  }
  if (!first) return;
  first->code = MPI_ERR_IN_STATUS;
  throw fault(*first);
}

/// Concludes the first of those that have succeeded and need nothing more, and returns how many.
[[gnu::noinline]] std::size_t conclude_the_plain(std::span<MPI_Request> all) noexcept {
  if (has_threads) return 0;
  for (MPI_Request& each : all) {
    if (each != finished_request()) {
      request_state* const state = request_table.find(each);
      if (state == nullptr || !state->is_plain_receive || !state->work.has_result()) {
        return static_cast<std::size_t>(&each - all.data());
      }
      request_table.set_aside(*state);
    }
    each = MPI_REQUEST_NULL;
  }
  return all.size();
}

void conclude_all(std::span<MPI_Request> all, MPI_Status* statuses) {
  for_each_status(static_cast<int>(all.size()), statuses, [&](int& index, MPI_Status* status) {
    conclude(all.data()[index], status);
    if (status == nullptr) index += static_cast<int>(conclude_the_plain(all.subspan(index + 1)));
  });
}

bool have_ended(std::span<const MPI_Request> all) {
  return std::ranges::all_of(all,
                             [](MPI_Request each) { return has_ended(each, patience::tests); });
}

/// Calls `visit(index, awaited)` for the active requests until it returns false. `awaited` is null
/// for one that has ended.
template <class Visit>
void for_each_active(std::span<const MPI_Request> all, Visit visit) {
  for (std::size_t index = 0; index < all.size(); ++index) {
    if (all[index] == MPI_REQUEST_NULL) continue;
    const pending* awaited = nullptr;
    if (all[index] != finished_request()) {
      const request_state& state = state_of(all[index]);
      if (state.extras && !state.extras->is_active) continue;
      awaited = unfinished_in(state);
    }
    if (!visit(static_cast<int>(index), awaited)) return;
  }
}

[[gnu::noinline]] void wait_for_any(std::span<const MPI_Request> all) {
  std::vector<const pending*> open;
  open.reserve(all.size());
  bool has_ended = false;
  for_each_active(all, [&](int /*index*/, const pending* awaited) {
    open.push_back(awaited);
    return !(has_ended = awaited == nullptr);
  });
  if (!has_ended) pending::wait_for_any(open);
}

/// Puts the places of active requests that have ended into `indices`, and returns how many those
/// are; `MPI_UNDEFINED` if none is active.
int find_ended(std::span<const MPI_Request> all, std::span<int> indices, patience how) {
  for (bool has_polled = false;; has_polled = true) {
    const pending* open = nullptr;
    std::size_t found = 0;
    for_each_active(all, [&](int index, const pending* awaited) {
      if (awaited == nullptr) indices[found++] = index;
      if (open == nullptr) open = awaited;
      return found < indices.size();
    });
    if (found == 0 && open == nullptr) return MPI_UNDEFINED;
    if (found > 0 || (how == patience::tests && has_polled)) return static_cast<int>(found);
    how == patience::waits ? wait_for_any(all) : void(open->poll());
  }
}

/// Returns false if some are active and none has ended.
bool conclude_any(int count, MPI_Request* all, int* index, MPI_Status* status, patience how) {
  at(index, "index") = MPI_UNDEFINED;
  const int found = find_ended(array_at(all, count, "requests"), {index, 1}, how);
  if (found == MPI_UNDEFINED) describe_ended(MPI_REQUEST_NULL, status);
  if (found == 1) conclude(all[*index], status);
  return found != 0;
}

void conclude_some(int incount, MPI_Request* all, int* outcount, int* indices, MPI_Status* statuses,
                   patience how) {
  at(outcount, "outcount") =
      find_ended(array_at(all, incount, "requests"), array_at(indices, incount, "indices"), how);
  for_each_status(*outcount, statuses,
                  [&](int index, MPI_Status* status) { conclude(all[indices[index]], status); });
}

void activate(MPI_Request request) {
  request_state& state = state_of(request);
  if (!state.extras || !state.extras->start || state.extras->is_active)
    refuse(MPI_ERR_REQUEST, "request is not persistent, or is active");
  try {
    state.work = state.extras->start(*state.extras);
  } catch (fault& found) {
    found.comm = state.comm;
    throw;
  }
  state.extras->is_active = true;
}

std::mutex generalised_mutex;  // guards each `is_complete` and `is_freed`

}  // namespace

extern "C" {

int MPI_Wait(MPI_Request* request, MPI_Status* status) {
  return guarded(__func__, [&] { conclude(at(request, "request"), status); });
}

int MPI_Test(MPI_Request* request, int* flag, MPI_Status* status) {
  return guarded(__func__, [&] {
    at(flag, "flag") = has_ended(at(request, "request"), patience::tests);
    if (*flag) conclude(*request, status);
  });
}

int MPI_Request_get_status(MPI_Request request, int* flag, MPI_Status* status) {
  return guarded(__func__, [&] {
    at(flag, "flag") = has_ended(request, patience::tests);
    if (*flag) describe_ended(request, status);
  });
}

int MPI_Waitall(int count, MPI_Request* requests, MPI_Status* statuses) {
  return guarded(__func__, [&] { conclude_all(array_at(requests, count, "requests"), statuses); });
}

int MPI_Testall(int count, MPI_Request* requests, int* flag, MPI_Status* statuses) {
  return guarded(__func__, [&] {
    const auto all = array_at(requests, count, "requests");
    at(flag, "flag") = have_ended(all);
    if (*flag) conclude_all(all, statuses);
  });
}

int MPI_Waitany(int count, MPI_Request* requests, int* index, MPI_Status* status) {
  return guarded(__func__, [&] { conclude_any(count, requests, index, status, patience::waits); });
}

int MPI_Testany(int count, MPI_Request* requests, int* index, int* flag, MPI_Status* status) {
  return guarded(__func__, [&] {
    at(flag, "flag") = true;  // also if the request has failed
    *flag = conclude_any(count, requests, index, status, patience::tests);
  });
}

int MPI_Waitsome(int incount, MPI_Request* requests, int* outcount, int* indices,
                 MPI_Status* statuses) {
  return guarded(__func__, [&] {
    conclude_some(incount, requests, outcount, indices, statuses, patience::waits);
  });
}

int MPI_Testsome(int incount, MPI_Request* requests, int* outcount, int* indices,
                 MPI_Status* statuses) {
  return guarded(__func__, [&] {
    conclude_some(incount, requests, outcount, indices, statuses, patience::tests);
  });
}

int MPI_Request_get_status_any(int count, const MPI_Request* requests, int* index, int* flag,
                               MPI_Status* status) {
  return guarded(__func__, [&] {
    at(index, "index") = MPI_UNDEFINED;
    const int found =
        find_ended(array_at(requests, count, "requests"), {index, 1}, patience::tests);
    at(flag, "flag") = found != 0;
    if (found != 0) describe_ended(found == 1 ? requests[*index] : MPI_REQUEST_NULL, status);
  });
}

int MPI_Request_get_status_all(int count, const MPI_Request* requests, int* flag,
                               MPI_Status* statuses) {
  return guarded(__func__, [&] {
    at(flag, "flag") = have_ended(array_at(requests, count, "requests"));
    for_each_status(*flag ? count : 0, statuses, [&](int index, MPI_Status* status) {
      describe_ended(requests[index], status);
    });
  });
}

int MPI_Request_get_status_some(int incount, const MPI_Request* requests, int* outcount,
                                int* indices, MPI_Status* statuses) {
  return guarded(__func__, [&] {
    at(outcount, "outcount") = find_ended(array_at(requests, incount, "requests"),
                                          array_at(indices, incount, "indices"), patience::tests);
    for_each_status(*outcount, statuses, [&](int index, MPI_Status* status) {
      describe_ended(requests[indices[index]], status);
    });
  });
}

int MPI_Start(MPI_Request* request) {
  return guarded(__func__, [&] { activate(at(request, "request")); });
}

int MPI_Startall(int count, MPI_Request* requests) {
  return guarded(__func__,
                 [&] { std::ranges::for_each(array_at(requests, count, "requests"), activate); });
}

int MPI_Cancel(MPI_Request* request) {
  return guarded(__func__, [&] {
    if (at(request, "request") == finished_request()) return;
    request_state& state = state_of(*request);
    if (const generalised_request* const own = generalised_in(state)) {
      require_callback(own->cancel(own->state, state.work.done()), "cancel");
    } else if (state.room >= 0) {
      state.work.cancel();
    } else if (pending answered = state.work.retract(); !answered.is_empty()) {
      if (!state.extras) state.extras = std::make_unique<request_extras>();
      state.extras->is_simple = false;
      state.extras->others.push_back(std::move(answered));
    }
  });
}

int MPI_Request_free(MPI_Request* request) {
  if (is_forked_child) return MPI_ERR_OTHER;  // without the handler, for destructors' sake
  return guarded(__func__, [&] {
    MPI_Request freed = std::exchange(at(request, "request"), MPI_REQUEST_NULL);
    if (freed == finished_request()) return;
    if (generalised_request* const own = generalised_in(state_of(freed))) {
      const thread_lock held(generalised_mutex);
      own->is_freed = true;
      if (!own->is_complete) return;
    } else if (request_state& state = state_of(freed); !state.work.done()) {
      if (communicator* const owner = communicators.find(state.comm))
        owner->abandoned.add(std::exchange(state.work, {}));
    }
    destroy(freed);
  });
}

int MPI_Grequest_start(MPI_Grequest_query_function* query_fn, MPI_Grequest_free_function* free_fn,
                       MPI_Grequest_cancel_function* cancel_fn, void* extra_state,
                       MPI_Request* request) {
  return guarded(__func__, [&] {
    auto extras = std::make_unique<request_extras>();
    extras->generalised = {&at(query_fn, "query_fn"), &at(free_fn, "free_fn"),
                           &at(cancel_fn, "cancel_fn"), extra_state};
    pending work = extras->generalised->completion.get_future();
    at(request, "request") =
        request_table.add(std::move(work), MPI_COMM_NULL, no_room, std::move(extras));
  });
}

int MPI_Grequest_complete(MPI_Request request) {
  return guarded(__func__, [&] {
    generalised_request* const own = generalised_in(state_of(request));
    if (own == nullptr) refuse(MPI_ERR_REQUEST, "request is not from MPI_Grequest_start");
    // Whoever waits may free the request as soon as the promise is kept.
    promise<void> completion = std::move(own->completion);
    {
      const thread_lock held(generalised_mutex);
      own->is_complete = true;
      if (!own->is_freed) return completion.set_value();
    }
    destroy(request);
  });
}

}  // extern "C"
}  // namespace parley::mpi
