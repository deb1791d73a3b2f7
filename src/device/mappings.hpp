#pragma once

#include <map>
#include <set>
#include <tuple>

#include "device/queue.hpp"
#include "device/wire.hpp"

namespace parley::detail {

/// The allocations that this rank has exported, and those of others that it has mapped. Mapping
/// takes ten times as long as a transfer, so mappings are kept. The lane is held.
///
/// A mapping is found by its allocation's id, so a reused address never finds an old one. But it
/// keeps that memory allocated, and the driver tells nobody of a `cudaFree`. So the owner looks at
/// its exports every few milliseconds, and has the mappings of those that are gone closed.
class device_mappings {
 public:
  device_mappings(lane_context& context, device_queue& queue);

  /// Whether ranks of this host, both with a buffer on a device, may share that.
  [[nodiscard]] bool shares_with(int peer) const noexcept;

  /// Nothing if it cannot be exported. The export stays for as long as `holds` keeps it.
  std::optional<exported_buffer> export_to(int peer, const located_buffer& own,
                                           std::vector<std::shared_ptr<void>>& holds);

  /// Nothing if the driver refuses, as between GPUs that cannot reach each other, or if too many
  /// old mappings cannot be closed yet.
  std::optional<located_buffer> map(int peer, device_context& context,
                                    const exported_buffer& theirs);

  /// A peer's `staging_pool`, pinned here too. Null if that cannot be.
  std::shared_ptr<std::byte> map_staging(int peer, device_context& context,
                                         const arena_address& where, std::size_t size);

  /// That in which the peer's memory was last mapped, or null.
  [[nodiscard]] device_context* context_for(int peer) const;

  [[nodiscard]] std::uint64_t opened() const noexcept { return opened_; }
  [[nodiscard]] std::uint64_t held() const noexcept;

  void lose(int peer);
  void stop() noexcept;

 private:
  struct own_export {
    device_allocation allocation;
    export_handle handle;
    std::set<int> peers;
    clock::time_point last_use;
  };

  struct kept_mapping {
    std::shared_ptr<std::byte> start;  // null if the driver has refused
    std::size_t size;
    std::uint64_t last_use;
  };

  using export_table = std::map<std::uintptr_t, std::shared_ptr<own_export>>;

  export_table::iterator withdraw(export_table::iterator ended);
  void review();
  [[nodiscard]] bool has_full_backlog(const device_context& context) const;
  void evict();

  lane_context& context_;
  device_queue& queue_;
  record_channel<std::uint64_t> withdrawals_;
  review_timer timer_;
  bool shares_device_memory_;
  export_table exports_;  // by address
  std::map<std::tuple<int, std::uint64_t, device_context*>, kept_mapping>
      mappings_;  // by peer and id
  std::map<std::tuple<int, std::uint64_t, device_context*>, std::shared_ptr<std::byte>> stagings_;
  std::map<int, device_context*> last_contexts_;
  std::uint64_t uses_ = 0;
  std::uint64_t opened_ = 0;
};

}  // namespace parley::detail
