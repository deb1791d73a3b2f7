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
  void watch(waiter& turn);

 private:
  void read();
  void write();

  detail::descriptor pipe_;
  std::string typed_;
};

}  // namespace parley::tool
