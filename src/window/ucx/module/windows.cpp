// Windows over UCP: its puts and gets, and its active messages for atomics. UCP's own atomics are
// not used, since it cannot be asked whether an endpoint has them, and fails once one is tried.
#include "window/ucx/module/windows.hpp"

#include <fmt/format.h>

#include <set>

#include "base/archive.hpp"
#include "platform/ucx/front.hpp"
#include "platform/ucx/module/worker.hpp"
#include "reactor/peer_failure.hpp"
#include "window/remote_route.hpp"

namespace parley::detail {
namespace ucx {
namespace {

struct published_part {
  std::string worker;
  std::uint64_t start = 0;
  std::string key = {};  ///< Empty if the part is.
};

}  // namespace
}  // namespace ucx

template <>
inline constexpr auto fields_of<ucx::published_part> = std::tuple{
    &ucx::published_part::worker, &ucx::published_part::start, &ucx::published_part::key};

namespace ucx {
namespace {

// A request fits one of UCX's buffers, and only so many wait for one.
constexpr std::size_t request_limit = 8000;
constexpr int most_waiting_requests = 64;

class rma_route;

/// All windows of a lane. They take the worker of its messages, and have their own only if UCX does
/// not carry those.
class rma_windows final : public window, private worker::sink, private request_carrier {
 public:
  rma_windows(const activation& given, const surroundings& here, duration connect_timeout)
      : home(lane::of(given.home)),
        own_worker(worker::of_messages_on(home) != nullptr
                       ? nullptr
                       : std::make_unique<worker>(given, here, connect_timeout,
                                                  static_cast<worker::sink&>(*this))),
        carrier(own_worker ? *own_worker : *worker::of_messages_on(home)),
        own_address(own_worker ? carrier.address() : ""),
        config_(given.config),
        log_(given.log) {}

  void start(const address_book& /*addresses*/) override {
    if (own_worker) carrier.start([this](int peer) { return addresses.at(peer); });
    carrier.share_with(this);
    requests.emplace(home, static_cast<request_carrier&>(*this));
  }

  void wind_down() override { carrier.wind_down(); }
  [[nodiscard]] bool is_idle() const override { return carrier.is_idle(); }
  void stop() override;

  std::unique_ptr<window_route> attach(const window_plan& plan) override;

  [[nodiscard]] const reporter& log() const noexcept { return log_; }

  // The lane guards these.
  lane& home;
  const std::unique_ptr<worker> own_worker;
  worker& carrier;
  const std::string own_address;
  std::map<int, std::string> addresses;  ///< Of the workers, by rank of the job.
  std::optional<request_exchange> requests;
  std::set<rma_route*> routes;
  bool is_stopped = false;

 private:
  link_traits traits_for(int /*peer*/) override { return {.packet_limit = request_limit}; }

  bool try_send(int peer, bytes_view request, bool /*more*/) override {
    if (carrier.copies_in_flight() >= most_waiting_requests) return false;
    carrier.send_copy(peer, header{packet::window_request}, request);
    return true;
  }

  void on_packet(const header& head, bytes_view payload) override {
    if (!requests->on_packet(static_cast<int>(head.source), payload)) reject(head);
  }

  void on_remote(const header& head, std::size_t /*size*/, remote_payload payload) override {
    carrier.drop(payload);
    reject(head);
  }

  void reject(const header& head) const {
    log_.lost(static_cast<int>(head.source),
              {.code = "ucx.bad_packet",
               .reason = "it sent a request that makes no sense",
               .remedy = "run the same build of Parley on all ranks"});
  }

  const settings& config_;
  reporter log_;
};

class rma_route final : public remote_route {
 public:
  rma_route(rma_windows& owner, const window_plan& plan)
      : remote_route(owner.home, plan),
        owner_(owner),
        own_{owner.own_address, std::bit_cast<std::uintptr_t>(plan.memory.data())} {
    if (plan.memory.empty()) return;
    const lane::guard held(owner_.home);
    const log_route unsaid(owner_.log());  // a failure is reported below, once for the job
    const ucp_mem_map_params_t wanted{
        .field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH,
        .address = plan.memory.data(),
        .length = plan.memory.size()};
    require(ucp_mem_map(owner_.carrier.ucp(), &wanted, &registration_));
    void* key = nullptr;
    std::size_t size = 0;
    const ucs_status_t packed = ucp_rkey_pack(owner_.carrier.ucp(), registration_, &key, &size);
    if (packed != UCS_OK) ucp_mem_unmap(owner_.carrier.ucp(), registration_);
    require(packed);
    own_.key.assign(static_cast<const char*>(key), size);
    ucp_rkey_buffer_release(key);
  }

  ~rma_route() override {
    const lane::guard held(owner_.home);
    if (registration_ != nullptr) ucp_mem_unmap(owner_.carrier.ucp(), registration_);
  }

  [[nodiscard]] std::string address() const override { return pack(own_); }

  void start(const address_book& addresses) override {
    for (int rank = 0; rank < size(); ++rank) {
      auto theirs = unpack<published_part>(addresses(rank));
      owner_.addresses.try_emplace(job_rank(rank), std::move(theirs.worker));
      parts_.push_back({theirs.start, std::move(theirs.key)});
    }
    owner_.routes.insert(this);
    join(*owner_.requests, /*with_device_atomics=*/false, /*precedes_messages=*/false);
  }

  void stop() override {
    leave();
    drop_keys();
    owner_.routes.erase(this);
    if (owner_.is_stopped && owner_.routes.empty()) owner_.requests.reset();
  }

  /// They must end before the worker does.
  void drop_keys() noexcept {
    for (remote_part& each : parts_) each.key.reset();
  }

 private:
  struct remote_part {
    std::uint64_t start;
    std::string packed_key;
    handle<ucp_rkey, ucp_rkey_destroy> key = {};
    bool is_cut_off = false;
    std::vector<copy_observer*> stricken = {};
  };

  // Messaging hears of a loss first, and its worker then ends these before the window knows why.
  class observed_transfer final : public ucx::transfer {
   public:
    observed_transfer(remote_part& part, copy_observer& observer) noexcept
        : part_(part), observer_(observer) {}

    void on_end(errc failure) noexcept override {
      if (is_peer_failure(failure) && !part_.is_cut_off)
        return part_.stricken.push_back(&observer_);
      observer_.on_copied(failure == errc{});
    }

   private:
    remote_part& part_;
    copy_observer& observer_;
  };

  static void require(ucs_status_t status) {
    if (status == UCS_OK) return;
    throw failure({.code = "ucx.cannot_register",
                   .reason = fmt::format("UCX cannot register the window's memory: {}",
                                         ucs_status_string(status)),
                   .remedy = "raise the locked-memory limit (ulimit -l)"});
  }

  direct_way way_to(int /*rank*/) override { return direct_way::device; }

  direct_access::outcome try_directly(int rank, direct_access wanted,
                                      copy_observer& observer) override {
    remote_part& part = parts_[static_cast<std::size_t>(rank)];
    ucp_ep_h endpoint = owner_.carrier.connect(job_rank(rank));
    if (endpoint == nullptr) return direct_access::outcome::refused;
    if (!part.key) {
      ucp_rkey_h key = nullptr;
      if (ucp_ep_rkey_unpack(endpoint, part.packed_key.data(), &key) != UCS_OK) {
        return direct_access::outcome::refused;
      }
      part.key.reset(key);
    }

    const std::uint64_t address = part.start + wanted.remote.address;
    ucp_rkey_h key = part.key.get();
    owner_.carrier.perform(
        job_rank(rank), std::make_unique<observed_transfer>(part, observer),
        [&](const ucp_request_param_t& how) {
          return wanted.what == direct_access::kind::write
                     ? ucp_put_nbx(endpoint, wanted.source, wanted.size, address, key, &how)
                     : ucp_get_nbx(endpoint, wanted.result, wanted.size, address, key, &how);
        });
    return direct_access::outcome::started;
  }

  bool confirm_writes(int rank, copy_observer& observer) override {
    ucp_ep_h endpoint = owner_.carrier.connect(job_rank(rank));
    if (endpoint == nullptr) {
      observer.on_copied(false);
      return true;
    }
    owner_.carrier.perform(
        job_rank(rank),
        std::make_unique<observed_transfer>(parts_[static_cast<std::size_t>(rank)], observer),
        [&](const ucp_request_param_t& how) { return ucp_ep_flush_nbx(endpoint, &how); });
    return true;
  }

  bool cut_off(int rank) override {
    remote_part& part = parts_[static_cast<std::size_t>(rank)];
    part.is_cut_off = true;
    owner_.carrier.lose(job_rank(rank));
    part.key.reset();
    for (copy_observer* each : std::exchange(part.stricken, {})) each->on_copied(false);
    return false;
  }

  rma_windows& owner_;
  published_part own_;
  ucp_mem_h registration_ = nullptr;
  std::vector<remote_part> parts_;
};

std::unique_ptr<window_route> rma_windows::attach(const window_plan& plan) try {
  return std::make_unique<rma_route>(*this, plan);
} catch (const failure& failed) {
  report_window_fall_back(config_, log_, failed.cause);
  throw;
}

// Routes that are still open stop afterwards, and need the requests until then.
void rma_windows::stop() {
  is_stopped = true;
  for (rma_route* each : routes) each->drop_keys();
  carrier.share_with(nullptr);
  if (own_worker) carrier.stop();  // messaging's stops next, before any poll
  if (routes.empty()) requests.reset();
}

}  // namespace

std::unique_ptr<window> make_window(const activation& given, const surroundings& here,
                                    duration connect_timeout) {
  return std::make_unique<rma_windows>(given, here, connect_timeout);
}

}  // namespace ucx
}  // namespace parley::detail
