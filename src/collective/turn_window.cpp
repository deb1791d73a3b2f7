#include "collective/turn_window.hpp"

#include "reactor/lane.hpp"

namespace parley::detail {

operation* turn_window::hold(std::uint64_t number, lane& home) {
  auto entry = std::make_unique<operation>(&home);
  held_.push_back({number, entry.get()});
  return entry.release();
}

void turn_window::admit(const call_log& log, errc failure) noexcept {
  if (std::exchange(is_admitting_, true)) return;
  for (;;) {
    const std::uint64_t next = first_held(log);
    if (next >> block_bits != open_block_ && running_in(next) > 0) break;
    open_block_ = next >> block_bits;
    if (held_.empty()) {
      is_full_ = false;
      break;
    }
    operation& entry = *held_.front().entry;
    held_.pop_front();
    enter(next);
    entry.home->complete(entry, failure);
  }
  is_admitting_ = false;
}

}  // namespace parley::detail
