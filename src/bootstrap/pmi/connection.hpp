#pragma once

#include <chrono>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>

#include "bootstrap/pmi/wire.hpp"
#include "core/descriptor.hpp"
#include "core/finding.hpp"

namespace parley::detail::pmi {

/// A rank's socket to its launcher. What goes wrong is thrown as `failure`.
class connection {
 public:
  using time_point = std::chrono::steady_clock::time_point;

  explicit connection(descriptor socket) : socket_(std::move(socket)) {}

  /// Any thread may call this. Says whether the launcher is still there.
  bool send(std::string line);

  /// Waits for the next line, which must be a successful `command`.
  message receive(std::string_view command, time_point deadline);

  message request(std::string line, std::string_view reply, time_point deadline);

  [[nodiscard]] int socket() const { return socket_.get(); }

 private:
  descriptor socket_;
  std::mutex sending_;
  inbox inbox_;
};

/// Connects to `host:port`.
descriptor dial(std::string_view address);

/// The failure for an answer that the protocol does not allow.
failure bad_reply(std::string_view reply);

}  // namespace parley::detail::pmi
