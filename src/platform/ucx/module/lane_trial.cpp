#include "platform/ucx/module/lane_trial.hpp"

#include <algorithm>
#include <thread>
#include <tuple>

namespace parley::detail::ucx {
namespace {

constexpr duration longest_trial = std::chrono::seconds{3};

bool has_rdma(const std::vector<resource>& some, const surroundings& here) {
  return std::ranges::any_of(some, [&](const resource& each) { return is_rdma(each, here.ports); });
}

// UCX 1.13 aborts if a worker ends while its endpoint connects.
bool finish_connecting(const log_route& log, ucp_worker_h worker, ucp_ep_h endpoint) {
  const ucp_request_param_t plain{};
  void* const flush = ucp_ep_flush_nbx(endpoint, &plain);
  if (!UCS_PTR_IS_PTR(flush)) return true;
  const auto deadline = clock::now() + longest_trial;
  while (ucp_request_check_status(flush) == UCS_INPROGRESS) {
    if (log.shortage() || clock::now() > deadline) return false;
    if (ucp_worker_progress(worker) == 0)
      std::this_thread::sleep_for(std::chrono::microseconds{100});
  }
  ucp_request_free(flush);
  return true;
}

// Empty on a failure, which the real worker then reports.
std::vector<resource> lanes_of_a_trial(const log_route& log, const surroundings& here, bool wakes) {
  auto opened = std::make_unique<context>(log, here.ranks, wakes);
  const ucp_worker_params_t plain{};
  ucp_worker_h made = nullptr;
  if (ucp_worker_create(opened->get(), &plain, &made) != UCS_OK) return {};
  handle<ucp_worker, ucp_worker_destroy> owner{made};
  ucp_worker_attr_t own{
      .field_mask = UCP_WORKER_ATTR_FIELD_ADDRESS | UCP_WORKER_ATTR_FIELD_ADDRESS_FLAGS,
      .address_flags = UCP_WORKER_ADDRESS_FLAG_NET_ONLY};
  if (ucp_worker_query(made, &own) != UCS_OK) return {};
  const ucp_ep_params_t wanted{
      .field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS | UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE,
      .address = own.address,
      .err_mode = UCP_ERR_HANDLING_MODE_PEER};
  ucp_ep_h endpoint = nullptr;
  const ucs_status_t status = ucp_ep_create(made, &wanted, &endpoint);
  ucp_worker_release_address(made, own.address);
  if (status != UCS_OK) return {};
  std::vector<resource> lanes = lanes_in(
      printed_by([&](std::FILE* stream) { ucp_ep_print_info(endpoint, stream); }), lane_use::data);
  if (!finish_connecting(log, made, endpoint)) {
    std::ignore = owner.release();
    std::ignore = opened.release();
  }
  return lanes;
}

// The first lane carries the messages.
network_lanes run_trials(const log_route& log, const surroundings& here) {
  const std::vector<resource> waking = lanes_of_a_trial(log, here, true);
  if (!waking.empty() && is_rdma(waking.front(), here.ports)) return network_lanes::as_listed;
  const std::vector<resource> polled = lanes_of_a_trial(log, here, false);
  if (polled.empty()) return network_lanes::as_listed;
  if (is_rdma(polled.front(), here.ports)) return network_lanes::rdma_without_wake_ups;
  return has_rdma(waking, here) ? network_lanes::as_listed : network_lanes::only_tcp;
}

}  // namespace

network_lanes try_network_lanes(const log_route& log, const inventory& found,
                                const surroundings& here) {
  if (here.ranks.hosts == 1 || here.cannot_pin || !has_rdma(found.resources, here)) {
    return network_lanes::as_listed;
  }
  static const network_lanes outcome = run_trials(log, here);
  return outcome;
}

}  // namespace parley::detail::ucx
