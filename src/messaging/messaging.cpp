#include "messaging/messaging.hpp"

namespace parley::detail {
namespace {

std::vector<std::byte> kept_bytes(bytes_view passing) { return {passing.begin(), passing.end()}; }

}  // namespace

messaging::messaging(const activation& given, flow_control::terms credit)
    : lane_(lane::of(given.home)),
      traffic_(lane_.number(), lane_.counts(), given.ranks.size, !given.ranks.is_joint()),
      flow_(lane_, matcher_, *this, std::move(credit), given.ranks.size) {}

// It must not overtake one that took the component's way.
bool messaging::try_send_to_self(match_key to, const const_buffer_view& data) {
  const traffic_log::peer_traffic& own = traffic_.with(to.peer);
  // A message that waits for credit takes more memory than the copy of a short one.
  const std::size_t most = data.size <= message_overhead ? flow_.limit() : flow_.window();
  const bool may_keep =
      data.size <= largest_eager && matcher_.bytes_held() + data.size + message_overhead <= most;
  return own.sent.messages == own.received.messages && matcher_.on_own(to, data, may_keep);
}

void messaging::hold_eager(match_key key, bytes_view payload) {
  shuffled_.hold(key.peer, key.context,
                 [this, key, kept = kept_bytes(payload)] { match_eager(key, kept); });
}

void messaging::on_announced(match_key key, std::size_t size, bytes_view ticket,
                             bool lacks_credit) {
  if (!shuffled_.is_holding()) return match_announced(key, size, ticket, lacks_credit);
  shuffled_.hold(key.peer, key.context, [=, this, kept = kept_bytes(ticket)] {
    match_announced(key, size, kept, lacks_credit);
  });
}

void messaging::match_announced(match_key key, std::size_t size, bytes_view ticket,
                                bool lacks_credit) {
  matcher_.on_announced(key, size, ticket,
                        lacks_credit ? matcher::delay::lacks_credit : matcher::delay::by_choice);
  if (lacks_credit && matcher_.is_stalled(key.peer)) flow_.note_stall(key.peer);
}

std::vector<open_transfer> messaging::open_transfers() const {
  std::vector<open_transfer> all = own_transfers();
  if (matcher_.devices != nullptr) matcher_.devices->list_transfers(all);
  return all;
}

void messaging::collect_active(std::size_t channel, int source, bytes_view part, bool is_last) {
  std::vector<std::byte> whole;
  if (!is_last || unfinished_.contains(source)) {
    std::vector<std::byte>& so_far = unfinished_[source];
    so_far.insert(so_far.end(), part.begin(), part.end());
    if (!is_last) return;
    whole = std::move(unfinished_.extract(source).mapped());
    part = whole;
  }
  if (!shuffled_.is_holding()) return run_handler(channel, source, part);
  const bool is_function = channel == static_cast<std::size_t>(active_channel::function);
  shuffled_.hold(source, is_function ? shuffled_arrivals::functions : shuffled_arrivals::notices,
                 [=, this, kept = kept_bytes(part)] { run_handler(channel, source, kept); });
}

}  // namespace parley::detail
