#pragma once

#include <optional>
#include <string>
#include <vector>

#include "run/pmi_server.hpp"

namespace parley::tool {

/// `--timeout`: when the time is up, the ranks get a moment to say what they are waiting for.
class time_limit {
 public:
  /// Zero is no limit.
  explicit time_limit(clock::duration allowed);

  void watch(waiter& turn) const;

  struct running_job {
    pmi_server* pmi;
    std::vector<int> ranks;  ///< Those that have not ended.
    std::string suffix;      ///< For their names.
  };

  /// Returns the cause with which the jobs must fail, once.
  std::optional<std::string> check(const std::vector<running_job>& all);

  [[nodiscard]] bool is_due() const { return has_asked_ || (due_ && clock::now() >= *due_); }

 private:
  clock::duration allowed_;
  std::optional<clock::time_point> due_;
  bool has_asked_ = false;
};

}  // namespace parley::tool
