#pragma once

#include <sys/resource.h>
#include <sys/types.h>

#include <array>
#include <csignal>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "run/binding.hpp"
#include "run/channel.hpp"

namespace parley::tool {

/// What the launcher has changed for itself, as it was before.
struct inheritance {
  sigset_t signal_mask;
  rlimit open_files;
};

/// Raises this process's limit on open files, and returns the one from before. Throws `failure` if
/// that is too few for so many ranks.
rlimit make_room_for(int ranks);

/// The program could not be executed.
class exec_error : public std::system_error {
 public:
  exec_error(int number, std::string name, std::string other_host = {})
      : std::system_error(
            number, std::generic_category(),
            "cannot run '" + name + '\'' + (other_host.empty() ? "" : " on " + other_host)),
        program(std::move(name)),
        host(std::move(other_host)) {}

  std::string program;
  std::string host;  ///< Empty for this one.
};

/// A process on any host. It is killed when this object ends.
class process_handle {
 public:
  struct ending {
    int signal = 0;  ///< That killed it, or 0.
    int status = 0;  ///< As a shell reports it.
  };

  process_handle() = default;
  process_handle(const process_handle&) = delete;
  process_handle& operator=(const process_handle&) = delete;
  virtual ~process_handle() = default;

  /// Signals it and what it has started, also after its own end.
  virtual void signal(int number) = 0;

  /// Looks whether it has ended, without blocking.
  virtual void refresh() {}
  [[nodiscard]] const std::optional<ending>& ended() const { return ended_; }

 protected:
  std::optional<ending> ended_;
};

struct process_order {
  std::vector<std::string> command;
  std::vector<std::string> environment;
  std::string folder = {};
  cpu_mask cpus = {};
  std::array<int, 3> streams;
  int kept_open = -1;
  bool takes_terminal = false;  ///< It has the terminal of standard input, until its end.
};

/// One that leads a process group of its own. All of that group is killed when this object or the
/// launcher ends, however it ends.
class local_process final : public process_handle {
 public:
  /// Returns once the program runs.
  local_process(process_order order, const inheritance& inherited);
  ~local_process() override;

  void signal(int number) override;
  void refresh() override;
  [[nodiscard]] bool has_living_child() const;

 private:
  void take_terminal_back();

  pid_t id_ = 0;  ///< Reaped only by the destructor, so that no other group can take its number.
  channel lifeline_;
  bool has_terminal_;
};

}  // namespace parley::tool
