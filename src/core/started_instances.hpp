#pragma once

#include <algorithm>
#include <vector>

#include "parley/component/component.hpp"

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

  void wind_down() {
    for (instance* each : newest_first_) each->wind_down();
  }

  [[nodiscard]] bool are_idle() const {
    return std::all_of(newest_first_.begin(), newest_first_.end(),
                       [](const instance* each) { return each->is_idle(); });
  }

  void stop_all() {
    while (!newest_first_.empty()) stop(*newest_first_.front());
  }

 private:
  std::vector<instance*> newest_first_;
};

}  // namespace parley::detail
