#pragma once

#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <thread>
#include <vector>

#include "config/wording.hpp"
#include "parley/component/watch_set.hpp"
#include "parley/verdict.hpp"
#include "platform/doorbell.hpp"
#include "platform/tcp/keep_alive.hpp"
#include "reactor/inbox.hpp"
#include "runtime/hang_signal.hpp"

namespace parley::detail {

/// Watches a few other ranks, on a thread that needs no lane and sleeps until something happens.
/// Every rank is watched by some, so no death and no partition goes unseen:
///
/// - The first living rank of each host is connected to that of the next host.
/// - Unless the launcher tells of deaths, a rank also holds the sockets of two on its own host.
class failure_detector final : private tcp::keep_alives::holder {
 public:
  /// These are called on the failure detector's thread.
  struct listener {
    std::function<void(rank_set lost, finding cause)> on_lost;

    /// After `ping`: the peer is running, or there is no way to find out.
    std::function<void(int peer)> on_alive;

    /// Whether a new connection to this rank would be answered.
    std::function<bool()> is_attentive;
    std::function<void()> on_signal;
  };

  /// Every rank makes its own before any starts. Throws `std::system_error`.
  failure_detector(job ranks, std::vector<verdict::host> hosts, const settings& config,
                   reporter log);
  failure_detector(const failure_detector&) = delete;
  failure_detector& operator=(const failure_detector&) = delete;
  ~failure_detector();

  /// For the ranks of other hosts.
  [[nodiscard]] std::string address() const;

  void start(listener told, address_book addresses, bool watches_own_host);
  void stop();

  // Any thread may call these.

  /// Asks whether `peer` is running.
  void ping(int peer);

  /// Closes the gap that a lost rank leaves.
  void forget(int rank);

 private:
  class watcher;

  void run();
  void watch(int number, std::function<void()> react);
  void hold(int neighbour);
  void connect_to_next_host();
  void tell(int peer, char word);

  void on_closed(int peer) override;
  void on_silent(int peer, bool is_alone) override;
  void on_unreachable(int peer, const finding& cause) override;
  void on_word(int peer, char word) override;

  [[nodiscard]] std::size_t host_of(int rank) const {
    return static_cast<std::size_t>(ranks_.host_of[static_cast<std::size_t>(rank)]);
  }

  job ranks_;
  std::vector<verdict::host> hosts_;  // with their living ranks
  reporter log_;
  duration partition_timeout_;
  listener told_;
  address_book addresses_;
  watch_set watched_;
  std::list<watcher> watchers_;
  std::optional<doorbell> bell_;  // if there are others on this host
  std::list<descriptor> held_;
  std::unique_ptr<tcp::keep_alives> keep_alives_;
  descriptor signalled_;
  std::optional<signal_diversion> diversion_;

  inbox requests_{watched_};
  bool is_stopping_ = false;
  std::thread thread_;
};

}  // namespace parley::detail
