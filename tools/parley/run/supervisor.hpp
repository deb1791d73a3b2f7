#pragma once

#include <deque>
#include <optional>
#include <string>

#include "commands.hpp"
#include "run/input.hpp"
#include "run/output.hpp"
#include "run/pmi_server.hpp"
#include "run/rank_process.hpp"
#include "run/signals.hpp"
#include "run/time_limit.hpp"

namespace parley::tool {

/// Starts the ranks of a job, stays with them to its end, and decides what that end means.
class supervisor {
 public:
  supervisor(const run_request& request, const launch_plan& plan, signal_queue& signals);

  /// Returns the job's exit status, once every rank has ended and its output is passed on.
  int wait();

  /// The signal that asked the job to stop, or 0.
  [[nodiscard]] int stop_signal() const { return stop_signal_; }

 private:
  struct rank {
    rank(supervisor& job, const launch_plan& plan, int index, const std::string& tag);

    int number;
    output_relay output;
    output_relay errors;
    rank_process process;
    bool is_judged = false;    ///< Its end has been seen.
    bool is_given_up = false;  ///< The job goes on without it, and the user has been told.
    int loss_status = 0;       ///< The job's, if nobody handles that.
  };

  void take_turn();
  void handle(int signal);
  void stop(int signal);
  void signal_all(int signal) const;

  void notice_endings();
  void judge_ending(rank& ended);
  void judge_requests(const rank& sender);
  void judge_absence(rank& missed, waiter& turn);
  void judge_losses();
  void judge_accusations();
  void judge_output();
  void judge_time();

  [[nodiscard]] bool may_go_on() const;
  void lose(rank& culprit, int status, const std::string& cause);
  void give_up(rank& lost, int status);
  void fail(const rank* culprit, int status, const std::string& cause);
  void note_status(int status);
  void say(const std::string& message, std::string_view severity = "error");
  void kill_by(clock::time_point moment);
  void kill_if_due();
  [[nodiscard]] bool is_over() const;

  clock::duration grace_;
  bool keeps_going_;
  time_limit time_limit_;
  signal_queue& signals_;
  output_sink output_;
  output_sink separate_errors_;
  output_sink& errors_;  ///< `output_` if both are one file, so that their lines cannot mix.
  input_relay input_;
  pmi_server pmi_;
  std::deque<rank> ranks_;
  std::size_t running_;
  std::deque<std::pair<clock::time_point, pmi_server::accusation>> accusations_;  // by when to act

  int status_ = 0;
  int stop_signal_ = 0;
  clock::time_point stop_time_;
  bool has_failed_ = false;
  std::optional<clock::time_point> kill_time_;
  bool has_killed_ = false;
};

}  // namespace parley::tool
