#pragma once

#include <sys/types.h>

#include <chrono>
#include <iosfwd>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "parley/component/descriptor.hpp"

namespace parley::test {

/// A program and its arguments. No shell reads them.
using command = std::vector<std::string>;

struct process_options {
  std::map<std::string, std::string> environment;  ///< On top of the test's own.
  std::string input;                               ///< All of standard input.
  bool keep_input_open = false;                    ///< No end of file follows `input`.
  std::chrono::seconds deadline{30};
};

struct outcome {
  int status = 0;  ///< As a shell reports it: 128 + N after signal N.
  int signal = 0;  ///< That N, if a signal ended the process.
  std::string out;
  std::string err;
};

/// For `CAPTURE(result)`.
std::ostream& operator<<(std::ostream& stream, const outcome& result);

/// A running command, in a process group of its own, which the destructor kills. Waiting past the
/// deadline throws, with the output so far.
class process {
 public:
  explicit process(const command& words, const process_options& options = {});
  process(const process&) = delete;
  process& operator=(const process&) = delete;
  ~process();

  [[nodiscard]] pid_t id() const { return id_; }
  void signal(int number) const;

  /// Adds to standard input, which must have been kept open.
  void send(std::string_view text) { unsent_ += text; }

  /// Passes on what has been sent, without waiting for any output.
  void pump() {
    while (!unsent_.empty()) exchange();
  }

  /// Waits until standard output holds `text` that many times, and returns all of it so far.
  const std::string& wait_for_output(std::string_view text, std::size_t times = 1);

  /// Waits until the process has ended, and all that share its output have closed it.
  outcome finish();

 private:
  void exchange();

  std::string name_;
  std::chrono::steady_clock::time_point deadline_;
  std::string unsent_;
  bool keep_input_open_;
  pid_t id_ = 0;  ///< 0 once reaped.
  detail::descriptor input_, out_, err_;
  detail::descriptor alive_;  ///< A pidfd; closed once the process has ended.
  outcome result_;
};

/// Runs a command to its end.
outcome run(const command& words, const process_options& options = {});

/// Joins two commands.
command operator+(command front, const command& back);

/// The path of `relative` in the build folder, or in the source tree.
std::string built(std::string_view relative);
std::string source(std::string_view relative);

/// The paths of tests/programs/NAME.cpp and examples/NAME.cpp as built.
std::string program(std::string_view name);
std::string example(std::string_view name);

/// `parley ARGUMENTS`
command parley_command(const command& arguments);

/// `parley run -n RANKS ARGUMENTS`, where the arguments are more options and then the program.
command parley_run(int ranks, const command& arguments);

/// The lines of `text`, without their ends.
std::vector<std::string> lines(std::string_view text);

/// How often `part` occurs in `text`.
std::size_t occurrences(std::string_view text, std::string_view part);

inline bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

}  // namespace parley::test
