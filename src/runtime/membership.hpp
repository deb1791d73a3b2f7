#pragma once

#include <deque>
#include <map>
#include <set>

#include "config/wording.hpp"
#include "runtime/exchange.hpp"
#include "runtime/scheduler.hpp"

namespace parley::detail {

/// What came of a collective step through the launcher.
struct gathered {
  exchanged result = {};
  std::optional<refusal> refused = {};
};

/// What membership does about peers while the job runs. No call blocks.
class loss_handler {
 public:
  /// Fails the operations that depend on it. `is_confirmed` if the launcher has said so.
  virtual void mark_failed(int rank, bool is_confirmed) = 0;

  /// See `failure_detector::ping`.
  virtual void ping(int peer) = 0;

  // See `failure_service::listener`.
  virtual void on_shrinking(std::uint64_t group, int lost) = 0;
  virtual void on_survivors(std::uint64_t group, const rank_values& proposals) = 0;

 protected:
  ~loss_handler() = default;
};

/// How membership ends the job.
struct job_ending {
  /// The job is going to end for a loss, so this rank's program must not end it for another cause.
  std::function<void()> begin;

  /// Does not return, but on a lane between jobs.
  std::function<void(const diagnostic&)> end;
};

/// The membership actor's state machine. It takes the steps of the start and of the shutdown
/// through the launcher, and decides what each sign of a loss means.
class membership {
 public:
  /// `patience` is for each step of the start.
  membership(scheduler& host, duration patience, job_ending ending)
      : host_(host), patience_(patience), ending_(std::move(ending)) {}

  /// Until then it is a job of one.
  void join(std::shared_ptr<bootstrap> launcher) { launcher_ = std::move(launcher); }

  /// A step of the start, and one of the shutdown.
  void exchange(contribution mine, reply<gathered> done) {
    line_up({std::move(mine), patience_, std::move(done)});
  }
  void part(contribution mine, bool is_last, reply<gathered> done);

  /// The start is over.
  void go_live(std::shared_ptr<loss_handler> handler) { handler_ = std::move(handler); }

  // What this rank has seen.

  void on_lost(rank_set peers, const diagnostic& cause);

  /// See `control::unanswered`.
  void on_unanswered(int peer, const diagnostic& cause);
  void on_alive(int peer);

  // What the launcher says, which it does only after `go_live`.

  void on_confirmed(int peer);
  void on_shrinking(std::uint64_t group, int lost) { handler_->on_shrinking(group, lost); }
  void on_survivors(std::uint64_t group, const rank_values& proposals) {
    handler_->on_survivors(group, proposals);
  }

 private:
  enum class phase { running, failing, last_meeting, over };

  struct step {
    contribution mine;
    std::optional<duration> patience;
    reply<gathered> done;
  };

  struct ping_times {
    clock::time_point asked;
    std::optional<clock::time_point> answered;
  };

  void line_up(step next);
  void begin(const step& next);
  void end_step(gathered all);
  [[nodiscard]] failure_service* failures() const {
    return launcher_ ? launcher_->failures() : nullptr;
  }
  [[nodiscard]] bool keeps_going() const {
    return failures() != nullptr && failures()->keeps_going();
  }
  [[nodiscard]] duration delay_for(int peer) const;
  void give_up(const diagnostic& cause, int steps_left);

  scheduler& host_;
  duration patience_;
  job_ending ending_;
  std::shared_ptr<loss_handler> handler_;
  std::shared_ptr<bootstrap> launcher_;
  std::deque<step> steps_;
  unsigned exchanges_ = 0;
  phase phase_ = phase::running;
  std::set<int> lost_;  ///< Or reported as such.
  std::map<int, ping_times> pings_;
};

}  // namespace parley::detail
