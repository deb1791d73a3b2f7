#include "run/waiter.hpp"

#include <algorithm>
#include <climits>

#include "parley/component/descriptor.hpp"

namespace parley::tool {

void waiter::when_ready(int descriptor, short events, std::function<void()> react) {
  if (descriptor < 0) return;
  watched_.push_back({.fd = descriptor, .events = events});
  reactions_.push_back(std::move(react));
}

void waiter::wake_by(clock::time_point moment) {
  alarm_ = std::min(moment, alarm_.value_or(moment));
}

void waiter::wait() {
  const auto sleep = [&] {
    int timeout = -1;
    if (alarm_) {
      const auto left = std::chrono::ceil<std::chrono::milliseconds>(*alarm_ - clock::now());
      timeout = static_cast<int>(std::clamp<std::int64_t>(left.count(), 0, INT_MAX));
    }
    return ::poll(watched_.data(), watched_.size(), timeout);
  };
  detail::checked(detail::uninterrupted(sleep), "poll");
  for (std::size_t index = 0; index < watched_.size(); ++index) {
    if (watched_[index].revents != 0) reactions_[index]();
  }
}

}  // namespace parley::tool
