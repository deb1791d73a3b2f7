#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "parley/component/finding.hpp"

namespace parley::detail {

class instance;

/// What the data plane needs of the control plane. Any thread may call it. Only `open` and `abort`
/// block, so the others may be called with a lane held. `origin` is `framework/component`.
class control {
 public:
  virtual void log(std::string_view origin, int verbosity, std::string line) = 0;

  /// Something that matters to a component in use: one warning for the job.
  virtual void report(std::string_view origin, finding found) = 0;

  /// The component is about to carry its first traffic to `peer`.
  virtual void used(std::string_view origin, int peer) = 0;

  /// `peer` cannot be reached any more. Leave its operations pending: `messaging::lose` follows, or
  /// the job ends. Ignored once the ranks are closing their connections.
  virtual void lost(std::string_view origin, int peer, finding cause) = 0;

  /// `peer` has not answered a new connection in time. It is lost only if it has been running for
  /// most of the time since the last such call, so go on trying.
  virtual void unanswered(std::string_view origin, int peer, finding cause) = 0;

  /// Prints `cause` as an error, unless it is empty, and ends the job.
  [[noreturn]] virtual void abort(int status, finding cause) = 0;

  /// A reference to a framework, which opens with its first and closes with its last. Collective
  /// when it opens. Throws `failure`. Take and release it without a lane.
  virtual std::shared_ptr<instance> open(std::string_view framework) = 0;

 protected:
  ~control() = default;
};

}  // namespace parley::detail
