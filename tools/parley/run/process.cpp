#include "run/process.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <filesystem>
#include <fstream>

#include "exec.hpp"
#include "parley/component/finding.hpp"
#include "run/signals.hpp"

namespace parley::tool {
namespace {

using detail::checked;
using detail::uninterrupted;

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

/// A process in the background would be stopped for asking.
void give_terminal_to(pid_t group) {
  const auto before = std::signal(SIGTTOU, SIG_IGN);
  ::tcsetpgrp(STDIN_FILENO, group);
  std::signal(SIGTTOU, before);
}

/// Runs in the new process, and returns only if `exec` fails. The launcher has one thread, so
/// anything may be called here.
void become(process_order& order, const inheritance& inherited) {
  if (order.takes_terminal) give_terminal_to(::getpid());
  for (std::size_t stream = 0; stream < order.streams.size(); ++stream)
    ::dup2(order.streams[stream], static_cast<int>(stream));
  ::fcntl(order.kept_open, F_SETFD, 0);
  if (!order.cpus.empty()) {
    ::sched_setaffinity(0, order.cpus.size() * sizeof(cpu_mask::value_type),
                        reinterpret_cast<const cpu_set_t*>(order.cpus.data()));
  }
  ::setrlimit(RLIMIT_NOFILE, &inherited.open_files);
  ::sigprocmask(SIG_SETMASK, &inherited.signal_mask, nullptr);
  if (!order.folder.empty() && ::chdir(order.folder.c_str()) != 0) return;
  std::vector<char*> variables = pointers_to(order.environment);
  environ = variables.data();  // so that the program is sought on its own PATH
  ::execvp(order.command.front().c_str(), pointers_to(order.command).data());
}

}  // namespace

rlimit make_room_for(int ranks) {
  constexpr rlim_t descriptors_per_rank = 5;
  constexpr rlim_t spare_descriptors = 32;
  rlimit original{};
  checked(::getrlimit(RLIMIT_NOFILE, &original), "getrlimit");
  const rlim_t needed = descriptors_per_rank * static_cast<rlim_t>(ranks) + spare_descriptors;
  if (needed > original.rlim_max) {
    throw detail::failure({.code = "run.open_files",
                           .reason = fmt::format("{} ranks need {} open files, but the limit is {}",
                                                 ranks, needed, original.rlim_max),
                           .remedy = "Start fewer ranks, or raise the hard limit (ulimit -Hn)."});
  }
  const rlimit raised{.rlim_cur = original.rlim_max, .rlim_max = original.rlim_max};
  checked(::setrlimit(RLIMIT_NOFILE, &raised), "setrlimit");
  return original;
}

local_process::local_process(process_order order, const inheritance& inherited)
    : lifeline_(make_pipe()), has_terminal_(order.takes_terminal) {
  channel report = make_pipe();  // Closed by a successful exec; otherwise it carries the errno.
  id_ = checked(::fork(), "fork");
  if (id_ == 0) {
    ::setpgid(0, 0);
    kill_group_with(lifeline_);
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);  // Holds even if the rank leaves its group.
    become(order, inherited);
    const int error = errno;
    ::_exit(::write(report.writer.get(), &error, sizeof error) < 0 ? 1 : 0);
  }

  report.writer.close();
  int error = 0;
  if (uninterrupted([&] { return ::read(report.reader.get(), &error, sizeof error); }) > 0) {
    uninterrupted([&] { return ::waitpid(id_, nullptr, 0); });
    take_terminal_back();
    const std::filesystem::path program = order.command.front();
    throw exec_error(error, program.has_parent_path() ? order.folder / program : program);
  }
}

local_process::~local_process() {
  signal(SIGKILL);
  take_terminal_back();
  uninterrupted([&] { return ::waitpid(id_, nullptr, 0); });
}

void local_process::take_terminal_back() {
  if (std::exchange(has_terminal_, false)) give_terminal_to(::getpgrp());
}

void local_process::signal(int number) {
  ::kill(-id_, number);
  if (::getpgid(id_) != id_) ::kill(id_, number);
}

bool local_process::has_living_child() const {
  std::ifstream children(fmt::format("/proc/{0}/task/{0}/children", id_));
  for (pid_t child = 0; children >> child;) {
    std::string status;
    std::getline(std::ifstream(fmt::format("/proc/{}/stat", child)), status);
    if (status.find(") Z ") == std::string::npos) return true;
  }
  return !children.is_open();
}

void local_process::refresh() {
  if (ended_) return;
  siginfo_t info{};
  checked(::waitid(P_PID, static_cast<id_t>(id_), &info, WEXITED | WNOHANG | WNOWAIT), "waitid");
  if (info.si_pid == 0) return;
  take_terminal_back();
  ended_ = info.si_code == CLD_EXITED
               ? ending{.status = info.si_status}
               : ending{.signal = info.si_status, .status = status_after(info.si_status)};
}

}  // namespace parley::tool
