#pragma once

#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>

#include <deque>
#include <vector>

#include "transport/libfabric/module/log_route.hpp"
#include "transport/libfabric/module/provider.hpp"

namespace parley::detail::libfabric {

/// The context of one operation. The provider may write to its start until that completes.
struct work {
  enum class kind : std::uint8_t { receive, send, piece };

  fi_context2 providers{};
  kind what = kind::send;
  int peer = 0;
  std::byte* buffer = nullptr;  ///< Of a packet.
  void* registration = nullptr;
  std::uint64_t copy = 0;  ///< The number of the one that a piece belongs to.
};

/// A reliable datagram endpoint, with its queue of completions and its buffers. It keeps the rules
/// that its provider has set. All calls but the first and the last come with the lane held.
class endpoint {
 public:
  /// It fits the size up to which `ofi_rxm` needs no rendezvous of its own.
  static constexpr std::size_t buffer_size = std::size_t{16} << 10U;

  /// Throws `failure`.
  endpoint(const domain& wanted, bool may_sleep, const reporter& log, std::size_t peers);
  endpoint(const endpoint&) = delete;
  endpoint& operator=(const endpoint&) = delete;
  ~endpoint();

  [[nodiscard]] const fi_info& terms() const noexcept { return *terms_; }
  [[nodiscard]] fid_ep* get() const noexcept { return endpoint_.get(); }
  [[nodiscard]] fid_cq* completions() const noexcept { return completions_.get(); }

  /// -1 if the provider cannot wake a sleeper.
  [[nodiscard]] int wake_descriptor() const noexcept { return wake_descriptor_; }

  /// Whether that will tell of the next event.
  [[nodiscard]] bool try_arm() const noexcept;

  [[nodiscard]] std::string address() const;

  /// Throws `failure`.
  fi_addr_t add_peer(const std::string& address);

  // Memory.

  [[nodiscard]] bool registers_local_memory() const noexcept { return demands(FI_MR_LOCAL); }

  /// Otherwise registering costs next to nothing.
  [[nodiscard]] bool pins_memory() const noexcept { return demands(FI_MR_ALLOCATED); }

  /// Null if the provider refuses.
  handle<fid_mr> register_memory(bytes_view memory, std::uint64_t access) noexcept;

  /// How a peer names `place`, in a region that begins at `start`. Its address is never zero.
  [[nodiscard]] remote_memory publish(const std::byte* place, const std::byte* start,
                                      fid_mr& region) const noexcept;

  /// The address that the provider takes for one that was published.
  [[nodiscard]] std::uint64_t target_of(remote_memory published) const noexcept {
    return published.address - (demands(FI_MR_VIRT_ADDR) ? 0 : first_offset);
  }

  // Buffers.

  /// One with a buffer; null if no more can be had.
  work* take_buffer();
  void give_back(work& unused) { free_.push_back(&unused); }

  /// Returns zero, or libfabric's negative error number.
  [[nodiscard]] ssize_t post_receive(work& into) const noexcept {
    return fi_recv(get(), into.buffer, buffer_size, into.registration, FI_ADDR_UNSPEC, &into);
  }

  /// What to tell the user when the step `action` gave the negative error number `error`.
  [[nodiscard]] finding fault(ssize_t error, std::string_view action) const;

 private:
  static constexpr std::uint64_t first_offset = 4096;

  struct slab {
    std::unique_ptr<std::byte[]> memory;
    handle<fid_mr> region;
  };

  [[nodiscard]] bool demands(int rule) const noexcept {
    return (terms_->domain_attr->mr_mode & rule) != 0;
  }
  void check(ssize_t result, std::string_view action) const;
  void open_completions(bool with_descriptor);

  log_route log_;
  handle<fi_info> terms_;
  handle<fid_fabric> fabric_;
  handle<fid_domain> domain_;
  std::vector<slab> slabs_;
  std::deque<work> packets_;
  std::vector<work*> free_;
  handle<fid_av> peers_;
  handle<fid_cq> completions_;
  handle<fid_ep> endpoint_;
  int wake_descriptor_ = -1;
  std::uint64_t last_key_ = 0;
};

}  // namespace parley::detail::libfabric
