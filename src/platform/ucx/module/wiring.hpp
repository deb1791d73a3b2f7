#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/intrusive_list.hpp"
#include "parley/component/reporter.hpp"
#include "platform/ucx/inventory.hpp"
#include "platform/ucx/sockets.hpp"

namespace parley::detail::ucx {

/// What a worker publishes.
struct worker_address {
  std::string ucp;
  std::vector<socket_address> listeners;
  std::optional<device> expected;  ///< See `expected_port`.
};

/// Throws `failure` if the bytes are no such address.
worker_address unpack_address(const std::string& bytes);

/// The transports and devices that a worker's connections take. A rank has a worker for each lane,
/// so a path is put together from the wirings of all.
class wiring {
 public:
  wiring(surroundings here, reporter log);
  wiring(const wiring&) = delete;
  wiring& operator=(const wiring&) = delete;
  ~wiring();

  /// Runs `make_worker`, and notes the sockets on which that begins to listen.
  void open(const inventory& found, const std::function<void()>& make_worker);

  [[nodiscard]] std::string pack_address(std::string ucp) const;

  /// Notes the data lanes of a new endpoint, and reports it if they pass over the fastest port.
  void connect(int peer, worker_address theirs, std::vector<resource> lanes);

  /// With the worker's lane held. `lanes` are those of its endpoint now, and `polls` counts the
  /// lane's polls: a connection that the peer made carries nothing before the next.
  path path_to(int peer, std::vector<resource> lanes, std::uint64_t polls);

 private:
  struct connection {
    std::vector<resource> lanes;
    std::vector<socket_address> listeners;
  };

  std::vector<resource> tcp_wires_to(int peer, std::uint64_t least_bytes, std::uint64_t polls);

  const surroundings here_;
  const reporter log_;
  std::optional<device> expected_;

  // One mutex for all wirings guards these. Nothing takes a lane while it is held.
  intrusive_list<wiring>::links in_wirings_;
  std::vector<socket_address> listeners_;
  std::map<int, connection> connections_;

  // A survey costs system calls for each socket, and serves the questions about all peers.
  std::vector<tcp_connection> sockets_;
  std::optional<std::pair<std::uint64_t, std::uint64_t>> surveyed_at_;  // polls, and connections
};

}  // namespace parley::detail::ucx
