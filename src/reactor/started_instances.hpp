#pragma once

#include <algorithm>
#include <vector>

#include "parley/component/component.hpp"
#include "parley/detail/future_base.hpp"

namespace parley::detail {

/// The instances that have started on a lane and not yet stopped. Use it with that lane held. They
/// end in the reverse order of their start, so a layer ends before the ones that it rests on.
class started_instances {
 public:
  void start(instance& made, const address_book& addresses) {
    made.start(addresses);
    newest_first_.insert(newest_first_.begin(), &made);
  }

  /// Does nothing unless it has started and not stopped.
  void stop(instance& made) {
    if (std::erase(newest_first_, &made) != 0) made.stop();
  }

  /// Winds them all down. The future is ready once they are idle, or is cancelled with its end.
  future_base drain(lane& home);

  void stop_all() {
    while (!newest_first_.empty()) stop(*newest_first_.front());
  }

 private:
  std::vector<instance*> newest_first_;
};

}  // namespace parley::detail
