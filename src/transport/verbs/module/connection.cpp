#include "transport/verbs/module/connection.hpp"

#include <endian.h>

#include <algorithm>
#include <array>
#include <system_error>

namespace parley::detail::verbs {
namespace {

constexpr std::uint32_t send_slots = 128;
constexpr std::uint8_t signal_interval = 16;

// In the encodings of the InfiniBand specification.
constexpr std::uint8_t acknowledgement_timeout = 18;  // 1.07 s
constexpr std::uint8_t transmission_retries = 7;
constexpr std::uint8_t not_ready_pause = 12;   // 0.64 ms, when no receive is posted
constexpr std::uint8_t not_ready_retries = 7;  // without end: the peer may just be busy
constexpr std::uint32_t sequence_number_mask = 0xffffff;

ibv_sge unpinned(bytes_view bytes) {
  return {.addr = std::bit_cast<std::uintptr_t>(bytes.data()),
          .length = static_cast<std::uint32_t>(bytes.size())};
}

ibv_send_wr request_for(const direct_access& wanted, std::size_t offset, std::uint32_t key_shift) {
  using enum direct_access::kind;
  const std::uint64_t address = wanted.remote.address + offset;
  const auto key = static_cast<std::uint32_t>(wanted.remote.key >> key_shift);
  ibv_send_wr request{};
  if (wanted.what == read || wanted.what == write) {
    request.opcode = wanted.what == read ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE;
    request.wr.rdma = {.remote_addr = address, .rkey = key};
  } else if (wanted.what == fetch_add) {
    request.opcode = IBV_WR_ATOMIC_FETCH_AND_ADD;
    request.wr.atomic = {.remote_addr = address, .compare_add = wanted.operand, .rkey = key};
  } else {
    request.opcode = IBV_WR_ATOMIC_CMP_AND_SWP;
    request.wr.atomic = {.remote_addr = address,
                         .compare_add = wanted.expected,
                         .swap = wanted.operand,
                         .rkey = key};
  }
  return request;
}

}  // namespace

connection::connection(surroundings& shared, int peer, const port_address& agreed)
    : link({.packet_limit = agreed.packet_limit}),
      shared_(shared),
      peer_(peer),
      agreed_(agreed),
      free_slots_(send_slots),
      credits_(std::min(agreed.credits, first_credits)),
      window_(credits_) {
  const open_port& port = shared_.port;
  try {
    ibv_ah_attr route = port.route_to(agreed_);
    greeting_route_ = port.own(ibv_create_ah(port.domain(), &route), "find a route");
    pair_ = shared_.queues.make_queue_pair(send_slots, inline_limit_);
    ibv_qp_attr values{.qp_state = IBV_QPS_INIT,
                       .qp_access_flags = port.remote_access(),
                       .pkey_index = port.partition_index(),
                       .port_num = port.number()};
    port.check(ibv_modify_qp(pair_.get(), &values,
                             IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS),
               "start a queue pair");
    shared_.queues.provide_for(*pair_, peer, window_);
  } catch (const failure& failed) {
    fail(failed.cause);
  }
}

// The handshake.

void connection::greet() {
  greeting_due_ = true;
  advance();
}

bool connection::post_greeting() {
  shared_queues& queues = shared_.queues;
  if (!queues.has_send_buffer() || !queues.has_completion()) return false;
  greeting_due_ = false;
  greeting message{.source = shared_.ranks.rank,
                   .destination = peer_,
                   .queue_pair = queue_pair(),
                   .reached = stage_};
  message.mac = mac_of(message, shared_.ranks);
  const int error = queues.post_greeting(message, *greeting_route_, agreed_.greeter);
  if (error != 0) fail(shared_.port.fault(error, "send a greeting"));
  return error == 0;
}

void connection::on_greeting(const greeting& message) {
  if (closed_) return;
  try {
    if (stage_ == stage::created) make_ready(message.queue_pair);
  } catch (const failure& failed) {
    fail(failed.cause);
    return;
  }
  if (message.reached != stage::created) make_open();
  if (message.reached != stage::open) greeting_due_ = true;
  advance();
}

void connection::make_ready(std::uint32_t remote_queue_pair) {
  // Starting at a number of this job's own keeps out stragglers from an earlier one.
  const auto first_number =
      static_cast<std::uint32_t>(compute_mac(shared_.ranks, mac_purpose::verbs_sequence, {})) &
      sequence_number_mask;
  ibv_qp_attr values{.path_mtu = static_cast<ibv_mtu>(agreed_.mtu),
                     .rq_psn = first_number,
                     .sq_psn = first_number,
                     .dest_qp_num = remote_queue_pair,
                     .ah_attr = shared_.port.route_to(agreed_),
                     .max_rd_atomic = agreed_.reads_in_flight,
                     .max_dest_rd_atomic = agreed_.reads_in_flight,
                     .min_rnr_timer = not_ready_pause,
                     .timeout = acknowledgement_timeout,
                     .retry_cnt = transmission_retries,
                     .rnr_retry = not_ready_retries};
  const auto enter = [&](ibv_qp_state state, int fields) {
    values.qp_state = state;
    shared_.port.check(ibv_modify_qp(pair_.get(), &values, IBV_QP_STATE | fields),
                       "connect a queue pair");
  };
  enter(IBV_QPS_RTR, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                         IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
  enter(IBV_QPS_RTS, IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
                         IBV_QP_MAX_QP_RD_ATOMIC);
  stage_ = stage::ready;
}

void connection::make_open() {
  if (stage_ == stage::open) return;
  stage_ = stage::open;
  is_open_ = true;
  shared_.log.log(verbosity::connections, "connected to rank {} on {}, GID {}, {} bytes inline",
                  peer_, shared_.port.about().name(), shared_.port.gid_index(), inline_limit_);
}

// Sending.

[[gnu::always_inline]] inline bool connection::post(ibv_send_wr& request, work_id id,
                                                    bool needs_completion) {
  --free_slots_;
  shared_.queues.reserve_completion();
  if (++unsignalled_ == signal_interval || needs_completion || shared_.winding_down ||
      shared_.queues.lacks_completions()) [[unlikely]] {
    id.slots = std::exchange(unsignalled_, 0);
    request.send_flags |= IBV_SEND_SIGNALED;
  }
  request.wr_id = id.packed();
  ibv_send_wr* refused;  // NOLINT(cppcoreguidelines-init-variables): it is never read
  const int error = ibv_post_send(pair_.get(), &request, &refused);
  return error == 0 || on_refused(request, error);
}

[[gnu::cold, gnu::noinline]] bool connection::on_refused(const ibv_send_wr& request, int error) {
  auto id = std::bit_cast<work_id>(request.wr_id);
  id.slots = 1;  // the earlier ones are still flushed
  shared_.queues.retire(id);
  fail(shared_.port.fault(error, "post a send"));
  return false;
}

[[gnu::always_inline]] inline bool connection::post_packet(int parts, std::uint16_t buffer) {
  const bool is_inline = buffer == work_id::no_buffer;
  ibv_send_wr& request = shared_.packet_request;
  request.num_sge = parts;
  request.send_flags = is_inline ? unsigned{IBV_SEND_INLINE} : 0U;
  request.imm_data = htobe32(std::exchange(credits_owed_, 0) | (credits_ == 0 ? lacks_credits : 0));
  // Buffers are shared, so one must not wait for a later send on a connection that may stay quiet.
  return post(request, {.peer = peer_, .buffer = buffer, .what = work_id::kind::packet},
              !is_inline);
}

bool connection::try_send(std::uint64_t header, bytes_view payload, bool /*more*/) {
  if (credits_ == 0 || !has_slot()) return false;
  if (sizeof header + payload.size() > inline_limit_) [[unlikely]] {
    return try_staged(header, payload);
  }
  shared_.packet_parts = {unpinned(encode(header)), unpinned(payload)};
  --credits_;
  // Some devices take a part of length zero for one of 2 GiB.
  return post_packet(payload.empty() ? 1 : 2, work_id::no_buffer);
}

[[gnu::noinline]] bool connection::try_staged(std::uint64_t header, bytes_view payload) {
  if (!shared_.queues.has_send_buffer()) return false;
  work_id id;
  shared_.packet_parts[0] = shared_.queues.stage_for_sending(id, encode(header), payload);
  --credits_;
  return post_packet(1, id.buffer);
}

bool connection::has_slot() const noexcept {
  return free_slots_ != 0 && is_open_ && shared_.queues.has_completion();
}

void connection::advance() {
  if (closed_ || post_what_is_due() || is_stalled_) return;
  is_stalled_ = true;
  shared_.stalled.push_back(this);
}

bool connection::post_what_is_due() {
  if (greeting_due_ && !post_greeting()) return false;
  // Only a completion proves that the last sends arrived, so the end needs one more.
  if (credits_owed_ >= window_ / 2 || (shared_.winding_down && unsignalled_ != 0)) {
    if (!has_slot() || !post_packet(0, work_id::no_buffer)) {
      return false;
    }
  }
  while (copies_posted_ < copies_.size()) {
    if (!has_slot() || !post_piece(copies_[copies_posted_])) return false;
  }
  return true;
}

bool connection::is_idle() const noexcept {
  return closed_ || (free_slots_ == send_slots && copies_.empty());
}

// RDMA.

registration connection::pin_for_transfer(bytes_view memory, bool is_written) {
  if (closed_ || memory.empty()) return nullptr;
  registration region = shared_.pins.for_transfer(memory, is_written);
  if (!region) {
    shared_.log.log(verbosity::connections, "cannot pin {} bytes ({}), so they go in packets",
                    memory.size(), std::generic_category().message(errno));
  }
  return region;
}

std::optional<remote_memory> connection::expose(bytes_view memory) {
  if (memory.size() < shared_.tuned.rdma_threshold) return std::nullopt;
  registration region = pin_for_transfer(memory, false);
  if (!region) return std::nullopt;
  const remote_memory exposed{.address = std::bit_cast<std::uintptr_t>(memory.data()),
                              .key = std::uint64_t{region->rkey} << shared_.tuned.key_shift};
  exposed_.emplace(region->rkey, region);
  return exposed;
}

void connection::withdraw(remote_memory exposed) noexcept {
  const auto key = static_cast<std::uint32_t>(exposed.key >> shared_.tuned.key_shift);
  if (const auto found = exposed_.find(key); found != exposed_.end()) exposed_.erase(found);
}

direct_access::outcome connection::access(const direct_access& wanted, copy_observer& observer) {
  registration region;
  if (wanted.size > traits.packet_limit) {
    region = wanted.what == direct_access::kind::write
                 ? pin_for_transfer({wanted.source, wanted.size}, false)
                 : pin_for_transfer({wanted.result, wanted.size}, true);
    if (!region) return direct_access::outcome::refused;
  }
  if (closed_) return direct_access::outcome::refused;
  copies_.push_back({wanted, std::move(region), &observer});
  advance();
  return closed_ ? direct_access::outcome::refused : direct_access::outcome::started;
}

bool connection::post_piece(copy& next) {
  const direct_access& wanted = next.wanted;
  if (!next.local && !shared_.queues.has_send_buffer()) return false;
  const std::size_t offset = next.posted;
  const auto size = std::min<std::size_t>(wanted.size - offset, agreed_.largest_message);
  next.posted += size;
  const bool is_last = next.posted == wanted.size;
  if (is_last) ++copies_posted_;

  work_id id{.peer = peer_, .what = is_last ? work_id::kind::last_piece : work_id::kind::piece};
  ibv_sge part{};
  const bool writes = wanted.what == direct_access::kind::write;
  if (next.local) {
    part = {.addr = std::bit_cast<std::uintptr_t>(writes ? wanted.source : wanted.result) + offset,
            .lkey = next.local->lkey};
  } else {
    part = shared_.queues.stage_for_sending(id, {wanted.source, writes ? size : 0}, {});
  }
  part.length = static_cast<std::uint32_t>(size);
  ibv_send_wr request = request_for(wanted, offset, agreed_.key_shift);
  request.sg_list = &part;
  request.num_sge = 1;
  return post(request, id, is_last);
}

// Completions.

void connection::on_received(const ibv_wc& done, packet_sink& sink) {
  // With `lacks_credits`, this is more than could be returned.
  const std::uint32_t returned = be32toh(done.imm_data);
  if (!is_open_ || returned > agreed_.credits - credits_ || done.byte_len < sizeof(std::uint64_t))
      [[unlikely]] {
    if (!on_unusual(done)) return;
  } else {
    credits_ += returned;
  }
  ++credits_owed_;
  const bytes_view bytes = shared_.queues.received(done);
  sink.on_packet(peer_, *decode<std::uint64_t>(bytes.first<sizeof(std::uint64_t)>()),
                 bytes.subspan(sizeof(std::uint64_t)));
  if (credits_owed_ >= window_ / 2) advance();
}

// Returns whether there is a packet to deliver.
[[gnu::noinline]] bool connection::on_unusual(const ibv_wc& done) {
  if (closed_) return false;
  make_open();  // the packet may have overtaken the greeting that says so
  const std::uint32_t returned = be32toh(done.imm_data) & ~lacks_credits;
  if (returned > agreed_.credits - credits_ ||
      (done.byte_len != 0 && done.byte_len < sizeof(std::uint64_t))) {
    fail({.code = "verbs.bad_packet",
          .reason = "it sent a packet that breaks the protocol",
          .remedy = "run the same build of Parley on all ranks"});
    return false;
  }
  credits_ += returned;
  if (done.byte_len == 0) return false;
  if (returned != be32toh(done.imm_data) && window_ < agreed_.credits) {
    const std::uint32_t added =
        shared_.queues.provide_more(*pair_, peer_, std::min(window_, agreed_.credits - window_));
    window_ += added;
    credits_owed_ += added;
  }
  return true;
}

void connection::on_sent(work_id id) {
  free_slots_ += id.slots;
  if (id.what != work_id::kind::last_piece || closed_) return;
  const direct_access& ended = copies_.front().wanted;
  if (id.buffer != work_id::no_buffer && ended.result != nullptr) {
    copy_bytes(ended.result, shared_.queues.staged(id).first(ended.size));
  }
  copy_observer& observer = *copies_.front().observer;
  copies_.pop_front();
  --copies_posted_;
  observer.on_copied(true);
}

void connection::fail(const finding& cause) {
  if (closed_) return;
  close();
  if (!shared_.winding_down) shared_.log.lost(peer_, cause);
}

void connection::close() noexcept {
  is_open_ = false;
  if (std::exchange(closed_, true) || !pair_) return;
  // Unlike destroying the queue pair, this completes its requests, which returns their buffers.
  ibv_qp_attr values{.qp_state = IBV_QPS_ERR};
  ibv_modify_qp(pair_.get(), &values, IBV_QP_STATE);
  copies_.clear();
  copies_posted_ = 0;
  exposed_.clear();
}

}  // namespace parley::detail::verbs
