#pragma once

namespace parley::detail {

/// Runs what is due `on(background)`, and ends that thread, if there is one. Without the lane.
void stop_background();

/// Whether nothing runs or is due there.
bool is_background_idle();

}  // namespace parley::detail
