#pragma once

#include <string>

#include "parley/component/descriptor.hpp"
#include "run/waiter.hpp"

namespace parley::tool {

/// Gives rank 0 the launcher's standard input. A file or pipe is simply shared, so what the rank
/// does not read is left for the next command. A terminal is copied through a pipe, since only the
/// foreground process group may read it, and only while the launcher is in the foreground.
class input_relay {
 public:
  /// Returns the end that rank 0 reads.
  detail::descriptor open();

  /// For a rank on another host. `send` gets one piece, and the next after `resume`; the last is
  /// empty.
  void open_remote(std::function<void(std::string_view)> send) { send_ = std::move(send); }
  void resume() { is_paused_ = false; }

  void watch(waiter& turn);

 private:
  void read();
  void write();

  detail::descriptor pipe_;
  std::string typed_;
  std::function<void(std::string_view)> send_;
  bool is_paused_ = false;
};

/// Whether standard input is a terminal that this process may read.
bool has_terminal();

}  // namespace parley::tool
