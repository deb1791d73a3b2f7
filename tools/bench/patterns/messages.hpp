#pragma once

#include <algorithm>

#include "patterns/trial.hpp"

// Pipelines, work queues, irregular exchanges and backlogs.
namespace parley::bench::patterns {

inline void send(elements data, int to, int tag = 0) {
  MPI_Send(data.start, data.count, MPI_DOUBLE, to, tag, MPI_COMM_WORLD);
}

inline void receive(elements data, int from, int tag = 0) {
  MPI_Recv(data.start, data.count, MPI_DOUBLE, from, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

inline void start_send(elements data, int to, int tag, MPI_Request& started) {
  MPI_Isend(data.start, data.count, MPI_DOUBLE, to, tag, MPI_COMM_WORLD, &started);
}

inline void start_receive(elements data, int from, int tag, MPI_Request& started) {
  MPI_Irecv(data.start, data.count, MPI_DOUBLE, from, tag, MPI_COMM_WORLD, &started);
}

inline int doubles_in(const MPI_Status& status) {
  int count = 0;
  MPI_Get_count(&status, MPI_DOUBLE, &count);
  return count;
}

/// Rank 0 sends `blocks` messages, and then rank 1 does.
inline void time_turns(trial& job, int blocks, int count, decltype(MPI_Send)* send_call) {
  field out(count);
  field in(count);
  job.time([&] {
    for (const int sender : {0, 1}) {
      for (int block = 0; block < blocks; ++block) {
        if (sender == job.rank) {
          job.write(out.all(), block);
          send_call(out.at(), count, MPI_DOUBLE, job.peer, block, MPI_COMM_WORLD);
        } else {
          receive(in.all(), job.peer, block);
          job.check(in.all(), block);
        }
      }
    }
  });
}

template <int Count>
void ping_pong(trial& job) {
  time_turns(job, 1, Count, MPI_Send);
}

/// A transport sweep or an LU solver passes each plane downstream, and then sweeps back.
template <int Blocks, int Count>
void wavefront(trial& job) {
  time_turns(job, Blocks, Count, MPI_Send);
}

inline void synchronous_sends(trial& job) { time_turns(job, 4, 16, MPI_Ssend); }

inline void buffered_sends(trial& job) {
  std::vector<std::byte> buffer(1 << 20);
  int size = static_cast<int>(buffer.size());
  MPI_Buffer_attach(buffer.data(), size);
  time_turns(job, 8, 128, MPI_Bsend);
  void* detached = nullptr;
  MPI_Buffer_detach(&detached, &size);
}

/// Rank 0 sends 64 numbers, each in a message, and waits for an answer.
inline void message_window(trial& job) {
  constexpr int count = 64;
  field data(count);
  std::array<MPI_Request, count> requests{};
  job.time([&] {
    if (job.rank == 0) {
      job.write(data.all());
      for (int each = 0; each < count; ++each) start_send(data.part(each, 1), 1, 0, requests[each]);
      wait_for_all(requests);
      receive(data.part(0, 0), 1);
    } else {
      for (int each = 0; each < count; ++each) {
        start_receive(data.part(each, 1), 0, 0, requests[each]);
      }
      wait_for_all(requests);
      job.check(data.all());
      send(data.part(0, 0), 0);
    }
  });
}

/// The master takes a result from any worker, and answers with a task. The worker probes for the
/// task's kind and size.
inline void master_and_worker(trial& job) {
  constexpr int most = 64;
  field task(most);
  field result(4);
  job.time([&] {
    const int count = 1 + job.step() % most;
    const int kind = job.step() % 5;
    MPI_Status status{};
    if (job.rank == 0) {
      MPI_Recv(result.at(), 4, MPI_DOUBLE, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
      job.check(result.all());
      job.write(task.part(0, count));
      send(task.part(0, count), status.MPI_SOURCE, kind);
    } else {
      job.write(result.all());
      send(result.all(), 0);
      MPI_Probe(0, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
      job.require(status.MPI_TAG == kind && doubles_in(status) == count);
      receive(task.part(0, count), 0, kind);
      job.check(task.part(0, count));
    }
  });
}

/// The event loop of a task runtime polls for messages of any kind with matched probes.
inline void event_loop(trial& job) {
  constexpr int events = 8;
  constexpr int count = 12;
  field out(events * count);
  field in(count);
  std::array<MPI_Request, events> requests{};
  job.time([&] {
    for (int kind = 0; kind < events; ++kind) {
      job.write(out.part(kind * count, count), kind);
      start_send(out.part(kind * count, count), job.peer, kind, requests[kind]);
    }
    for (int handled = 0; handled < events;) {
      int found = 0;
      MPI_Message message{};
      MPI_Status status{};
      MPI_Improbe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &found, &message, &status);
      if (found == 0) continue;
      MPI_Mrecv(in.at(), doubles_in(status), MPI_DOUBLE, &message, MPI_STATUS_IGNORE);
      job.check(in.all(), status.MPI_TAG);
      ++handled;
    }
    wait_for_all(requests);
  });
}

inline void empty_probe(trial& job) {
  job.time([&] {
    int found = 0;
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
    job.require(found == 0);
  });
}

/// A search tests now and then whether it has been told to stop.
inline void empty_test(trial& job) {
  field stop(2);
  MPI_Request request{};
  start_receive(stop.part(0, 1), job.peer, 0, request);
  job.time([&] {
    int done = 0;
    MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    job.require(done == 0);
  });
  job.write(stop.part(1, 1));
  send(stop.part(1, 1), job.peer);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  job.check(stop.part(0, 1));
}

/// Both ranks send 32 patches, and use each as it arrives. `take` completes some of the requests,
/// stores their indices and says how many they are.
inline void time_arrivals(trial& job, int (*take)(int count, MPI_Request* requests, int* indices)) {
  constexpr int patches = 32;
  constexpr int count = 32;
  field out(patches * count);
  field in(patches * count);
  std::array<MPI_Request, patches> sends{};
  std::array<MPI_Request, patches> receives{};
  std::array<int, patches> indices{};
  job.time([&] {
    for (int patch = 0; patch < patches; ++patch) {
      start_receive(in.part(patch * count, count), job.peer, patch, receives[patch]);
    }
    for (int patch = 0; patch < patches; ++patch) {
      job.write(out.part(patch * count, count), patch);
      start_send(out.part(patch * count, count), job.peer, patch, sends[patch]);
    }
    for (int left = patches; left > 0;) {
      const int taken = take(patches, receives.data(), indices.data());
      for (const int patch : std::span(indices).first(taken)) {
        job.check(in.part(patch * count, count), patch);
      }
      left -= taken;
    }
    wait_for_all(sends);
  });
}

inline void waitany_loop(trial& job) {
  time_arrivals(job, [](int count, MPI_Request* requests, int* indices) {
    MPI_Waitany(count, requests, indices, MPI_STATUS_IGNORE);
    return 1;
  });
}

inline void testsome_loop(trial& job) {
  time_arrivals(job, [](int count, MPI_Request* requests, int* indices) {
    int taken = 0;
    MPI_Testsome(count, requests, &taken, indices, MPI_STATUSES_IGNORE);
    return taken;
  });
}

inline constexpr int most_migrants = 6 * 512;

/// The doubles of the particles that leave `owner` in this step.
inline int migrants(const trial& job, int owner) {
  return 6 * (1 + (job.step() % 512 * 37 + owner * 101) % 512);
}

/// The receiver learns from a probe how many particles come.
inline void probed_particles(trial& job) {
  field out(most_migrants);
  field in(most_migrants);
  job.time([&] {
    MPI_Request request{};
    MPI_Status status{};
    job.write(out.part(0, migrants(job, job.rank)));
    start_send(out.part(0, migrants(job, job.rank)), job.peer, 0, request);
    MPI_Probe(job.peer, 0, MPI_COMM_WORLD, &status);
    receive(in.part(0, doubles_in(status)), job.peer);
    job.check(in.part(0, migrants(job, job.peer)));
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  });
}

/// The count travels first, in a message of its own.
inline void counted_particles(trial& job) {
  field out(most_migrants);
  field in(most_migrants);
  job.time([&] {
    const int leaving = migrants(job, job.rank);
    int coming = 0;
    job.write(out.part(0, leaving));
    MPI_Sendrecv(&leaving, 1, MPI_INT, job.peer, 0, &coming, 1, MPI_INT, job.peer, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Request request{};
    start_receive(in.part(0, coming), job.peer, 1, request);
    send(out.part(0, leaving), job.peer, 1);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    job.check(in.part(0, migrants(job, job.peer)));
  });
}

/// No rank knows who sends to it: synchronous sends, probes, and a barrier that does not block.
inline void sparse_exchange(trial& job) {
  constexpr int count = 40;
  field out(count);
  field in(count);
  job.time([&] {
    // The other rank may be one step ahead.
    const int tag = job.step() % 2;
    MPI_Request request{};
    job.write(out.all());
    MPI_Issend(out.at(), count, MPI_DOUBLE, job.peer, tag, MPI_COMM_WORLD, &request);
    for (int completed = 0; completed < 2;) {
      int flag = 0;
      MPI_Status status{};
      MPI_Iprobe(MPI_ANY_SOURCE, tag, MPI_COMM_WORLD, &flag, &status);
      if (flag != 0) receive(in.all(), status.MPI_SOURCE, tag);
      MPI_Test(&request, &flag, MPI_STATUS_IGNORE);
      if (flag != 0 && ++completed == 1) MPI_Ibarrier(MPI_COMM_WORLD, &request);
    }
    job.check(in.all());
  });
}

/// A periodic grid that is one rank wide.
inline void self_message(trial& job) {
  constexpr int count = 128;
  field out(count);
  field in(count);
  job.time([&] {
    job.write(out.all());
    MPI_Sendrecv(out.at(), count, MPI_DOUBLE, job.rank, 0, in.at(), count, MPI_DOUBLE, job.rank, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    job.require(is_sequence(in.all(), job.mine()));
  });
}

/// Rank 0 starts `count` small sends before rank 1 receives any, from `source`. The receiver takes
/// the `kinds` of tag one after the other, the last first.
inline void time_backlog(trial& job, int count, int kinds, int source) {
  field data(count);
  std::vector<MPI_Request> requests(count);
  job.time([&] {
    if (job.rank == 0) {
      job.write(data.all());
      for (int each = 0; each < count; ++each) {
        start_send(data.part(each, 1), 1, each / (count / kinds), requests[each]);
      }
      MPI_Barrier(MPI_COMM_WORLD);
      wait_for_all(requests);
    } else {
      MPI_Barrier(MPI_COMM_WORLD);
      for (int kind = kinds - 1; kind >= 0; --kind) {
        for (int each = 0; each < count / kinds; ++each) {
          receive(data.part(kind * (count / kinds) + each, 1), source, kind);
        }
      }
      job.check(data.all());
    }
    MPI_Barrier(MPI_COMM_WORLD);
  });
}

inline void backlog(trial& job) { time_backlog(job, 10'000, 1, 0); }
inline void wildcards_behind_backlog(trial& job) { time_backlog(job, 1000, 2, MPI_ANY_SOURCE); }
inline void tags_in_reverse(trial& job) { time_backlog(job, 128, 128, 0); }

/// A buffer is allocated for each use, and each of its pages is touched.
inline void allocation_churn(trial& job) {
  constexpr int count = 12'500;
  constexpr int page = 512;
  job.time([&] {
    double* block = nullptr;
    MPI_Alloc_mem(count * sizeof(double), MPI_INFO_NULL, &block);
    const elements pages{block, count / page, page};
    job.write(pages);
    job.require(is_sequence(pages, job.mine()));
    MPI_Free_mem(block);
  });
}

/// The real parts of a million complex numbers: 8 MB.
struct large_strided {
  static constexpr int count = 1'000'000;

  void pass_on(const trial& job) {
    if (job.rank == 0) {
      job.write(data.part(0, count, 2));
      MPI_Send(data.at(), 1, type, 1, 0, MPI_COMM_WORLD);
    } else {
      MPI_Recv(data.at(), 1, type, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      job.check(data.part(0, count, 2));
    }
  }

  field data{2 * count};
  datatype type = strided_doubles(count, 2);
};

inline void large_strided_send(trial& job) {
  large_strided transfer;
  job.time([&] { transfer.pass_on(job); });
}

}  // namespace parley::bench::patterns
