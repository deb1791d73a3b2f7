// The performance variables, which are Parley's counters, summed over lanes and peers.
#include <map>

#include "mpi/tools/tools.hpp"

namespace parley::mpi {
namespace {

using lane_counts = counters::lane;
using peer_counts = counters::peer;

struct performance_variable {
  const char* name;
  int kind;
  const char* help;
  std::uint64_t (*read)(const lane_counts&);
};

template <std::uint64_t lane_counts::*Field>
std::uint64_t of_lane(const lane_counts& lane) {
  return lane.*Field;
}

template <counters::traffic peer_counts::*Way, std::uint64_t counters::traffic::*Field>
std::uint64_t of_peers(const lane_counts& lane) {
  std::uint64_t sum = 0;
  for (const peer_counts& each : lane.peers) sum += each.*Way.*Field;
  return sum;
}

template <std::uint64_t peer_counts::*Field>
std::uint64_t of_peers(const lane_counts& lane) {
  std::uint64_t sum = 0;
  for (const peer_counts& each : lane.peers) sum += each.*Field;
  return sum;
}

template <counters::traffic counters::device_traffic::*Way>
std::uint64_t of_device(const lane_counts& lane) {
  return (lane.device.*Way).bytes;
}

constexpr int counter = MPI_T_PVAR_CLASS_COUNTER;
constexpr int aggregate = MPI_T_PVAR_CLASS_AGGREGATE;
constexpr auto in_messages = &counters::traffic::messages;
constexpr auto in_bytes = &counters::traffic::bytes;

constexpr auto performance_variables = std::to_array<performance_variable>({
    {"sent.messages", counter, "Tagged messages sent.", of_peers<&peer_counts::sent, in_messages>},
    {"sent.bytes", aggregate, "Their payload.", of_peers<&peer_counts::sent, in_bytes>},
    {"received.messages", counter, "Tagged messages that have arrived.",
     of_peers<&peer_counts::received, in_messages>},
    {"received.bytes", aggregate, "Their payload.", of_peers<&peer_counts::received, in_bytes>},
    {"received_eagerly", counter, "Messages that came whole.",
     of_peers<&peer_counts::received_eagerly>},
    {"received_by_rendezvous", counter, "Messages that waited at their sender for a match.",
     of_peers<&peer_counts::received_by_rendezvous>},
    {"active_sent.messages", counter, "Active messages sent.",
     of_peers<&peer_counts::active_sent, in_messages>},
    {"active_sent.bytes", aggregate, "Their payload.",
     of_peers<&peer_counts::active_sent, in_bytes>},
    {"active_received.messages", counter, "Active messages that have arrived.",
     of_peers<&peer_counts::active_received, in_messages>},
    {"active_received.bytes", aggregate, "Their payload.",
     of_peers<&peer_counts::active_received, in_bytes>},
    {"unexpected", MPI_T_PVAR_CLASS_LEVEL, "Messages that await a receive.",
     of_lane<&lane_counts::unexpected>},
    {"most_unexpected", MPI_T_PVAR_CLASS_HIGHWATERMARK, "The most that those have been.",
     of_lane<&lane_counts::most_unexpected>},
    {"credit_stalls", counter, "Sends that waited for want of credit.",
     of_lane<&lane_counts::credit_stalls>},
    {"polls", counter, "Polls by any thread.", of_lane<&lane_counts::polls>},
    {"empty_polls", counter, "Polls that found nothing.", of_lane<&lane_counts::empty_polls>},
    {"sleeps", counter, "Sleeps of the program's threads as they waited.",
     of_lane<&lane_counts::sleeps>},
    {"wake_ups", counter, "Sleeps that an event ended.", of_lane<&lane_counts::wake_ups>},
    {"hand_overs", counter, "How often a lane passed to another thread.",
     of_lane<&lane_counts::hand_overs>},
    {"device.mapped.bytes", aggregate, "Copied on a GPU through a mapping.",
     of_device<&counters::device_traffic::mapped>},
    {"device.staged.bytes", aggregate, "Staged through pinned memory.",
     of_device<&counters::device_traffic::staged>},
    {"device.direct.bytes", aggregate, "Moved by UCX to or from a GPU.",
     of_device<&counters::device_traffic::direct>},
});

std::vector<lane_counts> last_counts;

/// One that counts begins at zero, and counts while it is started. Any other can only be read.
class watched_variable {
 public:
  explicit watched_variable(const performance_variable& which) : which_(which) {}

  static bool counts(const performance_variable& which) {
    return which.kind == counter || which.kind == aggregate;
  }
  [[nodiscard]] bool counts() const { return counts(which_); }

  [[nodiscard]] std::uint64_t read() const { return counts() ? value_at(total()) : total(); }

  void set_started(bool is_started) {
    write(std::nullopt);
    is_started_ = is_started;
  }

  /// Returns the value that it had.
  std::uint64_t write(std::optional<std::uint64_t> value) {
    const std::uint64_t now = total();
    const std::uint64_t before = value_at(now);
    gathered_ = value.value_or(before);
    total_then_ = now;
    return before;
  }

 private:
  [[nodiscard]] std::uint64_t total() const {
    const runtime* const running = experimental::current_runtime();
    std::uint64_t sum = 0;
    for (const lane_counts& each : running != nullptr ? running->counters().lanes : last_counts)
      sum += which_.read(each);
    return sum;
  }

  [[nodiscard]] std::uint64_t value_at(std::uint64_t now) const {
    return gathered_ + (is_started_ && now > total_then_ ? now - total_then_ : 0);
  }

  const performance_variable& which_;
  bool is_started_ = false;
  std::uint64_t gathered_ = 0;
  std::uint64_t total_then_ = 0;
};

using performance_session = std::map<MPI_T_pvar_handle, watched_variable>;

std::map<MPI_T_pvar_session, performance_session> performance_sessions;
std::uintptr_t performance_handles_made = 0;

performance_session& session_behind(MPI_T_pvar_session session) {
  const auto found = performance_sessions.find(session);
  if (found == performance_sessions.end()) throw fault(MPI_T_ERR_INVALID_SESSION, {});
  return found->second;
}

watched_variable& variable_behind(MPI_T_pvar_session session, MPI_T_pvar_handle handle) {
  const auto found = session_behind(session).find(handle);
  if (found == session_behind(session).end()) throw fault(MPI_T_ERR_INVALID_HANDLE, {});
  return found->second;
}

watched_variable& counting(watched_variable& found, int otherwise) {
  if (!found.counts()) throw fault(otherwise, {});
  return found;
}

/// For one handle, or for `MPI_T_PVAR_ALL_HANDLES`, which passes over those that do not count.
template <class Change>
int change_counting(MPI_T_pvar_session session, MPI_T_pvar_handle handle, int otherwise,
                    Change change) {
  return tool_call([&] {
    if (handle != MPI_T_PVAR_ALL_HANDLES)
      return change(counting(variable_behind(session, handle), otherwise));
    for (auto& [each_handle, each] : session_behind(session)) {
      if (each.counts()) change(each);
    }
  });
}

}  // namespace

int count_performance_variables() { return performance_variables.size(); }

void keep_last_counts() {
  tool_call([] { last_counts = experimental::current_runtime()->counters().lanes; });
}

void free_performance_sessions() { performance_sessions.clear(); }

extern "C" {

int MPI_T_pvar_get_num(int* num_pvar) {
  return tool_call([&] { at(num_pvar, "num_pvar") = count_performance_variables(); });
}

int MPI_T_pvar_get_info(int pvar_index, char* name, int* name_len, int* verbosity, int* var_class,
                        MPI_Datatype* datatype, MPI_T_enum* enumtype, char* desc, int* desc_len,
                        int* bind, int* readonly, int* continuous, int* atomic) {
  return tool_call([&] {
    const performance_variable& found = entry_at(performance_variables, pvar_index);
    const bool counts = watched_variable::counts(found);
    give_if_wanted(name, name_len, found.name);
    give_if_wanted(verbosity, MPI_T_VERBOSITY_USER_BASIC);
    give_if_wanted(var_class, found.kind);
    give_if_wanted(datatype, MPI_UNSIGNED_LONG_LONG);
    give_if_wanted(enumtype, MPI_T_ENUM_NULL);
    give_if_wanted(desc, desc_len, found.help);
    give_if_wanted(bind, MPI_T_BIND_NO_OBJECT);
    give_if_wanted(readonly, !counts);
    give_if_wanted(continuous, !counts);
    give_if_wanted(atomic, counts);
  });
}

int MPI_T_pvar_get_index(const char* name, int var_class, int* pvar_index) {
  return tool_call([&] {
    const std::string_view wanted = &at(name, "name");
    at(pvar_index, "pvar_index") = index_where(performance_variables, [&](const auto& each) {
      return each.name == wanted && each.kind == var_class;
    });
  });
}

int MPI_T_pvar_session_create(MPI_T_pvar_session* session) {
  return tool_call([&] {
    at(session, "session") =
        handle_from<MPI_T_pvar_session>(handle_kind::tool, ++performance_handles_made);
    performance_sessions.try_emplace(*session);
  });
}

int MPI_T_pvar_session_free(MPI_T_pvar_session* session) {
  return tool_call([&] {
    session_behind(at(session, "session"));
    performance_sessions.erase(std::exchange(*session, MPI_T_PVAR_SESSION_NULL));
  });
}

int MPI_T_pvar_handle_alloc(MPI_T_pvar_session session, int pvar_index, void* /*obj_handle*/,
                            MPI_T_pvar_handle* handle, int* count) {
  return tool_call([&] {
    performance_session& owner = session_behind(session);
    const performance_variable& which = entry_at(performance_variables, pvar_index);
    at(count, "count") = 1;
    at(handle, "handle") =
        handle_from<MPI_T_pvar_handle>(handle_kind::tool, ++performance_handles_made);
    owner.emplace(*handle, which);
  });
}

int MPI_T_pvar_handle_free(MPI_T_pvar_session session, MPI_T_pvar_handle* handle) {
  return tool_call([&] {
    variable_behind(session, at(handle, "handle"));
    session_behind(session).erase(std::exchange(*handle, MPI_T_PVAR_HANDLE_NULL));
  });
}

int MPI_T_pvar_start(MPI_T_pvar_session session, MPI_T_pvar_handle handle) {
  return change_counting(session, handle, MPI_T_ERR_PVAR_NO_STARTSTOP,
                         [](watched_variable& each) { each.set_started(true); });
}

int MPI_T_pvar_stop(MPI_T_pvar_session session, MPI_T_pvar_handle handle) {
  return change_counting(session, handle, MPI_T_ERR_PVAR_NO_STARTSTOP,
                         [](watched_variable& each) { each.set_started(false); });
}

int MPI_T_pvar_reset(MPI_T_pvar_session session, MPI_T_pvar_handle handle) {
  return change_counting(session, handle, MPI_T_ERR_PVAR_NO_WRITE,
                         [](watched_variable& each) { each.write(0); });
}

int MPI_T_pvar_read(MPI_T_pvar_session session, MPI_T_pvar_handle handle, void* buf) {
  return tool_call([&] {
    at(static_cast<unsigned long long*>(buf), "buf") = variable_behind(session, handle).read();
  });
}

int MPI_T_pvar_write(MPI_T_pvar_session session, MPI_T_pvar_handle handle, const void* buf) {
  return tool_call([&] {
    counting(variable_behind(session, handle), MPI_T_ERR_PVAR_NO_WRITE)
        .write(at(static_cast<const unsigned long long*>(buf), "buf"));
  });
}

int MPI_T_pvar_readreset(MPI_T_pvar_session session, MPI_T_pvar_handle handle, void* buf) {
  return tool_call([&] {
    auto& result = at(static_cast<unsigned long long*>(buf), "buf");
    result = counting(variable_behind(session, handle), MPI_T_ERR_PVAR_NO_WRITE).write(0);
  });
}

}  // extern "C"
}  // namespace parley::mpi
