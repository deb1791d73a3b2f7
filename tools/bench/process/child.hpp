#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "harness/clock.hpp"
#include "parley/component/descriptor.hpp"

namespace parley::bench {

/// A program and its arguments. No shell reads them.
using command = std::vector<std::string>;

/// Joins two commands, or other lists.
template <class Item>
std::vector<Item> operator+(std::vector<Item> front, const std::vector<Item>& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

/// A running command in a process group of its own, which the destructor kills. Its output goes to
/// a file, so that nothing has to wake up and read while it measures.
class child {
 public:
  /// `environment` holds `NAME=VALUE` entries, which win over this process's.
  explicit child(const command& words, const command& environment = {});
  child(const child&) = delete;
  child& operator=(const child&) = delete;
  ~child();

  /// Waits for at most `limit`, or until `interruption` is readable, and says whether it has ended.
  [[nodiscard]] bool ends_within(seconds limit, int interruption = -1) const;

  /// Once it has ended: its status, as `waitpid` gives it.
  int reap();

  /// The last 16 MiB of standard output and error so far.
  [[nodiscard]] std::string output() const;

  /// Waits for the end, and returns standard output and error. Throws `std::runtime_error`, quoting
  /// them, if the command fails or takes longer than `limit`.
  std::string finish(seconds limit);

 private:
  std::string name_;
  detail::descriptor output_;
  pid_t id_ = 0;  ///< 0 once reaped.
  detail::descriptor alive_;
};

}  // namespace parley::bench
