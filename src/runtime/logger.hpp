#pragma once

#include <map>
#include <set>

#include "config/log_sink.hpp"
#include "runtime/exchange.hpp"
#include "runtime/scheduler.hpp"
#include "selection/consequences.hpp"

namespace parley::detail {

/// Takes bytes to the logger of another rank, where they arrive at `hear`. It does not block.
using log_forwarder = std::function<void(int peer, const std::string& bytes)>;

/// The logging actor's state machine. It filters, defers, merges and prints. Nothing else in the
/// library prints. A diagnostic that names no ranks gets this one's.
///
/// A late finding goes up a tree to rank 0. Each rank on the way waits a moment for the same from
/// others. Rank 0 prints it once, and only then does the acknowledgement come down. A rank that
/// hears nothing prints the finding itself.
class logger {
 public:
  logger(scheduler& host, settings chosen, std::shared_ptr<const log_sink> sink)
      : host_(host), config_(std::move(chosen)), sink_(std::move(sink)) {}

  void join(int rank) { rank_ = rank; }

  /// Prints it, from that verbosity on.
  void say(diagnostic said, int level) const;

  /// Prints what waits, then this unless it is empty, and then nothing more.
  void say_last(diagnostic said);

  /// Draws the consequences. All ranks derive the same, and the lowest that is affected prints
  /// each.
  void announce(const std::vector<decision>& all);

  /// Prints it once for the job.
  void report(diagnostic found);

  /// A component has its first traffic for `peer`.
  void note_use(const std::string& carrier, int peer);

  /// The way to other ranks is open.
  void link(log_forwarder forwarder);
  void hear(int source, const std::string& bytes);

  /// What has not been acknowledged, for a step of the shutdown.
  std::string hand_over();

  /// Takes that of all ranks, and ends the link.
  void settle(const exchanged& all);

  /// Prints here whatever waits.
  void flush();

 private:
  struct waiting {
    diagnostic said;
    std::set<int> senders = {};  ///< Those who are owed an acknowledgement.
  };

  [[nodiscard]] bool shows(const diagnostic& said, int level) const {
    return level <= config_.verbosity(said.origin);
  }
  void print(diagnostic said) const;
  [[nodiscard]] diagnostic with_rank(diagnostic said) const;
  waiting* collect(const diagnostic& found);
  void schedule(const std::string& identity);
  void pass_on(const std::string& identity);
  void acknowledge(const std::set<int>& peers, const std::string& identity) const;
  void print_waiting(const std::string& identity);

  scheduler& host_;
  settings config_;
  std::shared_ptr<const log_sink> sink_;
  std::optional<int> rank_;
  bool has_ended_ = false;  ///< Unwinding may have destroyed what the program's sink uses.
  log_forwarder forwarder_;
  std::vector<deferred_warning> deferred_;
  std::set<std::string> seen_;
  std::map<std::string, waiting> waiting_;
  std::map<std::string, waiting> handed_;  ///< Until they are settled.
};

}  // namespace parley::detail
