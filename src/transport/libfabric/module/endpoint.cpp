#include "transport/libfabric/module/endpoint.hpp"

#include <rdma/fi_cm.h>
#include <rdma/fi_errno.h>

#include <bit>

namespace parley::detail::libfabric {
namespace {

constexpr std::size_t buffers_in_a_slab = 32;
constexpr std::size_t most_buffers = 4096;

/// Gives `open` the address of a pointer, and `owner` what it has put there.
template <class Object, class Open>
int open_into(handle<Object>& owner, Open open) {
  Object* made = nullptr;
  const int result = open(&made);
  owner.reset(result == 0 ? made : nullptr);
  return result;
}

}  // namespace

endpoint::endpoint(const domain& wanted, bool may_sleep, const reporter& log, std::size_t peers)
    : log_(log), terms_(terms_of(wanted)) {
  check(
      open_into(fabric_, [&](auto made) { return fi_fabric(terms_->fabric_attr, made, nullptr); }),
      "open the fabric");
  check(open_into(domain_,
                  [&](auto made) { return fi_domain(fabric_.get(), terms_.get(), made, nullptr); }),
        "open the device");
  fi_av_attr table{.type = FI_AV_TABLE, .count = peers};
  check(open_into(peers_,
                  [&](auto made) { return fi_av_open(domain_.get(), &table, made, nullptr); }),
        "make a table of addresses");
  open_completions(may_sleep);
  check(
      open_into(endpoint_,
                [&](auto made) { return fi_endpoint(domain_.get(), terms_.get(), made, nullptr); }),
      "make an endpoint");
  check(fi_ep_bind(get(), &peers_->fid, 0), "start the endpoint");
  check(fi_ep_bind(get(), &completions_->fid, FI_TRANSMIT | FI_RECV), "start the endpoint");
  check(fi_enable(get()), "start the endpoint");
}

// A region that is bound to the endpoint must end before it, and any other after its receives.
endpoint::~endpoint() {
  if (!demands(FI_MR_ENDPOINT)) return;
  for (slab& each : slabs_) each.region.reset();
}

void endpoint::open_completions(bool with_descriptor) {
  fi_cq_attr shape{.size = terms_->tx_attr->size + terms_->rx_attr->size,
                   .format = FI_CQ_FORMAT_MSG,
                   .wait_obj = with_descriptor ? FI_WAIT_FD : FI_WAIT_NONE};
  const int result = open_into(
      completions_, [&](auto made) { return fi_cq_open(domain_.get(), &shape, made, nullptr); });
  if (!with_descriptor) return check(result, "make a completion queue");
  if (result == 0 && fi_control(&completions_->fid, FI_GETWAIT, &wake_descriptor_) == 0) return;
  wake_descriptor_ = -1;
  open_completions(false);
}

bool endpoint::try_arm() const noexcept {
  fid* queue = &completions_->fid;
  return fi_trywait(fabric_.get(), &queue, 1) == FI_SUCCESS;
}

std::string endpoint::address() const {
  std::string name(FI_NAME_MAX * 4, '\0');
  std::size_t size = name.size();
  check(fi_getname(&endpoint_->fid, name.data(), &size), "tell the endpoint's address");
  return name.substr(0, size);
}

fi_addr_t endpoint::add_peer(const std::string& address) {
  fi_addr_t added = FI_ADDR_NOTAVAIL;
  const bool is_taken =
      !address.empty() && fi_av_insert(peers_.get(), address.data(), 1, &added, 0, nullptr) == 1;
  check(is_taken ? 0 : -FI_EADDRNOTAVAIL, "take a peer's address");
  return added;
}

handle<fid_mr> endpoint::register_memory(bytes_view memory, std::uint64_t access) noexcept {
  handle<fid_mr> region;
  open_into(region, [&](auto made) {
    return fi_mr_reg(domain_.get(), memory.data(), memory.size(), access, 0,
                     demands(FI_MR_PROV_KEY) ? 0 : ++last_key_, 0, made, nullptr);
  });
  if (region && demands(FI_MR_ENDPOINT) &&
      (fi_mr_bind(region.get(), &endpoint_->fid, 0) != 0 || fi_mr_enable(region.get()) != 0)) {
    return nullptr;
  }
  return region;
}

remote_memory endpoint::publish(const std::byte* place, const std::byte* start,
                                fid_mr& region) const noexcept {
  return {demands(FI_MR_VIRT_ADDR) ? std::bit_cast<std::uintptr_t>(place)
                                   : first_offset + static_cast<std::uint64_t>(place - start),
          fi_mr_key(&region)};
}

work* endpoint::take_buffer() {
  if (free_.empty()) {
    if (packets_.size() >= most_buffers) return nullptr;
    constexpr std::size_t size = buffers_in_a_slab * buffer_size;
    slab added{std::make_unique_for_overwrite<std::byte[]>(size)};
    if (registers_local_memory()) {
      added.region = register_memory({added.memory.get(), size}, FI_SEND | FI_RECV);
      if (!added.region) return nullptr;
    }
    for (std::size_t offset = 0; offset < size; offset += buffer_size) {
      give_back(packets_.emplace_back(
          work{.buffer = added.memory.get() + offset,
               .registration = added.region ? fi_mr_desc(added.region.get()) : nullptr}));
    }
    slabs_.push_back(std::move(added));
  }
  work* const last = free_.back();
  free_.pop_back();
  return last;
}

void endpoint::check(ssize_t result, std::string_view action) const {
  if (result != 0) throw failure(fault(result, action));
}

finding endpoint::fault(ssize_t error, std::string_view action) const {
  const std::string_view provider = terms_->fabric_attr->prov_name;
  return {.code = "libfabric.device_error",
          .reason = fmt::format("{} on {}: cannot {}: {}", provider, terms_->domain_attr->name,
                                action, fi_strerror(static_cast<int>(-error))),
          .remedy = error == -FI_ENOMEM ? "raise the locked-memory limit (ulimit -l unlimited)"
                    : provider == "cxi"
                        ? "start the job with a launcher that sets SLINGSHOT_VNIS; "
                          "FI_LOG_LEVEL=warn says more"
                        : "check it with fi_pingpong -e rdm; FI_LOG_LEVEL=warn says more"};
}

}  // namespace parley::detail::libfabric
