// Ports and their names, and the making and ending of connections.
#include "mpi/processes/meeting.hpp"

#include <charconv>
#include <map>

#include "mpi/communicators/intercommunicators.hpp"
#include "mpi/point_to_point/request.hpp"
#include "mpi/processes/fork.hpp"
#include "mpi/processes/startup.hpp"

namespace parley::mpi {
namespace {

std::mutex ports_mutex;
std::map<std::string, std::shared_ptr<experimental::port>, std::less<>> open_ports;

/// People pass these on in files and on command lines.
std::string trimmed_name(const char* given, const char* argument) {
  const std::string_view text = &at(given, argument);
  constexpr std::string_view blanks = " \t\r\n";
  const std::size_t first = std::min(text.find_first_not_of(blanks), text.size());
  return std::string(text.substr(first, text.find_last_not_of(blanks) + 1 - first));
}

std::shared_ptr<experimental::port> open_port_named(const char* port_name) {
  const std::scoped_lock held(ports_mutex);
  const auto found = open_ports.find(trimmed_name(port_name, "port_name"));
  if (found == open_ports.end()) refuse(MPI_ERR_PORT, "this process has no open port of that name");
  return found->second;
}

std::chrono::seconds patience_in(MPI_Info info) {
  const std::string text = hint(info, "timeout");
  int seconds = 120;
  if (!text.empty() && (std::from_chars(text.data(), text.data() + text.size(), seconds).ptr !=
                            text.data() + text.size() ||
                        text.size() > 9 || seconds < 1)) {
    refuse(MPI_ERR_INFO_VALUE, "timeout ({}) is no whole number of seconds from 1 to 999999999",
           text);
  }
  return std::chrono::seconds{seconds};
}

template <class Action>
auto failing_as(int error_class, Action action) try {
  return action();
} catch (const error& failed) {
  if (failed.code() != errc::lane_failed) throw;
  // The text of the code itself speaks of lanes, which MPI has not.
  const std::string_view text = failed.what();
  throw fault(error_class, std::string(text.substr(0, text.rfind(": "))));
}

}  // namespace

std::string tell_from(const group& members, int root, const std::function<std::string()>& ask) {
  std::string text;
  std::array<MPI_Count, 2> code_and_size{};
  try {
    if (members.rank() == root) text = ask();
  } catch (...) {
    const fault found = current_fault();
    text = found.what();
    code_and_size[0] = found.code;
  }
  code_and_size[1] = std::ssize(text);
  members.broadcast(root, code_and_size).get();
  text.resize(static_cast<std::size_t>(code_and_size[1]));
  members.broadcast(root, std::span(text)).get();
  if (code_and_size[0] != MPI_SUCCESS) throw fault(static_cast<int>(code_and_size[0]), text);
  return text;
}

MPI_Comm meet(MPI_Comm comm, int root, bool is_first, int error_class,
              const std::function<std::unique_ptr<experimental::line>()>& reach) {
  const communicator& own = intracommunicator_of(comm);
  std::unique_ptr<experimental::line> to_other;
  tell_from(own.members, checked_rank(root, own.members, "root", MPI_ERR_ROOT), [&] {
    to_other = failing_as(error_class, reach);
    return std::string{};
  });
  const group all =
      failing_as(error_class, [&] { return experimental::join(own.members, to_other.get()); });
  return make_intercommunicator(all, is_first, heritage_of(own));
}

void meet_parent() {
  const std::string port = experimental::parent_port();
  if (port.empty()) return;
  parent_communicator =
      meet(MPI_COMM_WORLD, 0, false, MPI_ERR_SPAWN, [&] { return experimental::connect(port); });
  communicator_of(parent_communicator).name = "MPI_COMM_PARENT";
}

void close_ports() {
  const std::scoped_lock held(ports_mutex);
  open_ports.clear();
}

extern "C" {

int MPI_Open_port(MPI_Info info, char* port_name) {
  return guarded(__func__, [&] {
    require_running();
    hints_in(info);
    const auto made =
        failing_as(MPI_ERR_PORT, [] { return std::make_shared<experimental::port>(); });
    write_text(made->name(), port_name, MPI_MAX_PORT_NAME);
    const std::scoped_lock held(ports_mutex);
    open_ports.emplace(made->name(), made);
  });
}

int MPI_Close_port(const char* port_name) {
  return guarded(__func__, [&] {
    const auto closing = open_port_named(port_name);
    const std::scoped_lock held(ports_mutex);
    closing->close();
    open_ports.erase(closing->name());
  });
}

int MPI_Comm_accept(const char* port_name, MPI_Info info, int root, MPI_Comm comm,
                    MPI_Comm* newcomm) {
  return guarded(__func__, comm, [&] {
    at(newcomm, "newcomm") = MPI_COMM_NULL;
    *newcomm = meet(comm, root, true, MPI_ERR_PORT, [&] {
      hints_in(info);
      return open_port_named(port_name)->accept();
    });
  });
}

int MPI_Comm_connect(const char* port_name, MPI_Info info, int root, MPI_Comm comm,
                     MPI_Comm* newcomm) {
  return guarded(__func__, comm, [&] {
    at(newcomm, "newcomm") = MPI_COMM_NULL;
    *newcomm = meet(comm, root, false, MPI_ERR_PORT, [&] {
      return experimental::connect(trimmed_name(port_name, "port_name"), patience_in(info));
    });
  });
}

int MPI_Comm_join(int fd, MPI_Comm* intercomm) {
  return guarded(__func__, [&] {
    at(intercomm, "intercomm") = MPI_COMM_NULL;
    const communicator& self = communicator_of(MPI_COMM_SELF);
    const auto to_other = experimental::line_over(not_negative(fd, "fd", MPI_ERR_ARG));
    const group both =
        failing_as(MPI_ERR_PORT, [&] { return experimental::join(self.members, to_other.get()); });
    *intercomm = make_intercommunicator(both, both.rank() == 0, heritage_of(self));
  });
}

// Whoever has reached the barrier has received all that it is going to.
int MPI_Comm_disconnect(MPI_Comm* comm) {
  if (is_forked_child) return MPI_ERR_OTHER;  // without the handler, for destructors' sake
  return guarded(__func__, comm != nullptr ? *comm : MPI_COMM_NULL, [&] {
    communicator& ending = communicator_of(at(comm, "comm"));
    const group all = ending.sides ? ending.sides->all : ending.members;
    const std::vector<pending> open = ending.abandoned.take();
    free_communicator(*comm);
    finish_all(open);
    all.barrier().get();
  });
}

int MPI_Publish_name(const char* service_name, MPI_Info info, const char* port_name) {
  return guarded(__func__, [&] {
    require_running();
    hints_in(info);
    const std::string name = trimmed_name(service_name, "service_name");
    const std::string port = trimmed_name(port_name, "port_name");
    if (port.empty()) refuse(MPI_ERR_PORT, "port_name is empty");
    if (!failing_as(MPI_ERR_SERVICE, [&] { return experimental::publish(name, port); }))
      refuse(MPI_ERR_SERVICE, "'{}' has been published already", name);
  });
}

int MPI_Unpublish_name(const char* service_name, MPI_Info info, const char* /*port_name*/) {
  return guarded(__func__, [&] {
    require_running();
    hints_in(info);
    const std::string name = trimmed_name(service_name, "service_name");
    if (!failing_as(MPI_ERR_SERVICE, [&] { return experimental::unpublish(name); }))
      refuse(MPI_ERR_SERVICE, "'{}' has not been published", name);
  });
}

int MPI_Lookup_name(const char* service_name, MPI_Info info, char* port_name) {
  return guarded(__func__, [&] {
    require_running();
    hints_in(info);
    const std::string name = trimmed_name(service_name, "service_name");
    const auto port = failing_as(MPI_ERR_NAME, [&] { return experimental::look_up(name); });
    if (!port) refuse(MPI_ERR_NAME, "no job of this launcher has published '{}'", name);
    write_text(*port, port_name, MPI_MAX_PORT_NAME);
  });
}

}  // extern "C"
}  // namespace parley::mpi
