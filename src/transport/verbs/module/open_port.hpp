#pragma once

#include <cerrno>
#include <cstdint>
#include <string_view>

#include "parley/component/bytes.hpp"
#include "transport/verbs/entry.hpp"
#include "transport/verbs/module/handle.hpp"
#include "transport/verbs/module/wire.hpp"

namespace parley::detail::verbs {

/// An opened device with one of its ports, a GID and a protection domain.
class open_port {
 public:
  /// Throws `failure`.
  open_port(rdma_port surveyed, const tuning& tuned);

  [[nodiscard]] const rdma_port& about() const noexcept { return about_; }
  [[nodiscard]] std::uint8_t number() const noexcept {
    return static_cast<std::uint8_t>(about_.number);
  }
  [[nodiscard]] ibv_context* context() const noexcept { return context_.get(); }
  [[nodiscard]] ibv_pd* domain() const noexcept { return domain_.get(); }
  [[nodiscard]] std::uint32_t gid_index() const noexcept { return gid_.gid_index; }
  [[nodiscard]] std::uint16_t partition_index() const noexcept { return partition_index_; }
  [[nodiscard]] const ibv_device_attr& limits() const noexcept { return device_; }
  [[nodiscard]] bool shares_receives() const noexcept { return device_.max_srq > 0; }

  /// The flag for memory whose contents nobody reads before a completion.
  [[nodiscard]] unsigned relaxed() const noexcept {
    return tuned_.relaxes_ordering ? unsigned{IBV_ACCESS_RELAXED_ORDERING} : 0U;
  }

  [[nodiscard]] bool has_atomics() const noexcept { return device_.atomic_cap != IBV_ATOMIC_NONE; }

  /// All that the device lets a peer do. Each piece of memory allows its own part of that.
  [[nodiscard]] unsigned remote_access() const noexcept {
    return IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE |
           (has_atomics() ? unsigned{IBV_ACCESS_REMOTE_ATOMIC} : 0U);
  }

  /// The fields of an address that the hardware decides.
  [[nodiscard]] port_address address() const;
  [[nodiscard]] ibv_ah_attr route_to(const port_address& peer) const;

  /// Pins `memory` and registers it. Null, with `errno` set, if that is refused.
  [[nodiscard]] handle<ibv_mr> pin(bytes_view memory, unsigned access) const noexcept;

  /// What to tell the user when the step `action` gave the error number `error`.
  [[nodiscard]] finding fault(int error, std::string_view action) const;

  /// Throws that as a `failure`, unless `error` is zero.
  void check(int error, std::string_view action) const {
    if (error != 0) throw failure(fault(error, action));
  }

  /// The same for a step that makes an object.
  template <class Object>
  handle<Object> own(Object* made, std::string_view action) const {
    if (made == nullptr) check(errno != 0 ? errno : EIO, action);
    return handle<Object>{made};
  }

 private:
  [[nodiscard]] handle<ibv_context> open_device() const;
  [[nodiscard]] ibv_gid_entry choose_gid(int wanted) const;
  [[nodiscard]] std::uint16_t find_partition(std::uint16_t wanted) const;

  rdma_port about_;
  tuning tuned_;
  handle<ibv_context> context_;
  handle<ibv_pd> domain_;
  ibv_device_attr device_{};
  ibv_port_attr port_{};
  ibv_gid_entry gid_{};
  std::uint16_t partition_index_ = 0;
};

}  // namespace parley::detail::verbs
