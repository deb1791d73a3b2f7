#pragma once

#include <span>

#include "harness/catalogue.hpp"
#include "parley/runtime.hpp"
#include "parley/window.hpp"

namespace parley::bench {

/// A `full_communicator` over Parley's public interface.
class parley_communicator {
 public:
  struct request {
    future<void> sent;  ///< Or a collective.
    future<envelope> received;
  };

  /// Bytes are put and got through one window, and words added through another.
  class window {
   public:
    window(parley_communicator& all, std::size_t bytes)
        : bytes_(parley::window<std::byte>::allocate(all.world_, bytes)),
          words_(parley::window<std::uint64_t>::allocate(all.world_, 1)) {}

    [[nodiscard]] incoming local() const { return bytes_.local(); }

    void put(outgoing data) {
      bytes_.put(1, 0, data).get();
      bytes_.flush(1).get();
    }

    void get(incoming data) { bytes_.get(1, 0, data).get(); }
    void start_put(outgoing data) { started_ = bytes_.put(1, 0, data); }
    void start_get(incoming data) { started_ = bytes_.get(1, 0, data); }

    void complete() {
      started_.get();
      bytes_.flush(1).get();
    }

    std::uint64_t fetch_and_add_one() { return words_.fetch_and_op(1, 0, 1, op::sum).get(); }
    void fence() { bytes_.fence().get(); }

    void close() {
      bytes_.close().get();
      words_.close().get();
    }

   private:
    parley::window<std::byte> bytes_;
    parley::window<std::uint64_t> words_;
    future<void> started_;
  };

  /// Borrows `job`, of which only the first `size` ranks take part. Messages need two.
  parley_communicator(runtime& job, int size)
      : job_(job), world_(job.world()), peer_(1 - world_.rank()), size_(size) {}
  explicit parley_communicator(runtime& job) : parley_communicator(job, job.world().size()) {}

  [[nodiscard]] parley_communicator branch(int peer) const {
    parley_communicator made = *this;
    made.world_ = world_.duplicate(own_lane).get();
    made.peer_ = peer;
    return made;
  }

  static std::span<const benchmark<parley_communicator>> own_benchmarks();

  [[nodiscard]] const runtime& job() const { return job_; }
  [[nodiscard]] const group& world() const { return world_; }
  [[nodiscard]] int rank() const { return world_.rank(); }
  void progress() { job_.progress(); }

  void send_to(int to, outgoing data) { world_.send(to, data).get(); }
  void receive_from(int from, incoming data) { world_.receive(from, data).get(); }
  void send(outgoing data) { send_to(peer_, data); }
  void receive(incoming data) { receive_from(peer_, data); }

  void start_send(outgoing data, request& started) { started.sent = world_.send(peer_, data); }
  void start_receive(incoming data, request& started) {
    started.received = world_.receive(peer_, data);
  }

  static void wait(std::span<request> started) {
    for (request& each : started) {
      if (each.received.valid()) {
        each.received.get();
      } else {
        each.sent.get();
      }
    }
  }

  [[nodiscard]] int size() const { return size_; }
  void barrier() { world_.barrier().get(); }
  void alltoall(outgoing out, incoming in) { world_.alltoall(out, in).get(); }

  void allreduce(std::span<const double> mine, std::span<double> sums) {
    world_.allreduce(mine, sums, op::sum).get();
  }

  void start_collective(collective kind, std::span<double> input, std::span<double> output,
                        request& started);

  /// The workload of `overlap-call`, which only Parley can run.
  overlap_result time_overlapped_calls(const order& asked);

  void make_and_free_window(std::size_t bytes) {
    parley::window<std::byte>::allocate(world_, bytes).close().get();
  }

 private:
  runtime& job_;
  group world_;
  int peer_;
  int size_;
};

}  // namespace parley::bench
