#pragma once

#include <deque>
#include <list>
#include <optional>
#include <string>

#include "commands.hpp"
#include "hosts/remote_hosts.hpp"
#include "run/input.hpp"
#include "run/output.hpp"
#include "run/pmi_server.hpp"
#include "run/signals.hpp"
#include "run/time_limit.hpp"

namespace parley::tool {

/// Starts the ranks of a job and of those that it spawns, stays with them to their end, and decides
/// what that end means. A failure in one job ends all.
class supervisor {
 public:
  /// `slots` has those of the hosts on which it may spawn ranks, by their numbers in plans.
  supervisor(const run_request& request, const launch_plan& plan, std::map<int, int> slots,
             remote_hosts& hosts, const inheritance& inherited, signal_queue& signals);

  /// Returns the job's exit status, once every rank has ended and its output is passed on.
  int wait();

  /// The signal that asked the job to stop, or 0.
  [[nodiscard]] int stop_signal() const { return stop_signal_; }

 private:
  struct job;

  struct rank {
    rank(supervisor& launcher, job& its_own, int index, const rank_starter& starter);

    [[nodiscard]] const pmi_server::member& member() const { return owner.pmi[number]; }
    [[nodiscard]] bool writes() const { return output.is_open() || errors.is_open(); }

    [[nodiscard]] int host() const { return owner.plan.host_of[static_cast<std::size_t>(number)]; }
    [[nodiscard]] bool is_debugged() const { return number == owner.plan.debugged && !is_judged; }

    job& owner;
    int number;
    output_relay output;
    output_relay errors;
    std::unique_ptr<process_handle> process;
    bool is_judged = false;    ///< Its end has been seen.
    bool is_given_up = false;  ///< The job goes on without it, and the user has been told.
    int loss_status = 0;       ///< The job's, if nobody handles that.
  };

  struct job {
    job(supervisor& launcher, launch_plan wanted, int its_number, std::string parent);

    /// Some of its ranks, as a message names them.
    [[nodiscard]] std::string name(const std::vector<int>& some) const;
    [[nodiscard]] std::string suffix() const;

    const launch_plan plan;
    const int number;  ///< 0 for the user's, and from 1 for those that are spawned.
    pmi_server pmi;
    std::deque<rank> ranks;
    std::deque<std::pair<clock::time_point, pmi_server::accusation>> accusations;  // by when to act
  };

  template <class Action>
  void for_each_rank(Action action) {
    for (job& each : jobs_) {
      for (rank& one : each.ranks) action(one);
    }
  }

  void start(launch_plan plan, std::string parent);
  void spawn(job& asking, pmi_server::spawn_request wanted);
  [[nodiscard]] std::vector<int> hosts_for_spawned(int ranks);
  void retire_spawned_jobs();
  void take_turn();
  void handle(int signal);
  void stop(int signal);
  void signal_all(int signal);

  void notice_endings();
  void judge_host(const remote_hosts::loss& lost);
  void judge_ending(rank& ended);
  void judge_requests(const rank& sender);
  void judge_absence(rank& missed, waiter& turn);
  void judge_losses(const job& ended);
  void judge_accusations(job& among);
  void judge_output();
  void judge_time();

  [[nodiscard]] bool may_go_on(const job& stricken) const;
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
  bool tags_output_;
  bool replaces_mpi_;
  bool reports_bindings_;
  std::map<int, int> slots_;
  remote_hosts& hosts_;
  inheritance inherited_;
  time_limit time_limit_;
  signal_queue& signals_;
  output_sink output_;
  output_sink separate_errors_;
  output_sink& errors_;  ///< `output_` if both are one file, so that their lines cannot mix.
  input_relay input_;
  pmi_server::name_table names_;
  std::list<job> jobs_;  ///< The user's comes first, and stays.
  int jobs_started_ = 0;
  std::size_t running_ = 0;

  int status_ = 0;
  int stop_signal_ = 0;
  clock::time_point stop_time_;
  bool has_failed_ = false;
  std::optional<int> aborted_job_;  ///< If that was the first failure.
  std::optional<clock::time_point> kill_time_;
  bool has_killed_ = false;
};

}  // namespace parley::tool
