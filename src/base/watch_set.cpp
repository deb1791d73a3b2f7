#include "parley/component/watch_set.hpp"

#include <array>
#include <span>

namespace parley::detail {

watch_set::watch_set() : epoll_(checked(epoll_create1(EPOLL_CLOEXEC), "epoll_create1")) {}

void watch_set::watch(int number, descriptor_handler& handler, std::uint32_t epoll_events) {
  epoll_event wanted{.events = epoll_events, .data = {.fd = number}};
  const int change = handlers_.contains(number) ? EPOLL_CTL_MOD : EPOLL_CTL_ADD;
  checked(epoll_ctl(epoll_.get(), change, number, &wanted), "epoll_ctl");
  handlers_[number] = &handler;
}

void watch_set::forget(int number) noexcept {
  if (handlers_.erase(number) != 0) epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, number, nullptr);
}

int watch_set::dispatch() {
  std::array<epoll_event, 64> events;
  const int ready = epoll_wait(epoll_.get(), events.data(), events.size(), 0);
  if (ready <= 0) return 0;
  for (const epoll_event event : std::span(events).first(static_cast<std::size_t>(ready))) {
    // An earlier handler may have made this descriptor's handler go away.
    const int number = event.data.fd;
    const auto found = handlers_.find(number);
    if (found != handlers_.end()) found->second->on_ready(event.events);
  }
  return ready;
}

}  // namespace parley::detail
