#pragma once

#include "platform/registration_cache.hpp"
#include "transport/verbs/module/open_port.hpp"

namespace parley::detail::verbs {

using registration = std::shared_ptr<ibv_mr>;

/// Pins memory for a port. Any thread may call it. Both calls give null, with `errno` set, if that
/// fails even with the cache emptied.
class pinner {
 public:
  pinner(const open_port& port, std::size_t cache_limit)
      : cache(cache_limit,
              [this](bytes_view pages) {
                return registration{pin(pages, for_all_uses | port_.relaxed())};
              }),
        port_(port) {}

  /// For reads by this device and by peers, and if `is_written` for writes by this device.
  registration for_transfer(bytes_view memory, bool is_written) {
    if (auto known = cache.find_or_add(memory).region)
      return std::static_pointer_cast<ibv_mr>(known);
    return pin(memory,
               (is_written ? for_all_uses : unsigned{IBV_ACCESS_REMOTE_READ}) | port_.relaxed());
  }

  /// Not through the cache.
  handle<ibv_mr> pin(bytes_view memory, unsigned access) {
    if (handle<ibv_mr> region = port_.pin(memory, access); region || errno != ENOMEM) return region;
    cache.clear();
    return port_.pin(memory, access);
  }

  registration_cache cache;

 private:
  static constexpr unsigned for_all_uses = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ;

  const open_port& port_;
};

}  // namespace parley::detail::verbs
