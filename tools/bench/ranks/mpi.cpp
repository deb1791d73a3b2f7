// The workloads on MPI. `tools/bench/compare` compiles this file with each library's wrapper.

#define OMPI_SKIP_MPICXX
#define MPICH_SKIP_MPICXX
#include <mpi.h>

#include "ranks/serve.hpp"

namespace parley::bench {
namespace {

/// Checks no results: by default, an error in MPI ends the job.
class mpi_communicator {
 public:
  using request = MPI_Request;

  mpi_communicator() {
    int rank = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    peer_ = 1 - rank;
  }

  [[nodiscard]] int rank() const { return 1 - peer_; }

  void progress() const {
    int found = 0;
    MPI_Iprobe(peer_, 0, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
  }

  void send(outgoing data) const {
    MPI_Send(data.data(), count(data), MPI_BYTE, peer_, 0, MPI_COMM_WORLD);
  }

  void receive(incoming data) const {
    MPI_Recv(data.data(), count(data), MPI_BYTE, peer_, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }

  void start_send(outgoing data, request& started) const {
    MPI_Isend(data.data(), count(data), MPI_BYTE, peer_, 0, MPI_COMM_WORLD, &started);
  }

  void start_receive(incoming data, request& started) const {
    MPI_Irecv(data.data(), count(data), MPI_BYTE, peer_, 0, MPI_COMM_WORLD, &started);
  }

  static void wait(std::span<request> started) {
    MPI_Waitall(static_cast<int>(started.size()), started.data(), MPI_STATUSES_IGNORE);
  }

 private:
  static int count(outgoing data) { return static_cast<int>(data.size()); }

  int peer_;
};

}  // namespace
}  // namespace parley::bench

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  try {
    parley::bench::mpi_communicator other;
    parley::bench::serve(other, {argv + 1, argv + argc});
  } catch (const std::exception& failure) {
    std::cerr << failure.what() << '\n';
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
  MPI_Finalize();
}
