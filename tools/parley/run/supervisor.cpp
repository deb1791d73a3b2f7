#include "run/supervisor.hpp"

#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstring>
#include <functional>

#include "config/wording.hpp"

namespace parley::tool {
namespace {

using namespace std::chrono_literals;
using stage = pmi_server::stage;

/// From SIGTERM to SIGKILL after a failure, which must end the job within a second.
constexpr clock::duration failure_grace = 500ms;

/// A dying rank closes its socket just before its exit status, which says more, can be had.
constexpr clock::duration wait_for_exit_status = 300ms;

/// How long what the ranks started may keep writing after the last rank has ended.
constexpr clock::duration wait_for_leftovers = 1s;

/// A signal that comes again this soon is one request: `timeout` sends it to its child, and then to
/// its whole process group.
constexpr clock::duration echo_window = 100ms;

/// As from `timeout`.
constexpr int timed_out_status = 124;

bool is_same_file(int first, int second) {
  struct stat one {};
  struct stat other {};
  return ::fstat(first, &one) == 0 && ::fstat(second, &other) == 0 && one.st_dev == other.st_dev &&
         one.st_ino == other.st_ino;
}

/// An exit status has eight bits, and a failure must not wrap round to success.
int as_exit_status(int status) {
  const int low_bits = static_cast<unsigned char>(status);
  return status != 0 && low_bits == 0 ? 1 : low_bits;
}

}  // namespace

supervisor::supervisor(const run_request& request, const launch_plan& plan,
                       std::map<int, int> slots, remote_hosts& hosts, const inheritance& inherited,
                       signal_queue& signals)
    : grace_(std::chrono::duration_cast<clock::duration>(request.grace)),
      keeps_going_(request.keep_going),
      tags_output_(request.tag_output),
      replaces_mpi_(request.replaces_mpi),
      reports_bindings_(request.reports_bindings),
      slots_(std::move(slots)),
      hosts_(hosts),
      inherited_(inherited),
      time_limit_(std::chrono::round<clock::duration>(request.timeout)),
      signals_(signals),
      output_(STDOUT_FILENO),
      separate_errors_(STDERR_FILENO),
      errors_(is_same_file(STDOUT_FILENO, STDERR_FILENO) ? output_ : separate_errors_) {
  start(plan, {});
}

int supervisor::wait() {
  while (!is_over()) take_turn();
  for (const job& each : jobs_) judge_losses(each);
  while (!is_over()) take_turn();  // until that is printed
  return status_;
}

// A program copes with a loss only if it has learnt of it, and then ends its runtime in good order.
void supervisor::judge_losses(const job& ended) {
  const std::vector<int> unnoticed = ended.pmi.unnoticed_losses();
  if (status_ != 0 || has_failed_ || unnoticed.empty()) return;
  status_ = ended.ranks[static_cast<std::size_t>(unnoticed.front())].loss_status;
  detail::rank_set named = unnoticed;
  std::ranges::sort(named);
  say(fmt::format("the job has lost {}, and no survivor has handled that", ended.name(named)),
      "error");
}

bool supervisor::is_over() const {
  if (running_ != 0) return false;
  const auto writes = [](const job& each) {
    return std::any_of(each.ranks.begin(), each.ranks.end(), std::mem_fn(&rank::writes));
  };
  if (!has_killed_ && std::any_of(jobs_.begin(), jobs_.end(), writes)) return false;
  // Only a job that was told to stop gives up on a reader that takes nothing.
  return (output_.is_empty() && errors_.is_empty()) || (stop_signal_ != 0 && has_killed_);
}

void supervisor::take_turn() {
  waiter turn;
  hosts_.watch(turn, !output_.is_full() && !errors_.is_full());
  if (hosts_.has_news()) turn.wake_by(clock::now());
  for_each_rank([&](rank& each) {
    judge_absence(each, turn);
    if (has_killed_ && running_ == 0) return;
    each.output.watch(turn);
    each.errors.watch(turn);
  });
  for (job& each : jobs_) {
    each.pmi.watch(turn);
    if (!each.accusations.empty()) turn.wake_by(each.accusations.front().first);
  }
  input_.watch(turn);
  output_.watch(turn);
  separate_errors_.watch(turn);
  turn.when_ready(signals_.descriptor(), POLLIN, [this] {
    while (const auto signal = signals_.next()) handle(*signal);
  });
  if (kill_time_ && !has_killed_) turn.wake_by(*kill_time_);
  if (!kill_time_) time_limit_.watch(turn);
  if (!is_over()) turn.wait();

  for_each_rank([this](const rank& each) { judge_requests(each); });
  for (const remote_hosts::loss& each : hosts_.take_losses()) judge_host(each);
  if (hosts_.take_news_of_endings()) notice_endings();
  for (job& each : jobs_) {
    judge_accusations(each);
    for (auto& wanted : each.pmi.take_spawn_requests()) spawn(each, std::move(wanted));
  }
  retire_spawned_jobs();
  judge_time();
  kill_if_due();
  output_.flush();
  judge_output();
  errors_.flush();
  // There is nowhere to say why.
  if (errors_.error() != 0 && errors_.error() != EPIPE) fail(nullptr, 1, "");
}

void supervisor::handle(int signal) {
  switch (signal) {
    case SIGCHLD: return notice_endings();
    case SIGPIPE:
    case SIGTTIN: return;  // The call that caused it has failed, which says enough.
    case SIGTSTP:
      signal_all(SIGTSTP);
      std::raise(SIGSTOP);
      return;
    case SIGINT:
      // The user means the program that gdb runs.
      for (const rank& each : jobs_.front().ranks) {
        if (each.is_debugged()) return each.process->signal(SIGINT);
      }
      return stop(signal);
    default: return asks_to_stop(signal) ? stop(signal) : signal_all(signal);
  }
}

void supervisor::stop(int signal) {
  const auto now = clock::now();
  if (stop_signal_ == 0) {
    stop_signal_ = signal;
    stop_time_ = now;
  } else if (signal == stop_signal_ && now < stop_time_ + echo_window) {
    return;
  } else if (signal == stop_signal_ && signal == SIGINT) {
    return kill_by(now);  // The user insists.
  }
  signal_all(signal);
  signal_all(SIGCONT);  // A stopped rank could not act on it.
  kill_by(now + grace_);
}

void supervisor::signal_all(int signal) {
  // After another rank's failure, the user may still want to look at this one.
  const bool spares_debugger = signal == SIGKILL && stop_signal_ == 0;
  for_each_rank([=](const rank& each) {
    if (!spares_debugger || !each.is_debugged()) each.process->signal(signal);
  });
}

void supervisor::notice_endings() {
  for_each_rank([this](rank& each) {
    each.process->refresh();
    if (each.is_judged || !each.process->ended()) return;
    each.is_judged = true;
    // Its last words come before the launcher's, and its last request may explain its end.
    each.output.drain();
    each.errors.drain();
    each.owner.pmi.drain(each.number);
    judge_requests(each);
    judge_ending(each);
    if (--running_ == 0 && !kill_time_) kill_by(clock::now() + wait_for_leftovers);
  });
}

void supervisor::judge_host(const remote_hosts::loss& lost) {
  for (job& among : jobs_) {
    std::vector<int> gone;
    for (const rank& each : among.ranks) {
      if (each.host() == lost.host && !each.is_judged && !each.is_given_up)
        gone.push_back(each.number);
    }
    if (gone.empty() || has_failed_ || stop_signal_ != 0) continue;
    const std::string cause = fmt::format("host {} is lost with {}, since {}",
                                          hosts_.name(lost.host), among.name(gone), lost.cause);
    if (!may_go_on(among)) return fail(nullptr, status_after(SIGKILL), cause);
    say(cause + "; the others go on", "warning");
    for (const int number : gone)
      give_up(among.ranks[static_cast<std::size_t>(number)], status_after(SIGKILL));
  }
}

void supervisor::judge_ending(rank& ended) {
  const auto [signal, status] = *ended.process->ended();
  const stage reached = ended.member().reached;
  if (ended.is_given_up) {
    ended.owner.pmi.declare_lost(ended.number);
  } else if (stop_signal_ != 0 || (signal == 0 && reached == stage::left)) {
    note_status(status);
  } else if (status == status_after(SIGPIPE) &&
             (output_.error() == EPIPE || errors_.error() != 0)) {
    fail(&ended, status, "");  // As in `| head`: the reader has all that it wants.
  } else if (signal != 0) {
    const std::string cause =
        fmt::format("was killed by {} ({})", signal_name(signal), ::strsignal(signal));
    // A connected job may abort over this death before it is seen here.
    if (aborted_job_ && aborted_job_ != ended.owner.number && signal != SIGTERM && !has_killed_) {
      aborted_job_.reset();
      status_ = status;
      say(ended.owner.name({ended.number}) + ' ' + cause);
    }
    lose(ended, status, cause);
  } else if (reached != stage::outside) {
    lose(ended, std::max(status, 1),
         fmt::format("exited with status {} without leaving the job: its runtime was not "
                     "destroyed, or MPI_Finalize not called",
                     status));
  } else if (status != 0) {
    lose(ended, status, fmt::format("exited with status {}", status));
  } else if (ended.owner.number != 0) {
    fail(&ended, 1, "exited without joining its job, while its parent waits for it");
  }
}

/// A job cannot start without all its ranks.
bool supervisor::may_go_on(const job& stricken) const {
  const auto is_inside = [](const rank& each) {
    const stage reached = each.member().reached;
    return reached == stage::joined || reached == stage::waiting;
  };
  return keeps_going_ && !has_failed_ &&
         (stricken.pmi.is_anyone_listening() ||
          (stricken.number == 0 && std::ranges::none_of(stricken.ranks, is_inside)));
}

// The others hear of a loss only once the process has ended, and so cannot touch their memory.
void supervisor::lose(rank& culprit, int status, const std::string& cause) {
  if (has_failed_) return;
  if (may_go_on(culprit.owner)) {
    say(fmt::format("{} {}; the others go on", culprit.owner.name({culprit.number}), cause),
        "warning");
    give_up(culprit, status);
  } else {
    fail(&culprit, status, cause);
  }
  if (culprit.process->ended()) culprit.owner.pmi.declare_lost(culprit.number);
}

void supervisor::give_up(rank& lost, int status) {
  lost.is_given_up = true;
  lost.process->signal(SIGKILL);
  lost.loss_status = status;
}

// A rank that has died is accused before its status, which says more, can be had.
void supervisor::judge_accusations(job& among) {
  for (auto& each : among.pmi.take_accusations()) {
    among.accusations.emplace_back(clock::now() + wait_for_exit_status, std::move(each));
  }
  for (; !among.accusations.empty() && clock::now() >= among.accusations.front().first;
       among.accusations.pop_front()) {
    auto& [accuser, accused, why] = among.accusations.front().second;
    const auto is_out = [&among](int number) {
      const rank& each = among.ranks[static_cast<std::size_t>(number)];
      return each.is_given_up || each.is_judged || each.member().reached == stage::left;
    };
    std::erase_if(accused, is_out);
    if (is_out(accuser) || accused.empty() || !may_go_on(among) || stop_signal_ != 0) continue;
    say(fmt::format("{} had to be killed; the others go on\n  rank {}: {}", among.name(accused),
                    accuser, why),
        "warning");
    for (const int number : accused) {
      give_up(among.ranks[static_cast<std::size_t>(number)], status_after(SIGKILL));
    }
  }
}

void supervisor::judge_time() {
  if (kill_time_ || !time_limit_.is_due()) return;
  std::vector<time_limit::running_job> all;
  for (job& each : jobs_) {
    all.push_back({&each.pmi, {}, each.suffix()});
    for (const rank& one : each.ranks) {
      if (!one.is_judged) all.back().ranks.push_back(one.number);
    }
  }
  const std::optional<std::string> cause = time_limit_.check(all);
  if (!cause) return;
  for_each_rank([](rank& each) { each.errors.drain(); });
  fail(nullptr, timed_out_status, *cause);
}

void supervisor::judge_requests(const rank& sender) {
  const pmi_server::member& member = sender.member();
  if (member.abort_status) {
    if (!has_failed_) aborted_job_ = sender.owner.number;
    fail(&sender, as_exit_status(*member.abort_status), "");  // It has said why.
  } else if (member.is_other_library && replaces_mpi_) {
    fail(&sender, 1,
         "has started an MPI that --replace-mpi could not replace\n  The program has it linked in "
         "statically, or a script has removed LD_AUDIT from its environment.");
  } else if (member.bad_request) {
    fail(&sender, 1,
         fmt::format("sent '{:.80}', which is no PMI-1 request that this launcher serves",
                     *member.bad_request));
  }
}

/// Ends a job whose ranks wait for one that can never come.
void supervisor::judge_absence(rank& missed, waiter& turn) {
  const pmi_server& pmi = missed.owner.pmi;
  if (!pmi.is_anyone_waiting() || has_failed_ || stop_signal_ != 0) return;
  if (missed.is_given_up && pmi.is_anyone_listening()) return;
  const pmi_server::member& member = missed.member();
  if (const auto& ended = missed.process->ended()) {
    fail(&missed, std::max(ended->status, 1),
         fmt::format("exited with status {} without joining the job, while other ranks wait for it",
                     ended->status));
  } else if (member.hung_up && clock::now() < *member.hung_up + wait_for_exit_status) {
    turn.wake_by(*member.hung_up + wait_for_exit_status);
  } else if (member.hung_up) {
    lose(missed, 1, "closed its connection to the launcher, while other ranks wait for it");
  }
}

void supervisor::judge_output() {
  const int error = output_.error();
  if (error == 0 || error == EPIPE) return;
  fail(nullptr, 1, fmt::format("cannot write the job's output: {}", std::strerror(error)));
}

/// Ends the job. Only the first failure counts: later ones are its consequences.
void supervisor::fail(const rank* culprit, int status, const std::string& cause) {
  note_status(status);
  if (has_failed_ || stop_signal_ != 0) return;
  has_failed_ = true;
  if (!cause.empty()) say(culprit ? culprit->owner.name({culprit->number}) + ' ' + cause : cause);
  for_each_rank([culprit](const rank& each) {
    // The culprit may have more to say.
    if (&each != culprit && !each.is_debugged()) each.process->signal(SIGTERM);
  });
  kill_by(clock::now() + std::min(grace_, failure_grace));
}

void supervisor::note_status(int status) {
  if (status_ == 0 && !has_failed_) status_ = status;
}

void supervisor::say(const std::string& message, std::string_view severity) {
  errors_.add(this, "", fmt::format("parley: {}: {}\n", severity, message));
}

void supervisor::kill_by(clock::time_point moment) {
  kill_time_ = std::min(moment, kill_time_.value_or(moment));
}

void supervisor::kill_if_due() {
  if (has_killed_ || !kill_time_ || clock::now() < *kill_time_) return;
  has_killed_ = true;
  signal_all(SIGKILL);
  const rank* late = nullptr;
  for_each_rank([&late](rank& each) {
    each.output.drain();
    each.errors.drain();
    if (late == nullptr && !each.is_judged) late = &each;
  });
  if (late == nullptr || has_failed_) return;
  say(fmt::format("{}{} had not ended after {}, and was killed; --grace sets how long to wait",
                  late->owner.name({late->number}),
                  running_ > 1 ? fmt::format(" (and {} more)", running_ - 1) : "",
                  signal_name(stop_signal_)));
}

}  // namespace parley::tool
