#pragma once

#include <span>
#include <string_view>

#include "harness/session.hpp"
#include "parley/component/descriptor.hpp"

namespace parley::bench {

/// Lets the jobs of a comparison take turns, one benchmark at a time, so that they meet the same
/// placement. Between turns both ranks sleep on a pipe. `paced_job` is the other side.
class turns {
 public:
  static constexpr std::string_view option = "--turns";
  enum class word : char { run = 'r', skip = 's' };

  /// Takes `--turns PIPE_TO_READ PIPE_TO_WRITE` off the front of `arguments`, if it is there.
  explicit turns(std::span<char*>& arguments);

  /// Says that the last turn is over, waits for the next, and tells whether to run it. Both ranks
  /// call it before each benchmark, and before they end. Without `--turns` it gives true at once.
  bool wait(session* pair) const;

 private:
  detail::descriptor words_;
  detail::descriptor arrivals_;
};

}  // namespace parley::bench
