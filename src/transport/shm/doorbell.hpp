#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "core/component.hpp"
#include "core/descriptor.hpp"

namespace parley::detail::shm {

/// One datagram socket for each rank, through which the others on its host wake it and hand it
/// their rings. It has an abstract name, which anyone on the host can reach, so it accepts only
/// the same user with the job's key.
class doorbell {
 public:
  /// A peer's new ring.
  struct handover {
    int peer;
    pid_t process;    ///< Zero if it lies outside this process's namespace.
    descriptor file;  ///< Empty if this process had no descriptor left for it.
  };

  /// Throws `std::system_error`.
  doorbell(const job& ranks, reporter log);

  [[nodiscard]] int get() const noexcept { return socket_.get(); }
  [[nodiscard]] std::string address() const;
  void set_addresses(address_book addresses) { addresses_ = std::move(addresses); }

  /// Wakes `peer`, and gives it `file` if there is one. If the kernel has no room, it is owed.
  void ring(int peer, descriptor file = {});
  [[nodiscard]] bool owes() const noexcept { return !owed_.empty(); }
  void pay_what_is_owed();

  /// Takes datagrams until one has a ring, or none is left.
  std::optional<handover> answer();

 private:
  struct call {
    int peer;
    descriptor file;
  };

  bool try_send(const call& due);

  const job& ranks_;
  reporter log_;
  descriptor socket_;
  address_book addresses_;
  std::vector<call> owed_;
};

}  // namespace parley::detail::shm
