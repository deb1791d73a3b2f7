#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "parley/component/component.hpp"
#include "selection/election.hpp"

namespace parley::detail {

/// Asks for an instance beside those that the job has opened.
struct instance_request {
  std::string component;
  lane* home = nullptr;
  std::shared_ptr<instance> transports = {};  ///< See `activation`.
  bool is_by_name = false;  ///< It has not won a negotiation, so it is probed first.
};

/// The steps of a negotiation that a rank takes alone, for choices that fewer ranks than the whole
/// job agree on. Any thread may call these, without a lane; all but `say` block.
class local_selection {
 public:
  /// Probes are remembered.
  virtual ballot ballot_on(std::string_view framework) = 0;

  /// A new instance, which the caller starts and stops. Throws `failure`.
  virtual std::shared_ptr<instance> make(std::string_view framework, instance_request wanted) = 0;

  /// Prints it, from that verbosity on.
  virtual void say(diagnostic said, int verbosity) = 0;

  /// Returns when all that was said has been printed.
  virtual void flush() = 0;

 protected:
  ~local_selection() = default;
};

}  // namespace parley::detail
