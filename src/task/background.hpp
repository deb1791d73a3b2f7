#pragma once

#include "group/lane_context.hpp"

namespace parley::detail {

/// Runs what is due `on(background)`, and ends that thread, if there is one. Without the lane.
void stop_background();

/// What runs there could use any lane.
class background_service final : public service {
 public:
  explicit background_service(lane_context& /*context*/) {}
  [[nodiscard]] bool has_running_code() const override;
};

}  // namespace parley::detail
