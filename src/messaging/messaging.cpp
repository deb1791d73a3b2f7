#include "messaging/messaging.hpp"

#include "parley/component/lane.hpp"

namespace parley::detail {

messaging::messaging(const activation& given) : traffic_(given.home.number(), given.ranks.size) {}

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
