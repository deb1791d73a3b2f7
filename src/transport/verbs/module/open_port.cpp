#include "transport/verbs/module/open_port.hpp"

#include <endian.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <netinet/in.h>

#include <algorithm>
#include <bit>
#include <system_error>
#include <vector>

namespace parley::detail::verbs {
namespace {

/// Higher is better. RoCE v2 crosses routers, but not from a link-local address.
int merit(const ibv_gid_entry& entry) {
  if (entry.gid_type != IBV_GID_TYPE_ROCE_V2) return 0;
  const auto address = std::bit_cast<in6_addr>(entry.gid);
  if (IN6_IS_ADDR_V4MAPPED(&address)) return 3;
  return IN6_IS_ADDR_LINKLOCAL(&address) ? 1 : 2;
}

const char* remedy_for(int error) {
  switch (error) {
    case ENOMEM: return "raise the locked-memory limit (ulimit -l unlimited)";
    case EACCES:
    case EPERM: return "give this user access to /dev/infiniband";
    case ETIMEDOUT:
    case ENETUNREACH:
    case EHOSTUNREACH:
      return "choose addresses that reach each other: transport.verbs.devices, .port, .gid_index";
    default: return "check the device with ibv_devinfo and dmesg, or set transport=^verbs";
  }
}

}  // namespace

open_port::open_port(rdma_port surveyed, const tuning& tuned)
    : about_(std::move(surveyed)), tuned_(tuned) {
  // Before Linux 5.12, a fork would take pinned pages from under the device.
  if (ibv_is_fork_initialized() == IBV_FORK_DISABLED) ibv_fork_init();
  context_ = open_device();
  check(ibv_query_device(context(), &device_), "query the device");
  check(ibv_query_port(context(), number(), &port_), "query the port");
  gid_ = choose_gid(tuned.gid_index);
  if (tuned.partition_key != 0) partition_index_ = find_partition(tuned.partition_key);
  domain_ = own(ibv_alloc_pd(context()), "make a protection domain");
}

handle<ibv_context> open_port::open_device() const {
  int count = 0;
  const handle<ibv_device*> list{ibv_get_device_list(&count)};
  for (ibv_device* device : std::span{list.get(), list ? static_cast<std::size_t>(count) : 0}) {
    if (about_.device == ibv_get_device_name(device)) {
      return own(ibv_open_device(device), "open the device");
    }
  }
  throw failure(
      {.code = "verbs.no_provider",
       .reason = fmt::format("the kernel has {}, but libibverbs does not list it", about_.device),
       .remedy = "install its provider (ibverbs-providers, or the vendor's package)"});
}

ibv_gid_entry open_port::choose_gid(int wanted) const {
  // The table has the valid entries of all the device's ports.
  std::vector<ibv_gid_entry> table(static_cast<std::size_t>(port_.gid_tbl_len) *
                                   device_.phys_port_cnt);
  const auto count = ibv_query_gid_table(context(), table.data(), table.size(), 0);
  if (count < 0) check(static_cast<int>(-count), "read the GID table");
  table.resize(static_cast<std::size_t>(count));
  std::erase_if(table, [&](const ibv_gid_entry& entry) {
    return entry.port_num != number() || entry.gid_index > UINT8_MAX ||
           (wanted >= 0 && static_cast<int>(entry.gid_index) != wanted);
  });
  if (table.empty()) {
    throw failure({.code = "verbs.no_gid",
                   .reason = fmt::format("{} has no GID{}", about_.name(),
                                         wanted >= 0 ? fmt::format(" at index {}", wanted) : ""),
                   .remedy = wanted >= 0
                                 ? "set transport.verbs.gid_index to one that ibv_devinfo -v shows"
                                 : "give its network interface an IP address"});
  }
  return *std::max_element(table.begin(), table.end(), [](const auto& left, const auto& right) {
    return merit(left) < merit(right);
  });
}

// A port may be in a partition both as a full and as a limited member. Two limited ones cannot
// talk.
std::uint16_t open_port::find_partition(std::uint16_t wanted) const {
  std::vector<std::uint16_t> keys(port_.pkey_tbl_len);
  for (std::size_t index = 0; index < keys.size(); ++index) {
    if (ibv_query_pkey(context(), number(), static_cast<int>(index), &keys[index]) != 0) break;
    keys[index] = be16toh(keys[index]);
  }
  for (const unsigned key : {wanted | (partition_mask + 1U), unsigned{wanted}}) {
    const auto found = std::ranges::find(keys, key);
    if (found != keys.end()) return static_cast<std::uint16_t>(found - keys.begin());
  }
  std::erase_if(keys, [](std::uint16_t key) { return (key & partition_mask) == 0; });
  throw failure({.code = "verbs.no_partition",
                 .reason = fmt::format("{} is not in partition {:#x}, only in {:#x}", about_.name(),
                                       wanted, fmt::join(keys, ", ")),
                 .remedy = "set transport.verbs.partition_key to one of those"});
}

port_address open_port::address() const {
  const int reads = std::min({device_.max_qp_rd_atom, device_.max_qp_init_rd_atom, 16});
  return {.gid = std::bit_cast<std::array<std::uint8_t, 16>>(gid_.gid),
          .largest_message = port_.max_msg_sz,
          .lid = port_.lid,
          .mtu = static_cast<std::uint8_t>(port_.active_mtu),
          .reads_in_flight = static_cast<std::uint8_t>(reads)};
}

ibv_ah_attr open_port::route_to(const port_address& peer) const {
  ibv_ah_attr route{.dlid = peer.lid, .sl = tuned_.service_level, .port_num = number()};
  if (port_.link_layer == IBV_LINK_LAYER_ETHERNET || (port_.flags & IBV_QPF_GRH_REQUIRED) != 0) {
    route.is_global = 1;
    route.grh = {.dgid = std::bit_cast<ibv_gid>(peer.gid),
                 .sgid_index = static_cast<std::uint8_t>(gid_.gid_index),
                 .hop_limit = UINT8_MAX,
                 .traffic_class = tuned_.traffic_class};
  }
  return route;
}

handle<ibv_mr> open_port::pin(bytes_view memory, unsigned access) const noexcept {
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): `access` decides who may write.
  auto* const start = const_cast<std::byte*>(memory.data());
  // This call drops relaxed ordering where the device lacks it.
  return handle<ibv_mr>{ibv_reg_mr_iova2(domain(), start, memory.size(),
                                         std::bit_cast<std::uintptr_t>(start), access)};
}

finding open_port::fault(int error, std::string_view action) const {
  return {.code = "verbs.device_error",
          .reason = fmt::format("{}: cannot {}: {}", about_.name(), action,
                                std::generic_category().message(error)),
          .remedy = remedy_for(error)};
}

}  // namespace parley::detail::verbs
