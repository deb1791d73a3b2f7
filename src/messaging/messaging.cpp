#include "messaging/messaging.hpp"

namespace parley::detail {

messaging::messaging(const activation& given, flow_control::terms credit)
    : lane_(lane::of(given.home)),
      traffic_(lane_.number(), given.ranks.size),
      flow_(lane_, matcher_, *this, std::move(credit), given.ranks.size) {}

void messaging::on_announced(match_key key, std::size_t size, bytes_view ticket,
                             bool lacks_credit) {
  matcher_.on_announced(key, size, ticket, lacks_credit);
  if (lacks_credit && matcher_.is_stalled(key.peer)) flow_.note_stall(key.peer);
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
  run_handler(channel, source, part);
}

}  // namespace parley::detail
