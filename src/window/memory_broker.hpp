#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "platform/doorbell.hpp"
#include "reactor/lane.hpp"

namespace parley::detail {

/// Passes the files of allocated windows between the ranks of a host. Each is labelled with what
/// its receiver calls the window, so several windows can be made at once. Use it with the lane
/// held.
class memory_broker final : private event_source, private descriptor_handler {
 public:
  /// Throws `std::system_error`.
  memory_broker(lane& home, const job& ranks, reporter log);
  memory_broker(const memory_broker&) = delete;
  memory_broker& operator=(const memory_broker&) = delete;
  ~memory_broker();

  [[nodiscard]] const std::string& address() const noexcept { return address_; }

  /// An empty `file` tells the peer that there will be none.
  void give(int peer, const std::string& address, std::uint64_t label, const descriptor& file);

  /// Borrows `file`, and fills it by the time that the result completes.
  operation* await(std::uint64_t label, descriptor& file);
  void give_up(std::uint64_t label, errc cause) noexcept;

 private:
  struct awaited {
    operation* arrival;
    descriptor* file;
  };

  int poll() override;
  duration arm() override;
  void on_ready(std::uint32_t /*epoll_events*/) override { poll(); }

  lane& lane_;
  doorbell bell_;
  std::string address_;
  std::map<int, std::string> addresses_;
  std::map<std::uint64_t, awaited> awaited_;
  std::map<std::uint64_t, descriptor> early_;
};

}  // namespace parley::detail
