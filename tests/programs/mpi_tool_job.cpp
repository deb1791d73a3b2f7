// A tool that sets a parameter before MPI starts, and then counts messages.
#include <array>

#include "mpi_checks.hpp"
#include "parley/mpi.hpp"

using namespace mpi_checks;

namespace {

MPI_T_cvar_handle control(const char* name) {
  int index = -1;
  expect(MPI_T_cvar_get_index(name, &index) == MPI_SUCCESS);
  MPI_T_cvar_handle handle = MPI_T_CVAR_HANDLE_NULL;
  int count = 0;
  MPI_T_cvar_handle_alloc(index, nullptr, &handle, &count);
  return handle;
}

void exchange(int messages) {
  std::array<char, 10> data{};
  for (int each = 0; each < messages; ++each) {
    MPI_Sendrecv_replace(data.data(), 10, MPI_CHAR, 1 - rank, 0, 1 - rank, 0, MPI_COMM_WORLD,
                         MPI_STATUS_IGNORE);
  }
}

void observe() {
  std::string value(4096, '\0');
  MPI_T_cvar_read(control("transport"), value.data());
  expect(value.starts_with("tcp"));
  expect(MPI_T_cvar_write(control("transport"), "shm") == MPI_T_ERR_CVAR_SET_NOT_NOW);

  int index = -1;
  expect(MPI_T_pvar_get_index("sent.bytes", MPI_T_PVAR_CLASS_AGGREGATE, &index) == MPI_SUCCESS);
  MPI_T_pvar_session session = MPI_T_PVAR_SESSION_NULL;
  MPI_T_pvar_session_create(&session);
  MPI_T_pvar_handle sent = MPI_T_PVAR_HANDLE_NULL;
  int count = 0;
  MPI_T_pvar_handle_alloc(session, index, nullptr, &sent, &count);
  exchange(2);
  MPI_T_pvar_start(session, sent);
  exchange(3);
  MPI_T_pvar_stop(session, sent);
  exchange(4);
  unsigned long long bytes = 0;
  MPI_T_pvar_readreset(session, sent, &bytes);
  expect(bytes == 30);
  MPI_T_pvar_read(session, sent, &bytes);
  expect(bytes == 0);
  expect(parley::mpi::runtime().path_to(1 - rank).transport == "tcp");

  // What was counted stays when a connection ends, and when MPI does.
  std::array<char, MPI_MAX_PORT_NAME> port{};
  MPI_Open_port(MPI_INFO_NULL, port.data());
  MPI_Bcast(port.data(), port.size(), MPI_CHAR, 0, MPI_COMM_WORLD);
  MPI_T_pvar_start(session, sent);
  for (int round = 0; round < 3; ++round) {
    MPI_Comm across = MPI_COMM_NULL;
    (rank == 0 ? MPI_Comm_accept : MPI_Comm_connect)(port.data(), MPI_INFO_NULL, 0, MPI_COMM_SELF,
                                                     &across);
    std::string data(100'000, 'x');
    MPI_Sendrecv_replace(data.data(), 100'000, MPI_CHAR, 0, 0, 0, 0, across, MPI_STATUS_IGNORE);
    MPI_Comm_disconnect(&across);
  }
  MPI_Finalize();
  MPI_T_pvar_read(session, sent, &bytes);
  expect(bytes / 100'000 == 3);
}

}  // namespace

int main() {
  int number = 0;
  expect(MPI_T_cvar_get_num(&number) == MPI_T_ERR_NOT_INITIALIZED);
  MPI_T_init_thread(MPI_THREAD_SINGLE, &number);
  expect(MPI_T_cvar_get_index("no such", &number) == MPI_T_ERR_INVALID_NAME);
  expect(MPI_T_cvar_write(control("verbose"), std::array<MPI_Count, 1>{-5}.data()) ==
         MPI_T_ERR_INVALID);
  expect(MPI_T_cvar_write(control("transport"), "tcp") == MPI_SUCCESS);
  run_mode({{"observe", observe}}, "observe");
  return MPI_T_finalize();
}
