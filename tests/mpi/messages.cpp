#include <array>
#include <thread>

#include "suite.hpp"

namespace suite {
namespace {

void random_traffic() {
  constexpr int total = 60;
  std::vector<char> buffer(total * (40'000 * sizeof(int) + MPI_BSEND_OVERHEAD));
  MPI_Buffer_attach(buffer.data(), static_cast<int>(buffer.size()));
  struct message {
    int from, to, tag, mode;
    std::vector<int> data;
  };
  std::vector<message> all;
  std::vector<MPI_Request> sends;
  for (int index = 0; index < total; ++index) {
    const int count = draw(0, draw(0, 4) == 0 ? 40'000 : 20);
    const auto& [from, to, tag, mode, data] = all.emplace_back(message{
        draw(0, size - 1), draw(0, size - 1), draw(0, 2), draw(0, 8), pattern(count, index)});
    const auto send = std::array{MPI_Isend, MPI_Issend, MPI_Ibsend}[mode % 3];
    if (from == rank)
      send(data.data(), count, MPI_INT, to, tag, MPI_COMM_WORLD, &sends.emplace_back());
  }
  for (const auto& [from, to, tag, mode, data] : all) {
    if (to != rank) continue;
    std::vector<int> got(data.size() + 1);
    const int room = static_cast<int>(got.size());
    MPI_Status status;
    MPI_Message claimed;
    if (mode / 3 == 0) {
      MPI_Mprobe(from, tag, MPI_COMM_WORLD, &claimed, MPI_STATUS_IGNORE);
      MPI_Mrecv(got.data(), room, MPI_INT, &claimed, &status);
    } else {
      if (mode / 3 == 1) MPI_Probe(from, MPI_ANY_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      MPI_Recv(got.data(), room, MPI_INT, from, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
    }
    got.resize(count_in(status));
    EXPECT(status.MPI_SOURCE == from && status.MPI_TAG == tag && got == data);
    note(got);
  }
  MPI_Waitall(static_cast<int>(sends.size()), sends.data(), MPI_STATUSES_IGNORE);
  void* start = nullptr;
  int bytes = 0;
  MPI_Buffer_detach(&start, &bytes);
  EXPECT(start == buffer.data());
}

// In a group whose ranks are not the world's.
void a_claimed_message_is_hidden_and_its_synchronous_send_open() {
  MPI_Comm reversed;
  MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &reversed);
  const int to = size - 1 - next;
  const int from = size - 1 - previous;
  MPI_Request sent;
  MPI_Issend(&rank, 1, MPI_INT, to, 5, reversed, &sent);
  MPI_Barrier(reversed);
  int flag = 0;
  MPI_Test(&sent, &flag, MPI_STATUS_IGNORE);
  EXPECT(flag == 0);
  MPI_Barrier(reversed);

  MPI_Message claimed;
  MPI_Status status;
  while (flag == 0) MPI_Improbe(MPI_ANY_SOURCE, MPI_ANY_TAG, reversed, &flag, &claimed, &status);
  MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, reversed, &flag, MPI_STATUS_IGNORE);
  EXPECT(flag == 0 && status.MPI_SOURCE == from);
  int value = -1;
  MPI_Request received;
  MPI_Imrecv(&value, 1, MPI_INT, &claimed, &received);
  MPI_Wait(&received, &status);
  EXPECT(value == previous && status.MPI_SOURCE == from && status.MPI_TAG == 5);
  MPI_Wait(&sent, MPI_STATUS_IGNORE);
  MPI_Comm_free(&reversed);
}

void persistent_requests() {
  int out = 0;
  int in = 0;
  std::array<MPI_Request, 2> both{};
  MPI_Recv_init(&in, 1, MPI_INT, previous, 1, MPI_COMM_WORLD, &both[0]);
  MPI_Rsend_init(&out, 1, MPI_INT, next, 1, MPI_COMM_WORLD, &both[1]);
  for (out = 1; out < 4; ++out) {
    MPI_Start(&both[0]);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Startall(1, &both[1]);
    MPI_Waitall(2, both.data(), MPI_STATUSES_IGNORE);
    EXPECT(in == out && both[0] != MPI_REQUEST_NULL);
  }
  int index = 0;
  MPI_Waitany(2, both.data(), &index, MPI_STATUS_IGNORE);
  EXPECT(index == MPI_UNDEFINED);
  for (MPI_Request& each : both) MPI_Request_free(&each);
}

void generalised_request() {
  int calls = 0;
  MPI_Request request;
  MPI_Grequest_start(
      [](void* /*state*/, MPI_Status* status) {
        MPI_Status_set_cancelled(status, 0);
        return MPI_Status_set_elements(status, MPI_INT, 3);
      },
      [](void* state) { return ++*static_cast<int*>(state) * MPI_SUCCESS; },
      [](void* /*state*/, int /*is_complete*/) -> int { return MPI_SUCCESS; }, &calls, &request);
  std::thread completer([request] { MPI_Grequest_complete(request); });
  MPI_Status status;
  MPI_Wait(&request, &status);
  completer.join();
  EXPECT(calls == 1 && count_in(status) == 3);
}

}  // namespace

void messages() {
  random_traffic();
  MPI_Barrier(MPI_COMM_WORLD);
  a_claimed_message_is_hidden_and_its_synchronous_send_open();

  std::vector<int> data = pattern(30'000, rank);
  MPI_Status status;
  MPI_Sendrecv_replace(data.data(), 30'000, MPI_INT, next, 0, previous, 0, MPI_COMM_WORLD, &status);
  EXPECT(data == pattern(30'000, previous));
  MPI_Sendrecv(&rank, 1, MPI_INT, MPI_PROC_NULL, 0, data.data(), 1, MPI_INT, MPI_PROC_NULL, 0,
               MPI_COMM_WORLD, &status);
  EXPECT(status.MPI_SOURCE == MPI_PROC_NULL && status.MPI_TAG == MPI_ANY_TAG &&
         count_in(status) == 0);
}

void requests() {
  constexpr int total = 8;
  std::vector<int> got(total, -1);
  std::vector<MPI_Request> all(total);
  for (int tag = 0; tag < total; ++tag)
    MPI_Irecv(&got[tag], 1, MPI_INT, previous, tag, MPI_COMM_WORLD, &all[tag]);
  int flag = 0;
  MPI_Testall(total, all.data(), &flag, MPI_STATUSES_IGNORE);
  EXPECT(flag == 0);
  MPI_Status status;
  MPI_Cancel(&all[0]);
  MPI_Wait(&all[0], &status);
  MPI_Test_cancelled(&status, &flag);
  EXPECT(flag != 0);
  MPI_Barrier(MPI_COMM_WORLD);

  for (int tag = total - 1; tag > 0; --tag) {
    MPI_Send(&tag, 1, MPI_INT, next, tag, MPI_COMM_WORLD);
    std::vector<int> indices(total);
    int found = 0;
    if (tag % 4 == 0) MPI_Waitany(total, all.data(), indices.data(), &status);
    if (tag % 4 == 1) MPI_Waitsome(total, all.data(), &found, indices.data(), MPI_STATUSES_IGNORE);
    while (tag % 4 == 2 && found == 0)
      MPI_Testany(total, all.data(), indices.data(), &found, &status);
    while (tag % 4 == 3 && found == 0)
      MPI_Testsome(total, all.data(), &found, indices.data(), MPI_STATUSES_IGNORE);
    EXPECT(indices[0] == tag && got[tag] == tag && all[tag] == MPI_REQUEST_NULL);
    MPI_Barrier(MPI_COMM_WORLD);
  }
  persistent_requests();
  generalised_request();
}

void threads() {
  std::array<std::thread, 3> all;
  std::array<int, 3> sums{};
  for (int tag = 0; tag < 3; ++tag) {
    all[tag] = std::thread([tag, &sum = sums[tag]] {
      for (int round = 0, got = 0; round < 10; ++round, sum += got) {
        const int value = round * tag;
        std::array<MPI_Request, 2> both{};
        MPI_Irecv(&got, 1, MPI_INT, previous, tag, MPI_COMM_WORLD, &both[0]);
        MPI_Issend(&value, 1, MPI_INT, next, tag, MPI_COMM_WORLD, &both[1]);
        MPI_Waitall(2, both.data(), MPI_STATUSES_IGNORE);
      }
    });
  }
  for (std::thread& each : all) each.join();
  EXPECT(sums == std::array{0, 45, 90});
}

}  // namespace suite
