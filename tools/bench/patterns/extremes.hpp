#pragma once

#include "harness/machine.hpp"
#include "patterns/windows.hpp"

// Workloads with targets of their own, which do not count towards the patterns' mean.
namespace parley::bench::patterns {

inline constexpr int queue_depth = 10'000;

/// Visits all tags in a scattered order.
inline int scattered_tag(const trial& job) { return job.step() % queue_depth * 7919 % queue_depth; }

/// Each rank sends to itself while 10,000 receives are posted.
inline void match_among_posted(trial& job) {
  field in(queue_depth);
  field out(1);
  std::vector<MPI_Request> posted(queue_depth);
  const auto post = [&](int tag) { start_receive(in.part(tag, 1), job.rank, tag, posted[tag]); };
  const auto match = [&](int tag) {
    job.write(out.all(), tag);
    send(out.all(), job.rank, tag);
    MPI_Wait(&posted[tag], MPI_STATUS_IGNORE);
    job.require(*in.at(tag) == job.mine(tag));
  };
  for (int tag = 0; tag < queue_depth; ++tag) post(tag);
  job.time([&] {
    match(scattered_tag(job));
    post(scattered_tag(job));
  });
  for (int tag = 0; tag < queue_depth; ++tag) match(tag);
}

/// The same while 10,000 messages wait.
inline void match_among_unexpected(trial& job) {
  field out(queue_depth);
  field in(1);
  std::vector<MPI_Request> sent(queue_depth);
  const auto start = [&](int tag) {
    job.write(out.part(tag, 1), tag);
    start_send(out.part(tag, 1), job.rank, tag, sent[tag]);
  };
  const auto match = [&](int tag) {
    receive(in.all(), job.rank, tag);
    MPI_Wait(&sent[tag], MPI_STATUS_IGNORE);
    job.require(*in.at() == *out.at(tag));
  };
  for (int tag = 0; tag < queue_depth; ++tag) start(tag);
  job.time([&] {
    match(scattered_tag(job));
    start(scattered_tag(job));
  });
  for (int tag = 0; tag < queue_depth; ++tag) match(tag);
}

/// The MiB that a strided send of 8 MB, and then such a get, need beyond the program's buffers.
/// It must be the first workload of its process.
inline void strided_memory(trial& job) {
  const double before = peak_resident_mib();
  large_strided transfer;
  locked_reader reader(large_strided::count, 2);
  // Doubles for each that travels: 2 in the send's buffer, 4 in the window, and 1 for the get.
  constexpr double buffers = 7.0 * large_strided::count * sizeof(double) / (1 << 20);
  transfer.pass_on(job);
  reader.read(job);
  MPI_Barrier(MPI_COMM_WORLD);
  job.report(peak_resident_mib() - before - buffers, "MiB");
}

}  // namespace parley::bench::patterns
