#pragma once

#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "base/intrusive_list.hpp"
#include "parley/component/reporter.hpp"

namespace parley::detail::ucx {

/// While it lives, what UCX logs goes to a reporter. UCX's log belongs to the process, so the
/// newest route gets every line. Any thread may call these functions.
///
/// Warnings and errors are complaints. They are held at first, since they matter only if UCX fails
/// to start or comes to be used.
class log_route {
 public:
  explicit log_route(reporter destination);
  log_route(const log_route&) = delete;
  log_route& operator=(const log_route&) = delete;
  ~log_route();

  /// The complaints held so far, as one text.
  [[nodiscard]] std::string held_complaints() const;

  /// Turns complaints, held and future, into warnings for the user.
  void warn_of_complaints();

  /// From now on complaints are mere log lines: at shutdown, peers may vanish in any order.
  void excuse_complaints();

  /// Set once UCX has said that it cannot fill a pool of buffers.
  [[nodiscard]] std::optional<finding> shortage() const;

  /// From now on a shortage ends the job. UCX tells no caller of it, and tries again for ever.
  void end_job_at_shortage(control& plane);

  /// Takes one line from UCX. `place` is where in UCX's source it comes from.
  static bool accept(const std::string& place, bool is_complaint, const std::string& line);

 private:
  enum class treatment { hold, warn, excuse };

  static void note_shortage(const std::string& line);
  void warn(const std::string& complaint) const;

  // One mutex for all routes guards these.
  intrusive_list<log_route>::links in_routes_;
  reporter log_;
  int verbosity_;
  treatment complaints_ = treatment::hold;
  std::vector<std::string> held_;
  std::set<std::string> places_heard_;
  std::optional<finding> shortage_;
  control* ends_job_ = nullptr;
};

}  // namespace parley::detail::ucx
