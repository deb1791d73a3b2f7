#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "parley/group.hpp"

// Starting other jobs, finding them, and making groups with their ranks. Every call needs a
// runtime, blocks, and throws `errc::lane_failed` with the cause. This may still change.
namespace parley::experimental {

/// A slow connection between two processes.
class line {
 public:
  virtual ~line() = default;

  /// Gives the other end `mine`, and returns what that gave.
  virtual std::string exchange(const std::string& mine) = 0;
};

/// Where a process takes calls. Whoever knows its name can call, from any host that reaches it.
class port {
 public:
  port();
  port(const port&) = delete;
  port& operator=(const port&) = delete;
  ~port();

  /// It has no spaces, and fewer than 400 characters.
  [[nodiscard]] const std::string& name() const noexcept;

  /// Waits for a caller, for ever or else for `start.timeout`.
  std::unique_ptr<line> accept(bool is_patient = true);

  /// Makes every `accept` fail, also one in which another thread waits.
  void close() noexcept;

 private:
  struct listeners;
  std::unique_ptr<listeners> listeners_;
};

/// Waits until the port of that name accepts the call, by default for `start.timeout`.
std::unique_ptr<line> connect(const std::string& port_name,
                              std::optional<std::chrono::seconds> patience = {});

/// Over a connected stream socket, which stays the caller's.
std::unique_ptr<line> line_over(int socket);

/// Collective in two groups, of any jobs. One rank of each gives its end of a line between the two,
/// and all others give null. The new group has the ranks of one and then those of the other.
///
/// It has a lane of its own, whose components the ranks choose together. The lane closes once all
/// have dropped all groups on it, and a runtime does not end before that. When one of its ranks is
/// lost, all operations on it fail.
group join(const group& own, line* to_other);

/// Whether this rank has a lane for its next `join`.
bool can_join();

/// A part of a job that is to be started.
struct program {
  std::vector<std::string> command;  ///< With its arguments.
  int ranks = 1;                     ///< How many run it.
  std::string folder;                ///< To start in.
};

/// Has the launcher start a job, which can then ask for `parent_port`.
void spawn(const std::vector<program>& programs, const std::string& parent_port);

/// Empty unless this job was spawned.
std::string parent_port();

/// Which of its job's programs this process runs, if the launcher says.
std::optional<int> program_number();

// The launcher keeps names for ports, which all its jobs see.

/// Returns false if the name is taken.
bool publish(const std::string& name, const std::string& port_name);

/// Returns false if there is no such name.
bool unpublish(const std::string& name);

std::optional<std::string> look_up(const std::string& name);

}  // namespace parley::experimental
