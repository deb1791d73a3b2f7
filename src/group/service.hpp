#pragma once

#include <set>
#include <string>
#include <vector>

#include "messaging/match_key.hpp"
#include "parley/component/pending_work.hpp"
#include "parley/detail/future_base.hpp"

namespace parley::detail {

struct group_state;

/// For a job that hangs.
struct wait_report {
  /// What pending operations wait for, and from whom: a list of lines for each kind.
  std::vector<std::vector<std::string>> waits;
  std::vector<std::string> unreceived;
};

/// One layer on a lane: messaging, collectives, windows, functions. Its `lane_context` tells it of
/// all that concerns every layer. The lane is held, and ranks are the
/// job's.
class service {
 public:
  service() = default;
  service(const service&) = delete;
  service& operator=(const service&) = delete;
  virtual ~service() = default;

  // The life of a group.

  virtual void on_group_made(group_state& /*members*/) {}

  /// The program has dropped its last copy. A service may still be among its `holders`.
  virtual void on_group_dropped(group_state& /*members*/) {}
  virtual void on_group_ended(group_state& /*members*/) noexcept {}

  // Peers that are gone; see `losses` and `departures`.

  /// Comes before `on_peer_lost`, on any thread and without the lane, whose holder may be waiting
  /// for that rank in shared memory.
  virtual void on_peer_ended(int /*rank*/) {}

  /// Every group knows of the loss already. An operation that fails may start others, or end its
  /// group.
  virtual void on_peer_lost(int /*rank*/) {}

  /// While some rank waits in `shrink`, nothing in a group with a loss may wait for a survivor.
  /// `cause` is zero when that is over.
  virtual void on_interruption(errc /*cause*/) {}

  /// The peers that it waits for other than by a receive, and is to hear of when they leave.
  [[nodiscard]] virtual std::set<int> awaited_peers() const { return {}; }
  virtual void on_peer_left(int /*rank*/) {}

  // What it is doing.

  virtual void describe_waits(wait_report& /*report*/) const {}
  virtual void list_pending(pending_work& /*found*/) const {}

  /// Whether something has yet to reach another rank, other than by a tagged message.
  [[nodiscard]] virtual bool is_sending() const { return false; }

  /// Adds the keys of the running collectives that need not have a waiting send or receive.
  virtual void list_unmatched_turns(std::vector<match_key>& /*keys*/) const {}
  [[nodiscard]] virtual bool has_running_code() const { return false; }

  // The end of the runtime, in this order. The caller waits for a valid future without the lane.

  /// The program has ended, so refuse the work that would need it.
  virtual void begin_closing() {}

  /// No user code runs any more. Settle what must be before the ranks meet.
  virtual future_base finish() { return {}; }

  /// All ranks have ended. Begin nothing new, and become ready once nothing is under way.
  virtual future_base drain() { return {}; }

  /// Fail all that is pending.
  virtual void stop() {}

  /// Let go of groups and components. This alone comes without the lane, which has closed.
  virtual void release() {}
};

}  // namespace parley::detail
