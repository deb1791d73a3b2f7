#pragma once

#include <vector>

#include "base/intrusive_list.hpp"
#include "parley/component/transport.hpp"
#include "window/requests.hpp"

namespace parley::detail {

/// What the components that reach unmapped parts have in common: each access goes directly if the
/// component can do that, and otherwise as a request; and a flush waits for both kinds.
class remote_route : public window_route {
 public:
  [[nodiscard]] bool has_device_atomics() const final { return has_device_atomics_; }
  operation* begin(int rank, const access& wanted) final;
  operation* flush(int rank) final;
  [[nodiscard]] bool is_idle() const final { return incomplete_ == 0; }
  [[nodiscard]] bool is_busy_with(int rank) const final {
    return targets_[static_cast<std::size_t>(rank)].incomplete.first != nullptr;
  }
  void lose(int rank, errc cause) final;

 protected:
  remote_route(lane& home, const window_plan& plan);

  /// For `start` and `stop`.
  void join(request_exchange& requests, bool with_device_atomics);
  void leave();

  /// As `link::access`, but `wanted.remote.address` is an offset in the part.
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
    window_member member;
    intrusive_list<transfer> incomplete = {};  ///< In the order of their start.
    bool has_requested_writes = false;
    bool has_direct_writes = false;
    errc failed_write{};
    errc loss{};
  };

  transfer& open(int rank, bool is_flush);
  bool go_directly(transfer& made, int rank, const direct_access& wanted);
  void use_device(transfer& made, int rank, const access& wanted);
  void ask(transfer& made, const access& wanted);
  void settle(transfer& ended) noexcept;
  static void end_all(target& to, errc cause) noexcept;

  lane& lane_;
  std::vector<target> targets_;
  std::uint64_t own_id_;
  writable_bytes memory_;
  const attached_memory* attached_;
  request_exchange* requests_ = nullptr;
  bool has_device_atomics_ = false;
  std::size_t incomplete_ = 0;
};

}  // namespace parley::detail
