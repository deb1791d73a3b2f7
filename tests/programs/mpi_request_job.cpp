// Usage: mpi_request_job MODE. Requests that serve many times, buffered sends, and cancelling.
#include <algorithm>
#include <array>
#include <numeric>
#include <thread>
#include <utility>
#include <vector>

#include "mpi_checks.hpp"

using namespace mpi_checks;

namespace {

int next() { return (rank + 1) % ranks; }
int previous() { return (rank + ranks - 1) % ranks; }

bool is_done(MPI_Request& request) {
  int flag = 0;
  MPI_Test(&request, &flag, MPI_STATUS_IGNORE);
  return flag != 0;
}

// The ranks start them in different orders, after their communicator and datatype have gone.
void persistent() {
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  MPI_Datatype ends = MPI_DATATYPE_NULL;
  MPI_Type_vector(2, 1, 2, MPI_INT, &ends);
  MPI_Type_commit(&ends);
  std::vector<int> sums(5000);
  std::array<int, 3> told{};
  int own = 0;
  std::vector<int> all(ranks);
  std::array<MPI_Request, 4> requests{};
  MPI_Allreduce_init(MPI_IN_PLACE, sums.data(), 5000, MPI_INT, MPI_SUM, comm, MPI_INFO_NULL,
                     requests.data());
  MPI_Bcast_init(told.data(), 1, ends, 1, comm, MPI_INFO_NULL, &requests[1]);
  MPI_Allgather_init(&own, 1, MPI_INT, all.data(), 1, MPI_INT, comm, MPI_INFO_NULL, &requests[2]);
  MPI_Barrier_init(comm, MPI_INFO_NULL, &requests[3]);
  MPI_Type_free(&ends);
  MPI_Comm_free(&comm);
  for (int round = 0; round < 300; ++round) {
    std::ranges::fill(sums, round);
    told.fill(own = round + rank);
    std::rotate(requests.begin(), requests.begin() + rank % 4, requests.end());
    MPI_Startall(4, requests.data());
    expect(MPI_Waitall(4, requests.data(), MPI_STATUSES_IGNORE) == MPI_SUCCESS);
    expect(std::ranges::count(sums, round * ranks) == 5000 && all.back() == round + ranks - 1);
    expect(told == std::array{round + 1, own, round + 1});
  }
  for (MPI_Request& each : requests) MPI_Request_free(&each);
}

void transfer_in_partitions(int sent, int received, int elements) {
  std::vector<int> out(elements);
  std::vector<int> in(elements);
  MPI_Request sending = MPI_REQUEST_NULL;
  MPI_Request receiving = MPI_REQUEST_NULL;
  MPI_Psend_init(out.data(), sent, elements / sent, MPI_INT, next(), 5, MPI_COMM_WORLD,
                 MPI_INFO_NULL, &sending);
  MPI_Precv_init(in.data(), received, elements / received, MPI_INT, previous(), 5, MPI_COMM_WORLD,
                 MPI_INFO_NULL, &receiving);
  for (int round = 0; round < 4; ++round) {
    std::iota(out.begin(), out.end(), round);
    MPI_Start(&receiving);
    MPI_Start(&sending);
    int has_arrived = 1;
    MPI_Parrived(receiving, 0, &has_arrived);
    expect(has_arrived == 0);
    MPI_Barrier(MPI_COMM_WORLD);
    const std::jthread helper([&] { MPI_Pready_range(sent / 2, sent - 1, sending); });
    for (int partition = sent / 2; partition-- > 0;) MPI_Pready(partition, sending);
    while (has_arrived == 0) MPI_Parrived(receiving, received - 1, &has_arrived);
    expect(elements == 0 || in.back() == out.back());
    wait_for(receiving);
    wait_for(sending);
    expect(in == out);
  }
  MPI_Request_free(&sending);
  MPI_Request_free(&receiving);
}

/// Returns the receive's code. The sender always ends.
int transfer_unequal(int sent, int room) {
  std::vector<int> out(sent, 7);
  std::vector<int> in(room + 1);
  std::array<MPI_Request, 2> both{};
  MPI_Psend_init(out.data(), 4, sent / 4, MPI_INT, next(), 0, MPI_COMM_WORLD, MPI_INFO_NULL,
                 both.data());
  MPI_Precv_init(in.data(), 2, room / 2, MPI_INT, previous(), 0, MPI_COMM_WORLD, MPI_INFO_NULL,
                 &both[1]);
  MPI_Startall(2, both.data());
  MPI_Pready_range(0, 3, both[0]);
  MPI_Status status{};
  const int code = MPI_Wait(&both[1], &status);
  wait_for(both[0]);
  int count = 0;
  MPI_Get_count(&status, MPI_INT, &count);
  expect(in.back() == 0 && (code != MPI_SUCCESS || count == std::ranges::count(in, 7)));
  for (MPI_Request& each : both) MPI_Request_free(&each);
  return code;
}

void partitioned() {
  expect(transfer_unequal(400'000, 1'000'000) == MPI_SUCCESS);
  expect(transfer_unequal(400'000, 150'000) == MPI_ERR_TRUNCATE);
  transfer_in_partitions(4, 2, 0);
  transfer_in_partitions(1, 3, 6);
  transfer_in_partitions(6, 4, 120'000);
  transfer_in_partitions(5000, 8, 40'000);

  // One partition travels while another is not ready.
  std::vector<int> out(4096, 2);
  std::vector<int> in(out.size());
  std::array<MPI_Request, 2> both{};
  MPI_Psend_init(out.data(), 2, 2048, MPI_INT, next(), 0, MPI_COMM_WORLD, MPI_INFO_NULL,
                 both.data());
  MPI_Precv_init(in.data(), 2, 2048, MPI_INT, previous(), 0, MPI_COMM_WORLD, MPI_INFO_NULL,
                 &both[1]);
  expect(MPI_Pready(0, both[0]) == MPI_ERR_REQUEST);
  MPI_Startall(2, both.data());
  MPI_Pready(1, both[0]);
  for (int has_arrived = 0; has_arrived == 0;) MPI_Parrived(both[1], 1, &has_arrived);
  expect(in.back() == 2);
  expect(MPI_Pready(1, both[0]) == MPI_ERR_ARG && MPI_Pready(2, both[0]) == MPI_ERR_ARG);
  MPI_Pready(0, both[0]);
  MPI_Waitall(2, both.data(), MPI_STATUSES_IGNORE);
  expect(in == out);
  for (MPI_Request& each : both) MPI_Request_free(&each);
}

void buffers() {
  constexpr int length = 300'000;  // too long to leave before its receive
  std::vector<int> data(length, rank);
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  MPI_Comm_attach_buffer(comm, MPI_BUFFER_AUTOMATIC, 0);
  expect(MPI_Bsend(data.data(), 1, MPI_INT, next(), 0, MPI_COMM_WORLD) == MPI_ERR_BUFFER);
  expect(MPI_Bsend(data.data(), length, MPI_INT, next(), 0, comm) == MPI_SUCCESS);
  MPI_Request flushing = MPI_REQUEST_NULL;
  MPI_Comm_iflush_buffer(comm, &flushing);
  expect(!is_done(flushing));
  MPI_Barrier(comm);
  MPI_Recv(data.data(), length, MPI_INT, previous(), 0, comm, MPI_STATUS_IGNORE);
  wait_for(flushing);
  expect(std::ranges::count(data, previous()) == length);
  void* given = nullptr;
  int size = 0;
  MPI_Comm_detach_buffer(comm, &given, &size);
  expect(given == MPI_BUFFER_AUTOMATIC);
  MPI_Comm_free(&comm);
}

void disconnecting() {
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  std::vector<int> out(2'000'000, 1);
  std::vector<int> in(out.size());
  std::array<MPI_Request, 2> both{};
  MPI_Isend(out.data(), 2'000'000, MPI_INT, next(), 0, comm, both.data());
  MPI_Irecv(in.data(), 2'000'000, MPI_INT, previous(), 0, comm, &both[1]);
  for (MPI_Request& each : both) MPI_Request_free(&each);
  MPI_Comm_disconnect(&comm);
  expect(in.back() == 1 && in == out);
}

// Programs drop their buffers on the strength of this.
void to_oneself() {
  const int sent = 7;
  int received = 0;
  MPI_Request receiving = MPI_REQUEST_NULL;
  MPI_Irecv(&received, 1, MPI_INT, rank, 0, MPI_COMM_WORLD, &receiving);
  MPI_Ssend(&sent, 1, MPI_INT, rank, 0, MPI_COMM_WORLD);
  expect(std::exchange(received, 0) == sent && is_done(receiving));

  MPI_Request sending = MPI_REQUEST_NULL;
  MPI_Issend(&sent, 1, MPI_INT, rank, 0, MPI_COMM_WORLD, &sending);
  MPI_Message message = MPI_MESSAGE_NULL;
  MPI_Mprobe(rank, 0, MPI_COMM_WORLD, &message, MPI_STATUS_IGNORE);
  MPI_Imrecv(&received, 1, MPI_INT, &message, &receiving);
  expect(is_done(receiving) && is_done(sending) && received == sent);
}

bool cancels(MPI_Request& request) {
  MPI_Status status{};
  int flag = 0;
  MPI_Cancel(&request);
  expect(MPI_Wait(&request, &status) == MPI_SUCCESS);
  MPI_Test_cancelled(&status, &flag);
  return flag != 0;
}

// Whatever a send reports, its receiver finds the same.
void cancelling() {
  for (const int length : {1, 300'000}) {
    for (const int peer : {next(), rank}) {
      const int source = peer == rank ? rank : previous();
      std::vector<int> data(length);
      MPI_Request request = MPI_REQUEST_NULL;
      MPI_Issend(data.data(), length, MPI_INT, peer, 1, MPI_COMM_WORLD, &request);
      expect(cancels(request));
      MPI_Barrier(MPI_COMM_WORLD);
      int is_there = 0;
      MPI_Iprobe(source, 1, MPI_COMM_WORLD, &is_there, MPI_STATUS_IGNORE);
      expect(is_there == 0);

      std::vector<int> room(length, -1);
      MPI_Request receiving = MPI_REQUEST_NULL;
      MPI_Irecv(room.data(), length, MPI_INT, source, 2, MPI_COMM_WORLD, &receiving);
      MPI_Barrier(MPI_COMM_WORLD);
      MPI_Issend(data.data(), length, MPI_INT, peer, 2, MPI_COMM_WORLD, &request);
      expect(!cancels(request));
      wait_for(receiving);
      expect(room == data);
    }
  }
}

}  // namespace

int main(int /*count*/, char** arguments) {
  return run_mode({{"persistent", persistent},
                   {"partitioned", partitioned},
                   {"buffers", buffers},
                   {"to-oneself", to_oneself},
                   {"disconnecting", disconnecting},
                   {"cancelling", cancelling}},
                  arguments[1]);
}
