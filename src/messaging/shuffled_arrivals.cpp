#include "messaging/shuffled_arrivals.hpp"

#include <algorithm>

#include "base/shuffle.hpp"

namespace parley::detail {

void shuffled_arrivals::start() {
  if (!shuffle::is_on()) return;
  is_holding_ = true;
  wants_poll = false;
  home_.counts().listeners |= lane_counts::shuffle;
  home_.add(*this);
}

void shuffled_arrivals::wind_down() {
  release_until(clock::time_point::max());
  is_holding_ = false;
}

void shuffled_arrivals::stop() {
  is_holding_ = false;
  held_.clear();
  home_.remove(*this);
}

void shuffled_arrivals::hold(int source, stream within, std::function<void()> deliver) {
  sender& from = senders_[source];
  stream_state& own = from.streams[within];
  const duration delay =
      shuffle::delay(shuffle::point::arrival, {static_cast<std::uint64_t>(home_.number()),
                                               static_cast<std::uint64_t>(source),
                                               static_cast<std::uint64_t>(within), own.count++});
  own.last_due = std::max({clock::now() + delay, own.last_due,
                           within == notices ? from.last_due : from.streams[notices].last_due});
  from.last_due = std::max(from.last_due, own.last_due);
  held_.emplace(own.last_due, arrival{source, std::move(deliver)});
  wants_poll = true;
}

// A delivery may lose a peer, and so change what is held.
void shuffled_arrivals::release(int source) {
  for (;;) {
    const auto next =
        std::ranges::find_if(held_, [&](const auto& each) { return each.second.source == source; });
    if (next == held_.end()) return;
    held_.extract(next).mapped().deliver();
  }
}

int shuffled_arrivals::release_until(clock::time_point limit) {
  int count = 0;
  for (; !held_.empty() && held_.begin()->first <= limit; ++count)
    held_.extract(held_.begin()).mapped().deliver();
  wants_poll = !held_.empty();
  return count;
}

duration shuffled_arrivals::arm() {
  return held_.empty() ? no_limit
                       : std::max<duration>(held_.begin()->first - clock::now(), duration::zero());
}

}  // namespace parley::detail
