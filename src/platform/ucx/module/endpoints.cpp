#include "platform/ucx/module/endpoints.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "platform/ucx/module/context.hpp"

namespace parley::detail::ucx {
namespace {

// A longer gap between two checks means that this rank was away, which is not the peer's fault.
constexpr duration longest_counted_gap = std::chrono::milliseconds{100};

}  // namespace

endpoints::endpoints(const job& ranks, reporter log, duration patience, wiring& wires)
    : ranks_(ranks),
      log_(std::move(log)),
      patience_(patience),
      wiring_(wires),
      by_rank_(static_cast<std::size_t>(ranks.size)) {}

void endpoints::start(ucp_worker_h worker, address_book addresses) {
  worker_ = worker;
  addresses_ = std::move(addresses);
}

// Watching for errors rules out UCX's shared memory, whose one queue a dying writer would block for
// all. Between hosts that is welcome: containers may share memory, but not the socket that wakes.
bool endpoints::watches_errors_of(int peer) const {
  return !ranks_.shares_host_with(peer) || (ranks_.keeps_going && peer != ranks_.rank);
}

void endpoints::lose(int peer) {
  lost_.insert(peer);
  std::erase_if(attempts_, [peer](const attempt& each) {
    if (each.peer == peer) ucp_request_free(each.flush);
    return each.peer == peer;
  });
  ucp_ep_h endpoint = std::exchange(by_rank_[static_cast<std::size_t>(peer)], nullptr);
  if (endpoint == nullptr || !watches_errors_of(peer)) return;
  const ucp_request_param_t forced{.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS,
                                   .flags = UCP_EP_CLOSE_FLAG_FORCE};
  void* const closing = ucp_ep_close_nbx(endpoint, &forced);
  if (UCS_PTR_IS_PTR(closing)) ucp_request_free(closing);
}

ucp_ep_h endpoints::connect(int peer) {
  ucp_ep_h& endpoint = by_rank_[static_cast<std::size_t>(peer)];
  if (endpoint != nullptr || worker_ == nullptr || is_lost(peer)) return endpoint;

  worker_address address = unpack_address(addresses_(peer));
  ucp_ep_params_t wanted{.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS,
                         .address = reinterpret_cast<const ucp_address_t*>(address.ucp.data())};
  if (watches_errors_of(peer)) {
    wanted.field_mask |= UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE | UCP_EP_PARAM_FIELD_ERR_HANDLER;
    wanted.err_mode = UCP_ERR_HANDLING_MODE_PEER;
    wanted.err_handler = {.cb = on_error, .arg = this};
  }
  ucp_ep_h made = nullptr;
  if (const ucs_status_t status = ucp_ep_create(worker_, &wanted, &made); status != UCS_OK) {
    log_.lost(peer, {.code = "ucx.unreachable",
                     .reason = fmt::format("UCX finds no way there: {}", ucs_status_string(status)),
                     .remedy = "give all ranks the same UCX_TLS and devices on one network, or set "
                               "messaging=native"});
    return nullptr;
  }
  endpoint = made;
  wiring_.connect(peer, std::move(address), lanes_to(peer, lane_use::data));
  if (log_.shows(verbosity::connections)) {
    log_.log(verbosity::connections, "connecting to rank {} over {}", peer,
             to_text(lanes_to(peer)));
  }
  if (!can_be_flushed(peer)) return endpoint;

  const ucp_request_param_t plain{};
  void* const flush = ucp_ep_flush_nbx(endpoint, &plain);
  if (UCS_PTR_IS_ERR(flush)) report_broken(peer, UCS_PTR_STATUS(flush));
  if (UCS_PTR_IS_PTR(flush)) {
    if (attempts_.empty()) last_check_ = std::chrono::steady_clock::now();
    attempts_.push_back({.peer = peer, .flush = flush, .waited = {}});
  }
  return endpoint;
}

// UCX 1.13 crashes if one read of a socket brings a request to connect and anything behind it. It
// holds back what follows on the lane of messages, but not a flush on a TCP lane beside that.
// Within a host no network can lose the connection, so it can go unwatched.
bool endpoints::can_be_flushed(int peer) {
  if (!is_older_than(14) || !ranks_.shares_host_with(peer)) return true;
  const std::vector<resource> lanes = lanes_to(peer);
  return lanes.empty() || std::none_of(lanes.begin() + 1, lanes.end(), is_tcp);
}

// The text is the only source on UCX 1.13, and on any version the only one that names each role.
std::vector<resource> endpoints::lanes_to(int peer, lane_use wanted) {
  ucp_ep_h endpoint = connect(peer);
  if (endpoint == nullptr) return {};
  return lanes_in(printed_by([&](std::FILE* stream) { ucp_ep_print_info(endpoint, stream); }),
                  wanted);
}

void endpoints::check_attempts() {
  const auto now = std::chrono::steady_clock::now();
  const duration elapsed = std::min(now - std::exchange(last_check_, now), longest_counted_gap);
  for (attempt& each : attempts_) each.waited += elapsed;
  for (attempt& each : std::exchange(attempts_, {})) {
    if (!has_ended(each)) attempts_.push_back(each);
  }
}

bool endpoints::has_ended(attempt& pending) {
  const ucs_status_t status = ucp_request_check_status(pending.flush);
  if (status == UCS_INPROGRESS) {
    if (pending.waited < patience_) return false;
    const resource lane = lanes_to(pending.peer).at(0);
    pending.waited = {};
    log_.unanswered(
        pending.peer,
        {.code = "ucx.connect_timeout",
         .reason = fmt::format("UCX made no connection within {:g} s, using {} on {}",
                               std::chrono::duration<double>{patience_}.count(), lane.transport,
                               lane.device),
         .remedy = fmt::format("check that the device reaches the other host (UCX_NET_DEVICES "
                               "chooses another), or raise {}.ucx.connect_timeout",
                               log_.origin().substr(0, log_.origin().find('/')))});
    if (!is_winding_down_) return false;
  } else if (status != UCS_OK) {
    report_broken(pending.peer, status);
  }
  ucp_request_free(pending.flush);
  return true;
}

void endpoints::stop() noexcept {
  for (const attempt& each : std::exchange(attempts_, {})) ucp_request_free(each.flush);
  std::fill(by_rank_.begin(), by_rank_.end(), nullptr);
  worker_ = nullptr;
}

void endpoints::report_broken(int peer, ucs_status_t cause) const {
  log_.lost(peer, {.code = "ucx.connection_lost",
                   .reason = fmt::format("UCX lost the connection: {}", ucs_status_string(cause))});
}

void endpoints::on_error(void* self, ucp_ep_h endpoint, ucs_status_t cause) noexcept {
  const auto& all = *static_cast<const endpoints*>(self);
  const auto found = std::find(all.by_rank_.begin(), all.by_rank_.end(), endpoint);
  if (found == all.by_rank_.end()) return;
  all.report_broken(static_cast<int>(found - all.by_rank_.begin()), cause);
}

}  // namespace parley::detail::ucx
