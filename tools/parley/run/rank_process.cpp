#include "run/rank_process.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "run/signals.hpp"

namespace parley::tool {
namespace {

using detail::checked;
using detail::uninterrupted;

std::vector<char*> pointers_to(std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

/// Has the kernel kill this process's group when `lifeline` closes, which covers a launcher that
/// dies by SIGKILL. The end that closes first raises the other's I/O signal, and that is set to
/// SIGKILL.
void kill_group_with(const channel& lifeline) {
  for (const int end : {lifeline.reader.get(), lifeline.writer.get()}) {
    ::fcntl(end, F_SETOWN, -::getpid());
    ::fcntl(end, F_SETSIG, SIGKILL);
    ::fcntl(end, F_SETFL, O_ASYNC);
  }
}

/// Runs in the new process, and returns only if `exec` fails. The launcher has one thread, so
/// anything may be called here.
void become_rank(launch_plan plan, int rank, const rank_descriptors& ends) {
  ::dup2(ends.input.get(), STDIN_FILENO);
  ::dup2(ends.output.get(), STDOUT_FILENO);
  ::dup2(ends.errors.get(), STDERR_FILENO);
  ::fcntl(ends.pmi.get(), F_SETFD, 0);
  plan.environment.push_back(fmt::format("PMI_FD={}", ends.pmi.get()));
  plan.environment.push_back(fmt::format("PMI_RANK={}", rank));
  plan.environment.push_back(fmt::format("PMI_SIZE={}", plan.cpus.size()));

  if (const cpu_mask& cpus = plan.cpus[static_cast<std::size_t>(rank)]; !cpus.empty()) {
    ::sched_setaffinity(0, cpus.size() * sizeof(cpu_mask::value_type),
                        reinterpret_cast<const cpu_set_t*>(cpus.data()));
  }
  ::setrlimit(RLIMIT_NOFILE, &plan.open_files);
  ::sigprocmask(SIG_SETMASK, &plan.signal_mask, nullptr);
  experimental::program& own = plan.programs[plan.program_of(rank)];
  if (!own.folder.empty() && ::chdir(own.folder.c_str()) != 0) return;
  ::execvpe(own.command.front().c_str(), pointers_to(own.command).data(),
            pointers_to(plan.environment).data());
}

}  // namespace

int count_ranks(const std::vector<experimental::program>& programs) {
  constexpr int most_ranks = 65536;
  int ranks = 0;
  for (const experimental::program& each : programs) {
    if (each.command.empty() || each.ranks < 1 || each.ranks > most_ranks - ranks)
      throw std::invalid_argument(fmt::format("a job can have 1 to {} ranks", most_ranks));
    ranks += each.ranks;
  }
  return ranks;
}

std::size_t launch_plan::program_of(int rank) const {
  std::size_t index = 0;
  while ((rank -= programs[index].ranks) >= 0) ++index;
  return index;
}

rank_process::rank_process(const launch_plan& plan, int rank, const rank_descriptors& ends)
    : lifeline_(make_pipe()) {
  channel report = make_pipe();  // Closed by a successful exec; otherwise it carries the errno.
  id_ = checked(::fork(), "fork");
  if (id_ == 0) {
    ::setpgid(0, 0);
    kill_group_with(lifeline_);
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);  // Holds even if the rank leaves its group.
    become_rank(plan, rank, ends);
    const int error = errno;
    ::_exit(::write(report.writer.get(), &error, sizeof error) < 0 ? 1 : 0);
  }

  report.writer.close();
  int error = 0;
  if (uninterrupted([&] { return ::read(report.reader.get(), &error, sizeof error); }) > 0) {
    uninterrupted([&] { return ::waitpid(id_, nullptr, 0); });
    throw exec_error(error, plan.programs[plan.program_of(rank)].command.front());
  }
}

rank_process::~rank_process() {
  signal(SIGKILL);
  uninterrupted([&] { return ::waitpid(id_, nullptr, 0); });
}

void rank_process::signal(int number) const {
  ::kill(-id_, number);
  if (::getpgid(id_) != id_) ::kill(id_, number);
}

void rank_process::refresh() {
  if (ended_) return;
  siginfo_t info{};
  checked(::waitid(P_PID, static_cast<id_t>(id_), &info, WEXITED | WNOHANG | WNOWAIT), "waitid");
  if (info.si_pid == 0) return;
  ended_ = info.si_code == CLD_EXITED
               ? ending{.status = info.si_status}
               : ending{.signal = info.si_status, .status = status_after(info.si_status)};
}

}  // namespace parley::tool
