#pragma once

#define OMPI_SKIP_MPICXX
#define MPICH_SKIP_MPICXX
#include <mpi.h>

#include "harness/communicator.hpp"

namespace parley::bench {

/// Checks no results: by default, an error in MPI ends the job.
class mpi_communicator {
 public:
  using request = MPI_Request;

  class window {
   public:
    window(mpi_communicator& /*all*/, std::size_t bytes) : bytes_(bytes) {
      // MPICH 4.0 misplaces the parts unless their sizes are multiples of 16.
      MPI_Win_allocate(static_cast<MPI_Aint>(bytes + 63) / 64 * 64, 1, MPI_INFO_NULL,
                       MPI_COMM_WORLD, &start_, &handle_);
      MPI_Win_lock_all(MPI_MODE_NOCHECK, handle_);
    }

    [[nodiscard]] incoming local() const { return {start_, bytes_}; }

    void start_put(outgoing data) const {
      MPI_Put(data.data(), count(data), MPI_BYTE, 1, 0, count(data), MPI_BYTE, handle_);
    }

    void start_get(incoming data) const {
      MPI_Get(data.data(), count(data), MPI_BYTE, 1, 0, count(data), MPI_BYTE, handle_);
    }

    void complete() const { MPI_Win_flush(1, handle_); }

    void put(outgoing data) const {
      start_put(data);
      complete();
    }

    void get(incoming data) const {
      start_get(data);
      MPI_Win_flush_local(1, handle_);
    }

    [[nodiscard]] std::uint64_t fetch_and_add_one() const {
      const std::uint64_t one = 1;
      std::uint64_t before = 0;
      MPI_Fetch_and_op(&one, &before, MPI_UINT64_T, 1, 0, MPI_SUM, handle_);
      MPI_Win_flush_local(1, handle_);
      return before;
    }

    void fence() const {
      MPI_Win_sync(handle_);
      barrier();
      MPI_Win_sync(handle_);
    }

    void close() {
      MPI_Win_unlock_all(handle_);
      MPI_Win_free(&handle_);
    }

   private:
    std::byte* start_ = nullptr;
    std::size_t bytes_;
    MPI_Win handle_{};
  };

  mpi_communicator() {
    MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
    MPI_Comm_size(MPI_COMM_WORLD, &size_);
    peer_ = 1 - rank_;
  }

  [[nodiscard]] int rank() const { return rank_; }

  /// Its communicator lasts until `MPI_Finalize`.
  [[nodiscard]] mpi_communicator branch(int peer) const {
    mpi_communicator made = *this;
    made.peer_ = peer;
    MPI_Comm_dup(MPI_COMM_WORLD, &made.messages_);
    return made;
  }

  void progress() const {
    int found = 0;
    MPI_Iprobe(peer_, 0, messages_, &found, MPI_STATUS_IGNORE);
  }

  void send_to(int to, outgoing data) const {
    MPI_Send(data.data(), count(data), MPI_BYTE, to, 0, messages_);
  }

  void receive_from(int from, incoming data) const {
    MPI_Recv(data.data(), count(data), MPI_BYTE, from, 0, messages_, MPI_STATUS_IGNORE);
  }

  void send(outgoing data) const { send_to(peer_, data); }
  void receive(incoming data) const { receive_from(peer_, data); }

  void start_send(outgoing data, request& started) const {
    MPI_Isend(data.data(), count(data), MPI_BYTE, peer_, 0, messages_, &started);
  }

  void start_receive(incoming data, request& started) const {
    MPI_Irecv(data.data(), count(data), MPI_BYTE, peer_, 0, messages_, &started);
  }

  static void wait(std::span<request> started) {
    MPI_Waitall(static_cast<int>(started.size()), started.data(), MPI_STATUSES_IGNORE);
  }

  [[nodiscard]] int size() const { return size_; }
  static void barrier() { MPI_Barrier(MPI_COMM_WORLD); }

  static void allreduce(std::span<const double> mine, std::span<double> sums) {
    MPI_Allreduce(mine.data(), sums.data(), static_cast<int>(mine.size()), MPI_DOUBLE, MPI_SUM,
                  MPI_COMM_WORLD);
  }

  void alltoall(outgoing out, incoming in) const {
    const int each = count(out) / size_;
    MPI_Alltoall(out.data(), each, MPI_BYTE, in.data(), each, MPI_BYTE, MPI_COMM_WORLD);
  }

  void start_collective(collective kind, std::span<double> input, std::span<double> output,
                        request& started) const {
    double* const in = input.data();
    double* const out = output.data();
    const int given = static_cast<int>(input.size());
    const int taken = static_cast<int>(output.size());
    MPI_Comm all = MPI_COMM_WORLD;
    switch (kind) {
      case collective::barrier: MPI_Ibarrier(all, &started); break;
      case collective::broadcast:
        MPI_Ibcast(rank_ == 0 ? in : out, rank_ == 0 ? given : taken, MPI_DOUBLE, 0, all, &started);
        break;
      case collective::reduce:
        MPI_Ireduce(in, out, given, MPI_DOUBLE, MPI_SUM, 0, all, &started);
        break;
      case collective::allreduce:
        MPI_Iallreduce(in, out, given, MPI_DOUBLE, MPI_SUM, all, &started);
        break;
      case collective::scan: MPI_Iscan(in, out, given, MPI_DOUBLE, MPI_SUM, all, &started); break;
      case collective::exclusive_scan:
        MPI_Iexscan(in, out, given, MPI_DOUBLE, MPI_SUM, all, &started);
        break;
      case collective::gather:
        MPI_Igather(in, given, MPI_DOUBLE, out, given, MPI_DOUBLE, 0, all, &started);
        break;
      case collective::scatter:
        MPI_Iscatter(in, taken, MPI_DOUBLE, out, taken, MPI_DOUBLE, 0, all, &started);
        break;
      case collective::allgather:
        MPI_Iallgather(in, given, MPI_DOUBLE, out, given, MPI_DOUBLE, all, &started);
        break;
      case collective::alltoall:
        MPI_Ialltoall(in, given / size_, MPI_DOUBLE, out, given / size_, MPI_DOUBLE, all, &started);
        break;
      case collective::reduce_scatter:
        MPI_Ireduce_scatter_block(in, out, taken, MPI_DOUBLE, MPI_SUM, all, &started);
        break;
    }
  }

  static void make_and_free_window(std::size_t bytes) {
    void* start = nullptr;
    MPI_Win made{};
    MPI_Win_allocate(static_cast<MPI_Aint>(bytes), 1, MPI_INFO_NULL, MPI_COMM_WORLD, &start, &made);
    MPI_Win_free(&made);
  }

 private:
  static int count(outgoing data) { return static_cast<int>(data.size()); }

  MPI_Comm messages_ = MPI_COMM_WORLD;
  int rank_ = 0;
  int peer_;
  int size_ = 0;
};

}  // namespace parley::bench
