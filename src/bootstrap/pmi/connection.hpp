#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>

#include "bootstrap/pmi/wire.hpp"
#include "parley/component/descriptor.hpp"
#include "parley/component/finding.hpp"

namespace parley::detail::pmi {

/// A rank's socket to its launcher. What goes wrong is thrown as `failure`.
///
/// Three threads can wait at once: for a reply, for the end of a barrier, and for a notice. One of
/// them reads for all.
class connection {
 public:
  using time_point = std::chrono::steady_clock::time_point;

  explicit connection(descriptor socket) : socket_(std::move(socket)) {}

  /// Says whether the launcher is still there.
  bool send(std::string line);

  /// Waits for the next line of its kind, which must be a successful `command`. The launcher's
  /// `finalize_ack` also arrives as a notice with no fields.
  message receive(std::string_view command, time_point deadline);

  message request(std::string line, std::string_view reply, time_point deadline);

  /// The same, but the reply may say that the request has failed.
  message attempt(std::string line, std::string_view reply, time_point deadline);

  /// Sends `line`, and waits for `barrier_out`. Other threads' requests go on meanwhile.
  message enter_barrier(std::string line, time_point deadline);

  /// All that wait find the launcher gone.
  void hang_up() noexcept;

 private:
  std::deque<message>& queue_for(std::string_view command);
  message receive_any(std::string_view command, time_point deadline);
  void read_for_all(std::unique_lock<std::mutex>& lock, time_point deadline);
  void send_in_turn(std::string line, time_point deadline);

  descriptor socket_;
  std::mutex sending_;
  std::mutex asking_;  // held from a request to its reply
  std::atomic<bool> is_in_barrier_{false};

  std::mutex receiving_;  // guards the rest
  std::condition_variable arrived_;
  bool has_reader_ = false;
  bool is_gone_ = false;
  inbox inbox_;
  std::deque<message> replies_, barriers_, notices_;
};

/// Connects to `host:port`.
descriptor dial(std::string_view address);

}  // namespace parley::detail::pmi
