#include "messaging/messaging.hpp"

namespace parley::detail {

void messaging::deliver_active(std::size_t channel, int source, bytes_view part, bool is_last) {
  std::vector<std::byte> whole;
  if (!is_last || unfinished_.contains(source)) {
    std::vector<std::byte>& so_far = unfinished_[source];
    so_far.insert(so_far.end(), part.begin(), part.end());
    if (!is_last) return;
    whole = std::move(unfinished_.extract(source).mapped());
    part = whole;
  }
  if (channel < handlers_.size() && handlers_[channel]) handlers_[channel](source, part);
}

}  // namespace parley::detail
