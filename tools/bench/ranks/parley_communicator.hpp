#pragma once

#include <span>

#include "harness/communicator.hpp"
#include "parley/runtime.hpp"

namespace parley::bench {

/// A `communicator` over Parley's public interface.
class parley_communicator {
 public:
  struct request {
    future<void> sent;
    future<envelope> received;
  };

  /// Borrows `job`, which has two ranks.
  explicit parley_communicator(runtime& job)
      : job_(job), world_(job.world()), peer_(1 - world_.rank()) {}

  [[nodiscard]] int rank() const { return world_.rank(); }
  void progress() { job_.progress(); }

  void send(outgoing data) { world_.send(peer_, data).get(); }
  void receive(incoming data) { world_.receive(peer_, data).get(); }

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

 private:
  runtime& job_;
  group world_;
  int peer_;
};

}  // namespace parley::bench
