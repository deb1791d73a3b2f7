#pragma once

#include <ucp/api/ucp.h>

#include <chrono>
#include <set>
#include <string>
#include <vector>

#include "parley/component/component.hpp"
#include "platform/ucx/inventory.hpp"
#include "platform/ucx/module/wiring.hpp"

namespace parley::detail::ucx {

/// A worker's endpoints. Each is made at its first use, and watched until it has connected. They
/// end with the worker. Every call comes with the lane held.
class endpoints {
 public:
  endpoints(const job& ranks, reporter log, duration patience, wiring& wires);

  void start(ucp_worker_h worker, address_book addresses);

  /// Null before the first `connect`.
  [[nodiscard]] ucp_ep_h to(int peer) const noexcept {
    return by_rank_[static_cast<std::size_t>(peer)];
  }

  /// Makes the endpoint unless it exists. If UCX cannot, the peer is lost and the result is null.
  ucp_ep_h connect(int peer);

  /// The one that carries messages comes first. Empty if the peer is lost.
  std::vector<resource> lanes_to(int peer, lane_use wanted = lane_use::any);

  [[nodiscard]] bool are_connecting() const noexcept { return !attempts_.empty(); }

  /// Call it while `are_connecting`, after each progress of the worker.
  void check_attempts();

  /// Has UCX end the peer's requests, if it can. Afterwards `connect` gives null.
  void lose(int peer);
  [[nodiscard]] bool is_lost(int peer) const { return lost_.contains(peer); }

  /// From now on a connection that is late is given up.
  void wind_down() noexcept { is_winding_down_ = true; }

  /// Call it before the worker ends. Afterwards no peer can be reached.
  void stop() noexcept;

  void report_broken(int peer, ucs_status_t cause) const;

 private:
  struct attempt {
    int peer;
    void* flush;  // UCX's request, which completes once the endpoint is connected
    duration waited;
  };

  static void on_error(void* self, ucp_ep_h endpoint, ucs_status_t cause) noexcept;
  [[nodiscard]] bool watches_errors_of(int peer) const;
  bool can_be_flushed(int peer);
  bool has_ended(attempt& pending);

  const job& ranks_;
  reporter log_;
  duration patience_;
  wiring& wiring_;
  ucp_worker_h worker_ = nullptr;
  address_book addresses_;
  std::vector<ucp_ep_h> by_rank_;
  std::vector<attempt> attempts_;
  std::set<int> lost_;
  bool is_winding_down_ = false;
  std::chrono::steady_clock::time_point last_check_;
};

}  // namespace parley::detail::ucx
