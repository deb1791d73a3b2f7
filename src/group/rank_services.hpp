#pragma once

#include <memory>

#include "messaging/messaging.hpp"
#include "parley/component/lane.hpp"

namespace parley::detail {

namespace calls {
class service;
}

class window_service;

/// The layers in which the operations of one lane wait.
struct rank_services {
  std::shared_ptr<lane> home;
  messaging* engine;  ///< Until the runtime stops its components.
  std::shared_ptr<window_service> windows;
  std::shared_ptr<calls::service> calls;
};

}  // namespace parley::detail
