#include "runtime/hang_signal.hpp"

#include <sys/eventfd.h>

#include <atomic>
#include <cerrno>

#include "base/signal_names.hpp"
#include "config/runtime_parameters.hpp"

namespace parley::detail {
namespace {

std::atomic<int> signal_counter{-1};

void count_signal(int /*signal*/) {
  const int interrupted_error = errno;
  ::eventfd_write(signal_counter.load(), 1);
  errno = interrupted_error;
}

}  // namespace

int hang_signal_in(const settings& config) {
  for (int signal = 1; signal <= SIGSYS; ++signal) {
    if (config[runtime_parameters::hang_signal] == signal_name(signal)) {
      return signal;
    }
  }
  return 0;
}

signal_diversion::signal_diversion(int signal, int counter) : signal_(signal) {
  signal_counter = counter;
  struct sigaction action {};
  action.sa_handler = count_signal;
  action.sa_flags = SA_RESTART;
  ::sigaction(signal, &action, &before_);
}

// A launcher may still pass the signal on, which must not kill a rank that has just ended.
signal_diversion::~signal_diversion() {
  signal_counter = -1;
  if (before_.sa_handler != SIG_DFL) ::sigaction(signal_, &before_, nullptr);
}

}  // namespace parley::detail
