#pragma once

#include <vector>

#include "base/intrusive_list.hpp"
#include "parley/component/transport.hpp"
#include "window/requests.hpp"

namespace parley::detail {

/// For a copy by the kernel, which ends at once.
struct no_observer final : copy_observer {
  void on_copied(bool /*succeeded*/) override {}
};

/// What the components that reach unmapped parts have in common: each access goes directly if the
/// component can do that and it pays, and otherwise as a request; and a flush waits for both kinds.
class remote_route : public window_route {
 public:
  [[nodiscard]] bool has_device_atomics() const final { return has_device_atomics_; }
  operation* begin(int rank, const access& wanted) final;
  operation* flush(int rank, completion wanted) final;
  const std::vector<int>& targets_in_use() final;
  [[nodiscard]] bool needs_flush(int rank) const final {
    return targets_[static_cast<std::size_t>(rank)].needs_flush();
  }
  [[nodiscard]] bool is_idle() const final { return incomplete_ == 0; }
  [[nodiscard]] bool is_busy_with(int rank) const final {
    return targets_[static_cast<std::size_t>(rank)].incomplete.first != nullptr;
  }
  void lose(int rank, errc cause) final;

 protected:
  /// Who does a direct put or get.
  enum class direct_way : std::uint8_t { none, kernel, device };

  remote_route(lane& home, const window_plan& plan);

  /// For `start` and `stop`. With `precedes_messages`, a request that has left arrives before any
  /// message that is sent later.
  void join(request_exchange& requests, bool with_device_atomics, bool precedes_messages);
  void leave();

  /// Asked once for a rank, at the first access.
  virtual direct_way way_to(int rank) = 0;

  /// As `link::access`, but `wanted.remote.address` is an offset in the part. The kernel's copies
  /// end at once.
  virtual direct_access::outcome try_directly(int rank, direct_access wanted,
                                              copy_observer& observer) = 0;

  /// For a component whose direct writes end before they have taken effect. Returns true if it will
  /// tell the observer once they all have.
  virtual bool confirm_writes(int /*rank*/, copy_observer& /*observer*/) { return false; }

  /// Ends the direct accesses to a lost rank. Returns false if their observers will still be told.
  virtual bool cut_off(int rank) = 0;

  [[nodiscard]] int size() const noexcept { return static_cast<int>(targets_.size()); }
  [[nodiscard]] int job_rank(int rank) const noexcept {
    return targets_[static_cast<std::size_t>(rank)].member.job_rank;
  }

 private:
  class transfer;

  struct target {
    [[nodiscard]] bool needs_flush() const noexcept {
      return incomplete.first != nullptr || has_requested_writes || has_direct_writes ||
             failed_write != errc{};
    }

    window_member member;
    int rank;
    direct_way way = direct_way::none;
    bool is_listed = false;
    bool has_requested_writes = false;
    bool has_direct_writes = false;
    errc failed_write{};
    errc loss{};
    request_exchange::partner* partner = nullptr;  ///< Null before the first request.
    intrusive_list<transfer> incomplete = {};      ///< In the order of their start.
    bool is_known = false;                         ///< `way` is set.
  };

  request_exchange::partner& partner_of(target& to);
  void enlist(target& to);
  transfer& open(target& to, const access& wanted);

  operation* begin_on_host(target& to, const access& wanted);
  [[nodiscard]] bool may_use_kernel(const target& to, const access& wanted) const;
  operation* use_kernel(target& to, const access& wanted);
  operation* share_copy(target& to, const access& wanted);

  operation* copy_by_device(target& to, const access& wanted);
  operation* update_by_device(target& to, const access& wanted);
  bool go_directly(transfer& made, const direct_access& wanted);

  operation* begin_request(target& to, const access& wanted, std::size_t position = 0);
  operation* submit(transfer& made);
  void ask(transfer& made);

  void settle(transfer& ended) noexcept;
  static void end_all(target& to, errc cause) noexcept;

  lane& lane_;
  std::vector<target> targets_;
  std::vector<int> in_use_;  // those that are listed, among them all that need a flush
  std::uint64_t own_id_;
  request_exchange::served_part own_;
  const host_control* control_;
  request_exchange* requests_ = nullptr;
  bool has_device_atomics_ = false;
  bool precedes_messages_ = false;
  std::size_t incomplete_ = 0;
};

}  // namespace parley::detail
