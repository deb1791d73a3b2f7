#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "core/component.hpp"
#include "core/descriptor.hpp"

namespace parley::detail {

/// One datagram socket for each rank, through which the others on its host wake it and hand it
/// shared memory. It has an abstract name, which anyone on the host can reach, so it accepts only
/// the same user with the job's key.
class doorbell {
 public:
  /// A file that a peer has sent.
  struct handover {
    int peer;
    pid_t process;    ///< Zero if it lies outside this process's namespace.
    descriptor file;  ///< Empty if this process had no descriptor left for it.
    std::uint64_t label;
  };

  /// Throws `std::system_error`.
  doorbell(const job& ranks, reporter log);

  [[nodiscard]] int get() const noexcept { return socket_.get(); }
  [[nodiscard]] std::string address() const;
  void set_addresses(address_book addresses) { addresses_ = std::move(addresses); }

  /// From now on a peer that has gone is no loss.
  void expect_end() noexcept { expects_end_ = true; }

  /// Wakes `peer`, and gives it a handover if there is a file or a label. If the kernel has no
  /// room, it is owed.
  void ring(int peer, descriptor file = {}, std::uint64_t label = 0);
  [[nodiscard]] bool owes() const noexcept { return !owed_.empty(); }
  void pay_what_is_owed();

  /// Takes datagrams until one is a handover, or none is left.
  std::optional<handover> answer();

 private:
  struct call {
    int peer;
    descriptor file;
    std::uint64_t label;
  };

  bool try_send(const call& due);

  const job& ranks_;
  reporter log_;
  descriptor socket_;
  address_book addresses_;
  std::vector<call> owed_;
  bool expects_end_ = false;
};

}  // namespace parley::detail
