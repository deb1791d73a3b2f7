// Usage: mpi_process_job MODE [PATH]. Sessions, and jobs that start or find each other.
#include <arpa/inet.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <thread>
#include <vector>

#include "mpi_checks.hpp"

using namespace mpi_checks;

namespace {

std::string self;
std::string path;

int try_spawn(const std::string& command, std::string mode, int count, MPI_Comm& children) {
  std::array<char*, 2> words{mode.data(), nullptr};
  return MPI_Comm_spawn(command.c_str(), words.data(), count, MPI_INFO_NULL, ranks - 1,
                        MPI_COMM_WORLD, &children, MPI_ERRCODES_IGNORE);
}

MPI_Comm spawned(const std::string& mode, int count) {
  MPI_Comm children = MPI_COMM_NULL;
  if (const int code = try_spawn(self, mode, count, children); code != MPI_SUCCESS)
    MPI_Comm_call_errhandler(MPI_COMM_SELF, code);
  expect(children != MPI_COMM_NULL);
  return children;
}

/// Both sides call it. It uses messages, collectives and a window across the two, and disconnects.
void work_together(MPI_Comm across) {
  int others = 0;
  int sum = 0;
  const int one = 1;
  MPI_Comm_remote_size(across, &others);
  MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, across);
  expect(sum == others);

  MPI_Comm all = MPI_COMM_NULL;
  MPI_Intercomm_merge(across, 0, &all);
  int place = 0;
  int size = 0;
  MPI_Comm_rank(all, &place);
  MPI_Comm_size(all, &size);
  const int before = (place + size - 1) % size;
  std::vector<int> data(200'000, place);
  MPI_Sendrecv_replace(data.data(), 200'000, MPI_INT, (place + 1) % size, 0, before, 0, all,
                       MPI_STATUS_IGNORE);
  expect(data.back() == before);

  MPI_Win win = MPI_WIN_NULL;
  MPI_Win_create(data.data(), sizeof(int), 1, MPI_INFO_NULL, all, &win);
  MPI_Win_fence(0, win);
  MPI_Accumulate(&one, 1, MPI_INT, 0, 0, 1, MPI_INT, MPI_SUM, win);
  MPI_Win_fence(0, win);
  expect(data.front() == before + (place == 0 ? size : 0));
  MPI_Win_free(&win);
  MPI_Comm_free(&all);
  expect(MPI_Comm_disconnect(&across) == MPI_SUCCESS);
}

int program_number() {
  int* number = nullptr;
  int is_there = 0;
  MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_APPNUM, static_cast<void*>(&number), &is_there);
  return is_there != 0 ? *number : -1;
}

void be_child(const std::string& mode, MPI_Comm parent) {
  if (mode == "dying") std::raise(SIGKILL);
  if (mode == "nesting") work_together(spawned("working", 1));
  if (mode == "first" || mode == "second") expect(program_number() == (mode == "second" ? 1 : 0));
  if (mode != "connected") work_together(parent);
}

void spawning() { work_together(spawned("working", 2)); }

std::ptrdiff_t entries_in(const char* folder) {
  return std::distance(std::filesystem::directory_iterator(folder), {});
}

// More often than a rank has lanes.
void repeating() {
  std::ptrdiff_t early = 0;
  for (int round = 0; round < 80; ++round) {
    work_together(spawned("working", 1));
    if (round == 5) early = entries_in("/proc/self/fd") + entries_in("/proc/self/task");
  }
  expect(entries_in("/proc/self/fd") + entries_in("/proc/self/task") < early + 70);
}

void nesting() { work_together(spawned("nesting", 1)); }

void staying_connected() { spawned("connected", 2); }

void several_programs() {
  std::array<std::string, 2> names{"first", "second"};
  std::array<char*, 2> first{names[0].data(), nullptr};
  std::array<char*, 2> second{names[1].data(), nullptr};
  std::array codes{-1, -1, -1};
  MPI_Comm children = MPI_COMM_NULL;
  MPI_Comm_spawn_multiple(2, std::array{self.data(), self.data()}.data(),
                          std::array{first.data(), second.data()}.data(), std::array{1, 2}.data(),
                          std::array<MPI_Info, 2>{MPI_INFO_NULL, MPI_INFO_NULL}.data(), 0,
                          MPI_COMM_WORLD, &children, codes.data());
  expect(codes == std::array{0, 0, 0});
  work_together(children);
}

void refused() {
  MPI_Comm none = MPI_COMM_NULL;
  expect(try_spawn("no-such-program", "", 1, none) == MPI_ERR_SPAWN);
  expect(says(MPI_ERR_SPAWN, "no program 'no-such-program'"));
  expect(MPI_Comm_connect("nonsense", MPI_INFO_NULL, 0, MPI_COMM_WORLD, &none) == MPI_ERR_PORT);
  std::array<char, MPI_MAX_PORT_NAME> port{};
  expect(MPI_Lookup_name("nobody", MPI_INFO_NULL, port.data()) == MPI_ERR_NAME);
  MPI_Open_port(MPI_INFO_NULL, port.data());
  MPI_Close_port(port.data());
  expect(MPI_Comm_connect(port.data(), MPI_INFO_NULL, 0, MPI_COMM_WORLD, &none) == MPI_ERR_PORT);
  spawning();
}

void unanswered() {
  std::array<char, MPI_MAX_PORT_NAME> port{};
  MPI_Open_port(MPI_INFO_NULL, port.data());
  MPI_Info info = MPI_INFO_NULL;
  MPI_Info_create(&info);
  MPI_Comm none = MPI_COMM_NULL;
  for (const auto& [timeout, code] :
       {std::pair{+"soon", MPI_ERR_INFO_VALUE}, {" 1", MPI_ERR_PORT}}) {
    MPI_Info_set(info, "timeout", timeout);
    expect(MPI_Comm_connect(port.data(), info, 0, MPI_COMM_WORLD, &none) == code);
  }
  MPI_Info_free(&info);
  const std::jthread closer([&] {
    std::this_thread::sleep_for(std::chrono::milliseconds{100});
    MPI_Close_port(port.data());
  });
  expect(MPI_Comm_accept(port.data(), MPI_INFO_NULL, 0, MPI_COMM_WORLD, &none) == MPI_ERR_PORT);
}

void out_of_lanes() {
  MPI_Info info = MPI_INFO_NULL;
  MPI_Info_create(&info);
  MPI_Info_set(info, "parley_own_lane", "true");
  MPI_Comm made = MPI_COMM_NULL;
  for (int lane = 0; lane < 64; ++lane) MPI_Comm_dup_with_info(MPI_COMM_WORLD, info, &made);
  MPI_Info_free(&info);
  expect(try_spawn(self, "working", 1, made) == MPI_ERR_SPAWN && says(MPI_ERR_SPAWN, "no lane"));
}

void without_launcher() {
  MPI_Comm none = MPI_COMM_NULL;
  expect(try_spawn(self, "working", 1, none) == MPI_ERR_SPAWN && says(MPI_ERR_SPAWN, "launcher"));
}

void losing_child() { work_together(spawned("dying", 1)); }

void names() {
  std::array<char, MPI_MAX_PORT_NAME> port{};
  if (rank == 0) {
    MPI_Open_port(MPI_INFO_NULL, port.data());
    expect(MPI_Publish_name("a service", MPI_INFO_NULL, port.data()) == MPI_SUCCESS);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  for (int client = 1; client < ranks; ++client) {
    MPI_Comm across = MPI_COMM_NULL;
    if (rank == 0) MPI_Comm_accept(port.data(), MPI_INFO_NULL, 0, MPI_COMM_SELF, &across);
    if (rank == client) {
      expect(MPI_Lookup_name("a service", MPI_INFO_NULL, port.data()) == MPI_SUCCESS);
      MPI_Comm_connect(port.data(), MPI_INFO_NULL, 0, MPI_COMM_SELF, &across);
    }
    if (rank == 0 || rank == client) work_together(across);
  }
  if (rank == 0) expect(MPI_Unpublish_name("a service", MPI_INFO_NULL, port.data()) == MPI_SUCCESS);
}

void joining() {
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  auto* const general = reinterpret_cast<sockaddr*>(&address);
  socklen_t length = sizeof address;
  int socket = ::socket(AF_INET, SOCK_STREAM, 0);
  expect(rank != 0 || (::bind(socket, general, length) == 0 && ::listen(socket, 1) == 0 &&
                       ::getsockname(socket, general, &length) == 0));
  MPI_Bcast(&address, sizeof address, MPI_BYTE, 0, MPI_COMM_WORLD);
  if (rank == 0) socket = ::accept(socket, nullptr, nullptr);
  if (rank == 1) expect(::connect(socket, general, length) == 0);
  if (rank > 1) return;
  MPI_Comm across = MPI_COMM_NULL;
  MPI_Comm_join(socket, &across);
  work_together(across);
}

// The next three are jobs of different launchers. The port's name goes through a file.

void serving() {
  std::array<char, MPI_MAX_PORT_NAME> port{};
  if (rank == 0) {
    MPI_Open_port(MPI_INFO_NULL, port.data());
    std::ofstream(path) << port.data() << "\r\n";
    std::puts("ready");
    std::fflush(stdout);
  }
  MPI_Comm deserted = MPI_COMM_NULL;
  MPI_Comm_accept(port.data(), MPI_INFO_NULL, 0, MPI_COMM_WORLD, &deserted);
  MPI_Barrier(deserted);
  expect(MPI_Recv(nullptr, 0, MPI_INT, 0, 0, deserted, MPI_STATUS_IGNORE) == MPI_ERR_PROC_ABORTED);
  expect(says(MPI_ERR_PROC_ABORTED, "connected jobs"));
  MPI_Comm_free(&deserted);
  MPI_Comm across = MPI_COMM_NULL;
  MPI_Comm_accept(port.data(), MPI_INFO_NULL, 0, MPI_COMM_WORLD, &across);
  work_together(across);
}

MPI_Comm called() {
  std::string port;
  std::getline(std::ifstream(path), port, '\0');
  MPI_Comm across = MPI_COMM_NULL;
  expect(MPI_Comm_connect(port.c_str(), MPI_INFO_NULL, 0, MPI_COMM_WORLD, &across) == MPI_SUCCESS);
  return across;
}

void deserting() {
  MPI_Barrier(called());
  std::raise(SIGKILL);
}

void calling() { work_together(called()); }

// One after the other, and without `MPI_Init`.
void use_sessions() {
  MPI_Info wrong = MPI_INFO_NULL;
  MPI_Info_create(&wrong);
  MPI_Info_set(wrong, "thread_level", "many");
  MPI_Session none = MPI_SESSION_NULL;
  expect(MPI_Session_init(wrong, MPI_ERRORS_RETURN, &none) == MPI_ERR_INFO_VALUE);
  MPI_Info_free(&wrong);
  for (int round = 0; round < 3; ++round) {
    MPI_Session session = MPI_SESSION_NULL;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session);
    MPI_Group everyone = MPI_GROUP_NULL;
    expect(MPI_Group_from_session_pset(session, "mpi://nobody", &everyone) == MPI_ERR_ARG);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &everyone);
    MPI_Comm comm = MPI_COMM_NULL;
    MPI_Comm_create_from_group(everyone, "test", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    MPI_Group_size(everyone, &ranks);
    MPI_Comm_rank(comm, &rank);
    int count = 1;
    MPI_Allreduce(MPI_IN_PLACE, &count, 1, MPI_INT, MPI_SUM, comm);
    int is_initialised = 1;
    MPI_Initialized(&is_initialised);
    expect(count == ranks && is_initialised == 0);
    MPI_Group_free(&everyone);
    MPI_Comm_free(&comm);
    MPI_Session_finalize(&session);
  }
  if (rank == 0) std::puts("checked");
}

}  // namespace

int main(int count, char** arguments) {
  self = arguments[0];
  const std::string mode = arguments[1];
  if (count > 2) path = arguments[2];
  const modes of_parents{{"spawning", spawning},
                         {"repeating", repeating},
                         {"nested", nesting},
                         {"staying-connected", staying_connected},
                         {"several-programs", several_programs},
                         {"refused", refused},
                         {"unanswered", unanswered},
                         {"out-of-lanes", out_of_lanes},
                         {"without-launcher", without_launcher},
                         {"losing-child", losing_child},
                         {"names", names},
                         {"joining", joining},
                         {"serving", serving},
                         {"deserting", deserting},
                         {"calling", calling}};
  if (of_parents.contains(mode)) return run_mode(of_parents, arguments[1]);
  if (mode == "sessions") {
    use_sessions();
    return 0;
  }
  start_mpi();
  MPI_Comm parent = MPI_COMM_NULL;
  MPI_Comm_get_parent(&parent);
  if (parent != MPI_COMM_NULL) {
    be_child(mode, parent);
  } else {
    std::printf("%d of %d runs program %d: %s\n", rank, ranks, program_number(), mode.c_str());
  }
  return MPI_Finalize();
}
