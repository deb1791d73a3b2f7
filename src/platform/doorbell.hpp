#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "parley/component/component.hpp"
#include "parley/component/descriptor.hpp"

namespace parley::detail {

/// How the ranks of a host wake each other, and hand each other shared memory.
///
/// Anyone on the host can ring, which only wakes. A handover takes a connection, since only there
/// can its sender see that the receiver is the same user. The receiver also checks the job's key.
class doorbell {
 public:
  /// A file that a peer has sent.
  struct handover {
    int peer;
    pid_t process;    ///< Zero if it lies outside this process's namespace.
    descriptor file;  ///< Empty if this process had no descriptor left for it.
    std::uint64_t label;
  };

  /// Without a `name` it takes a random one. Throws `std::system_error`.
  doorbell(const job& ranks, reporter log, std::string name = {});

  [[nodiscard]] int get() const noexcept { return bell_.get(); }
  [[nodiscard]] const std::string& address() const noexcept { return name_; }
  void set_addresses(address_book addresses) { addresses_ = std::move(addresses); }

  /// From now on a peer that has gone is no loss.
  void expect_end() noexcept { expects_end_ = true; }

  /// Wakes `peer`, and gives it a handover if there is a file or a label. If the kernel has no
  /// room, it is owed.
  void ring(int peer, descriptor file = {}, std::uint64_t label = 0);
  [[nodiscard]] bool owes() const noexcept { return !owed_.empty(); }
  void pay_what_is_owed();

  /// Takes the rings, and returns the next handover. Call it until there is none.
  std::optional<handover> answer();

 private:
  enum class signal_kind : char { wake, accept_handover };

  struct call {
    int peer;
    descriptor file;
    std::uint64_t label;
    bool must_hand_over;
    signal_kind kind;
  };

  // These return an `errno`.
  int hand_over(const call& due) const;
  int kind(const call& due) const;

  bool try_send(call& due);
  void open_door();
  std::optional<handover> take_from(descriptor& visitor) const;

  const job& ranks_;
  reporter log_;
  std::string name_;
  descriptor bell_;
  descriptor door_;
  std::vector<descriptor> visitors_;  // who have connected, and not yet spoken
  bool has_visitors_to_hear_ = false;
  address_book addresses_;
  std::vector<call> owed_;
  bool expects_end_ = false;
};

}  // namespace parley::detail
