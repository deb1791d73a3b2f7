#include "run/signals.hpp"

#include <sys/signalfd.h>

namespace parley::tool {

signal_queue::signal_queue() {
  std::signal(SIGCHLD, SIG_DFL);  // Ignoring it would discard the ranks' exit statuses.
  sigset_t queued;
  sigemptyset(&queued);
  for (const int signal : {SIGCHLD, SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGALRM,
                           SIGURG, SIGTSTP, SIGCONT, SIGPIPE, SIGTTIN}) {
    struct sigaction action {};
    ::sigaction(signal, nullptr, &action);
    if (action.sa_handler != SIG_IGN) sigaddset(&queued, signal);
  }
  queue_ = detail::descriptor(
      detail::checked(::signalfd(-1, &queued, SFD_NONBLOCK | SFD_CLOEXEC), "signalfd"));
  ::sigprocmask(SIG_BLOCK, &queued, &original_mask_);
}

signal_queue::~signal_queue() {
  while (next()) continue;  // The job that they were meant for is over.
  ::sigprocmask(SIG_SETMASK, &original_mask_, nullptr);
}

std::optional<int> signal_queue::next() {
  signalfd_siginfo received{};
  if (::read(queue_.get(), &received, sizeof received) <= 0) return std::nullopt;
  return static_cast<int>(received.ssi_signo);
}

}  // namespace parley::tool
