#pragma once

#include <csignal>
#include <optional>
#include <string>

#include "base/signal_names.hpp"
#include "parley/component/descriptor.hpp"

namespace parley::tool {

/// While it lives, the signals that concern a job queue up here instead of taking effect. One that
/// the launcher was told to ignore, as by `nohup`, stays ignored.
class signal_queue {
 public:
  signal_queue();
  signal_queue(const signal_queue&) = delete;
  signal_queue& operator=(const signal_queue&) = delete;
  ~signal_queue();

  [[nodiscard]] int descriptor() const { return queue_.get(); }
  std::optional<int> next();

  /// The mask from before, for the ranks.
  [[nodiscard]] const sigset_t& original_mask() const { return original_mask_; }

 private:
  sigset_t original_mask_{};
  detail::descriptor queue_;
};

/// Whether the signal asks the job to stop.
constexpr bool asks_to_stop(int signal) {
  return signal == SIGTERM || signal == SIGINT || signal == SIGHUP || signal == SIGQUIT;
}

/// The exit status by which a shell reports death by this signal.
constexpr int status_after(int signal) { return 128 + signal; }

using detail::signal_name;

}  // namespace parley::tool
