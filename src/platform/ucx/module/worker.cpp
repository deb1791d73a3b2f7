#include "platform/ucx/module/worker.hpp"

#include <algorithm>
#include <cstring>
#include <map>
#include <mutex>
#include <utility>

#include "platform/ucx/module/lane_trial.hpp"
#include "reactor/peer_failure.hpp"

namespace parley::detail::ucx {
namespace {

// UCX refuses to sleep while it has sends for a full queue, since nothing would wake it. If that
// lasts, the peer is not reading, and naps are kinder than spinning.
constexpr int refusals_before_naps = 200;
constexpr duration nap = std::chrono::microseconds{200};

// How often a sleeper looks at connections that are being made.
constexpr duration connection_tick = std::chrono::milliseconds{5};

constinit std::mutex carriers_mutex;  // no other lock is taken under it
std::map<const lane*, worker*> message_carriers;

class sending_copy final : public transfer {
 public:
  sending_copy(bytes_view original, int& in_flight)
      : bytes(original.begin(), original.end()), in_flight_(++in_flight) {}

  void on_end(errc /*failure*/) noexcept override { --in_flight_; }

  const std::vector<std::byte> bytes;

 private:
  int& in_flight_;
};

void* descriptor_of(remote_payload payload) noexcept {
  return reinterpret_cast<void*>(payload);  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace

worker::worker(const activation& given, const surroundings& here, duration connect_timeout,
               sink& user)
    : lane_(lane::of(given.home)),
      sink_(user),
      rank_(static_cast<std::uint32_t>(given.ranks.rank)),
      sequences_(static_cast<std::size_t>(given.ranks.size)),
      log_(given.log),
      context_(std::in_place, log_, given.ranks),
      wiring_(here, given.log),
      endpoints_(given.ranks, given.log, connect_timeout, wiring_) {
  const bool wakes =
      try_network_lanes(log_, context_->found(), here) != network_lanes::rdma_without_wake_ups;
  if (const auto devices = narrowed_devices(context_->found(), here); devices || !wakes) {
    context_.emplace(log_, given.ranks, wakes, devices);
  }
  const inventory& found = context_->found();
  if (std::ranges::any_of(found.resources,
                          [&](const resource& each) { return is_rdma(each, here.ports); })) {
    pinned_.emplace();
  }

  const ucp_worker_params_t wanted{.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
                                   .thread_mode = UCS_THREAD_MODE_SERIALIZED};
  ucp_worker_h made = nullptr;
  wiring_.open(found, [&] {
    check_start(ucp_worker_create(context_->get(), &wanted, &made), log_);
    handle_.reset(made);
  });
  if (auto shortage = log_.shortage(); shortage && pinned_) throw failure(*std::move(shortage));

  const ucp_am_handler_param_t handler{
      .field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_FLAGS |
                    UCP_AM_HANDLER_PARAM_FIELD_CB | UCP_AM_HANDLER_PARAM_FIELD_ARG,
      .id = handler_id,
      .flags = UCP_AM_FLAG_WHOLE_MSG,
      .cb = on_arrival,
      .arg = this};
  check_start(ucp_worker_set_am_recv_handler(made, &handler), log_);
  if (wakes) check_start(ucp_worker_get_efd(made, &wake_descriptor_), log_);
}

worker::~worker() {
  log_.excuse_complaints();
  const std::scoped_lock lock(carriers_mutex);
  std::erase_if(message_carriers, [this](const auto& each) { return each.second == this; });
}

worker* worker::of_messages_on(const lane& home) {
  const std::scoped_lock lock(carriers_mutex);
  const auto found = message_carriers.find(&home);
  return found != message_carriers.end() ? found->second : nullptr;
}

void worker::carry_messages() {
  const std::scoped_lock lock(carriers_mutex);
  message_carriers[&lane_] = this;
}

std::string worker::address() const {
  ucp_address_t* packed = nullptr;
  std::size_t size = 0;
  check_start(ucp_worker_get_address(handle_.get(), &packed, &size), log_);
  std::string bytes(reinterpret_cast<const char*>(packed), size);
  ucp_worker_release_address(handle_.get(), packed);
  return wiring_.pack_address(std::move(bytes));
}

// Before 1.19, UCX wants a current context on whichever thread makes progress.
bool worker::takes_cuda_memory() const noexcept {
  ucp_context_attr_t found{.field_mask = UCP_ATTR_FIELD_MEMORY_TYPES};
  return !is_older_than(19) && ucp_context_query(context_->get(), &found) == UCS_OK &&
         (found.memory_types & 1U << UCS_MEMORY_TYPE_CUDA) != 0;
}

path worker::path_to(int peer) {
  return wiring_.path_to(peer, endpoints_.lanes_to(peer, lane_use::data), lane_.polling().polls());
}

void worker::start(address_book addresses) {
  endpoints_.start(handle_.get(), std::move(addresses));
  if (pinned_) log_.end_job_at_shortage(lane_.plane());
  lane_.add(*this);
}

void worker::wind_down() {
  log_.excuse_complaints();
  endpoints_.wind_down();
}

void worker::lose(int peer) {
  log_.excuse_complaints();
  std::erase_if(deferred_, [&](const auto& each) {
    if (peer_in(each.first) == peer) drop(each.second.remote);
    return peer_in(each.first) == peer;
  });
  endpoints_.lose(peer);
  for (auto& each : std::exchange(stricken_, {})) fail(std::move(each));
}

std::vector<std::pair<int, const operation*>> worker::messages_in_flight() const {
  std::vector<std::pair<int, const operation*>> all;
  for (const transfer* each = in_flight_.first; each != nullptr; each = each->in_flight_.next) {
    if (each->message() != nullptr) all.emplace_back(each->peer_, each->message());
  }
  return all;
}

bool worker::is_idle() const noexcept {
  return in_flight_.first == nullptr && !endpoints_.are_connecting();
}

// The endpoints are not closed one by one. That would flush them, which needs the peers to poll,
// and every rank has already seen the end of all that it waits for.
void worker::stop() {
  log_.excuse_complaints();
  lane_.remove(*this);
  lane_.descriptors().forget(wake_descriptor_);
  for (const auto& [id, packet] : std::exchange(deferred_, {})) drop(packet.remote);
  endpoints_.stop();
  handle_.reset();
  while (in_flight_.first != nullptr) end(*in_flight_.first, UCS_ERR_CANCELED);
  for (auto& each : std::exchange(stricken_, {})) fail(std::move(each));
}

int worker::poll() {
  auto work = static_cast<int>(ucp_worker_progress(handle_.get()));
  if (!ready_peers_.empty()) work += pass_on_deferred();
  if (endpoints_.are_connecting()) endpoints_.check_attempts();
  if (work == 0) return 0;
  refusals_ = 0;
  backoff_.reset();
  return work;
}

duration worker::arm() {
  if (!ready_peers_.empty()) return duration::zero();
  if (wake_descriptor_ < 0) return backoff_.next();
  if (ucp_worker_arm(handle_.get()) != UCS_OK) {
    if (refusals_ == refusals_before_naps) return nap;
    ++refusals_;
    return duration::zero();
  }
  refusals_ = 0;
  // Only arming takes an event away, and an armed worker costs its senders a system call. So the
  // descriptor fires once, and is then ignored until the lane sleeps again.
  if (!std::exchange(is_watching_, true)) {
    lane_.descriptors().watch(wake_descriptor_, *this, EPOLLIN | EPOLLONESHOT);
  }
  return endpoints_.are_connecting() ? connection_tick : no_limit;
}

void worker::on_ready(std::uint32_t /*epoll_events*/) { is_watching_ = false; }

ucs_status_t worker::on_arrival(void* self, const void* head, std::size_t head_size, void* data,
                                std::size_t size, const ucp_am_recv_param_t* how) noexcept {
  worker& here = *static_cast<worker*>(self);
  if (head_size == 0 && size >= sizeof(header)) {  // see `try_send`
    head = std::exchange(data, static_cast<std::byte*>(data) + sizeof(header));
    size -= head_size = sizeof(header);
  }
  const auto arrived = decode<header>({static_cast<const std::byte*>(head), head_size});
  if (!arrived || arrived->source >= here.sequences_.size()) return UCS_OK;

  // Three kinds wait for the end of UCX's callback: a packet that has overtaken another, one whose
  // payload is remote, which cannot be dropped in here, and one from this rank, which UCX delivers
  // from inside the send.
  std::uint32_t& expected = here.sequences_[arrived->source].in;
  const bool is_remote = (how->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV) != 0;
  if (arrived->sequence != expected || is_remote || arrived->source == here.rank_) [[unlikely]] {
    return here.defer(*arrived, data, size, is_remote);
  }
  ++expected;
  if (!here.deferred_.empty()) here.mark_ready(static_cast<int>(arrived->source));
  here.sink_for(*arrived).on_packet(*arrived, {static_cast<const std::byte*>(data), size});
  return UCS_OK;
}

ucs_status_t worker::defer(const header& head, void* data, std::size_t size, bool is_remote) {
  const auto peer = static_cast<int>(head.source);
  if (head.sequence == sequences_[head.source].in) mark_ready(peer);
  deferred& kept = deferred_[packet_id(peer, head.sequence)];
  kept = {.head = head, .payload = {}, .remote = remote_payload::none, .size = size};
  if (is_remote) {
    kept.remote = remote_payload{reinterpret_cast<std::uintptr_t>(data)};
    return UCS_INPROGRESS;
  }
  kept.payload.assign(static_cast<std::byte*>(data), static_cast<std::byte*>(data) + size);
  return UCS_OK;
}

void worker::mark_ready(int peer) {
  if (ready_peers_.empty() || ready_peers_.back() != peer) ready_peers_.push_back(peer);
}

int worker::pass_on_deferred() {
  int work = 0;
  for (const int peer : std::exchange(ready_peers_, {})) {
    std::uint32_t& expected = sequences_[static_cast<std::size_t>(peer)].in;
    // What this rank sends to itself meanwhile waits, or a handler could keep the lane for ever.
    for (std::size_t budget = deferred_.size(); budget > 0; --budget, ++work) {
      const auto found = deferred_.extract(packet_id(peer, expected));
      if (found.empty()) break;
      ++expected;
      const deferred& packet = found.mapped();
      if (packet.remote == remote_payload::none) {
        sink_for(packet.head).on_packet(packet.head, packet.payload);
      } else {
        sink_.on_remote(packet.head, packet.size, packet.remote);
      }
    }
    if (deferred_.contains(packet_id(peer, expected))) mark_ready(peer);
  }
  return work;
}

ucp_ep_h worker::connect(int peer) {
  if (endpoints_.to(peer) == nullptr) log_.warn_of_complaints();
  return endpoints_.connect(peer);
}

void worker::send_copy(int peer, header head, bytes_view payload) {
  if (payload.size() <= largest_immediate && try_send(peer, head, payload)) return;
  auto task = std::make_unique<sending_copy>(payload, copies_in_flight_);
  const const_buffer_view copy(task->bytes);
  send(peer, head, copy, protocol::eager, std::move(task));
}

void worker::send(int peer, header head, const const_buffer_view& payload, protocol way,
                  std::unique_ptr<transfer> task) {
  ucp_ep_h endpoint = connect(peer);
  task->peer_ = peer;
  if (endpoint == nullptr) return fail(std::move(task));

  header& kept = task->head_;
  kept = head;
  kept.source = rank_;
  kept.sequence = sequences_[static_cast<std::size_t>(peer)].out++;
  ucp_request_param_t how = begin(peer, std::move(task));
  how.op_attr_mask |= UCP_OP_ATTR_FIELD_FLAGS;
  how.flags = static_cast<std::uint32_t>(way);
  how.cb.send = on_request_done;
  const auto [buffer, count] = describe(how, payload);
  settle(how.user_data,
         ucp_am_send_nbx(endpoint, handler_id, &kept, sizeof kept, buffer, count, &how));
}

void worker::fetch(int peer, remote_payload payload, const buffer_view& room,
                   std::unique_ptr<transfer> task) {
  connect(peer);  // or UCX makes an endpoint of its own, which `lose` could not close
  ucp_request_param_t how = begin(peer, std::move(task));
  how.cb.recv_am = [](void* request, ucs_status_t status, std::size_t /*size*/, void* fetched) {
    on_request_done(request, status, fetched);
  };
  const auto [buffer, count] = describe(how, room);
  settle(how.user_data,
         ucp_am_recv_data_nbx(handle_.get(), descriptor_of(payload), buffer, count, &how));
}

/// Returns the buffer and the count that UCP takes for `data`.
std::pair<void*, std::size_t> worker::describe(ucp_request_param_t& how,
                                               const const_buffer_view& data) {
  auto* const origin = const_cast<std::byte*>(data.origin);
  if (data.is_on_device()) how.memory_type = UCS_MEMORY_TYPE_UNKNOWN;  // it may be managed
  if (data.is_one_run() || data.size == 0) return {origin, data.size};
  how.op_attr_mask |= UCP_OP_ATTR_FIELD_DATATYPE;
  how.datatype = strided_type_.get();
  return {&(static_cast<transfer*>(how.user_data)->strided_ = {origin, data.size, data.shape}), 1};
}

void worker::drop(remote_payload payload) noexcept {
  if (payload != remote_payload::none) ucp_am_data_release(handle_.get(), descriptor_of(payload));
}

ucp_request_param_t worker::begin(int peer, std::unique_ptr<transfer> task) {
  task->peer_ = peer;
  task->worker_ = this;
  in_flight_.append<&transfer::in_flight_>(*task);
  return {.op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA |
                          UCP_OP_ATTR_FIELD_MEMORY_TYPE,
          .user_data = task.release(),
          .memory_type = UCS_MEMORY_TYPE_HOST};
}

/// UCX calls back only if it returned a request.
void worker::settle(void* task, ucs_status_ptr_t outcome) noexcept {
  if (!UCS_PTR_IS_PTR(outcome)) end(*static_cast<transfer*>(task), UCS_PTR_STATUS(outcome));
}

void worker::on_request_done(void* request, ucs_status_t status, void* task) noexcept {
  ucp_request_free(request);
  auto& ended = *static_cast<transfer*>(task);
  ended.worker_->end(ended, status);
}

void worker::end(transfer& task, ucs_status_t status) noexcept {
  in_flight_.erase<&transfer::in_flight_>(task);
  std::unique_ptr<transfer> owner{&task};
  refusals_ = 0;
  if (status == UCS_OK) return task.on_end({});
  if (handle_ && !is_lost(task.peer_)) endpoints_.report_broken(task.peer_, status);
  fail(std::move(owner));
}

// Its operation fails together with all others that depend on the peer, and not before.
void worker::fail(std::unique_ptr<transfer> task) noexcept {
  if (!handle_) return task->on_end(errc::closed);
  if (is_lost(task->peer_)) return task->on_end(loss_of(task->peer_));
  stricken_.push_back(std::move(task));
}

}  // namespace parley::detail::ucx
