#include "transport/verbs/module/shared_queues.hpp"

#include <algorithm>

namespace parley::detail::verbs {
namespace {

constexpr std::uint32_t send_buffers = 128;
constexpr std::uint32_t most_send_completions = 2048;
constexpr std::uint32_t wanted_inline_limit = 128;
constexpr std::uint32_t inline_step = 16;
constexpr std::size_t cache_line = 64;

// Busy peers together get so many receives beyond their first.
constexpr std::uint32_t most_further_receives = 4096;

// Greetings have receives of their own, since they come without credits.
constexpr std::uint32_t greeting_buffers = 256;
constexpr std::uint32_t greeting_room = 128;
static_assert(sizeof(ibv_grh) + sizeof(greeting) <= greeting_room);

// A packet's header takes the extra line.
std::size_t buffer_size_for(const tuning& tuned) {
  return (tuned.packet_limit + cache_line - 1) / cache_line * cache_line + cache_line;
}

std::uint32_t at_most(int limit, std::size_t wanted) {
  return static_cast<std::uint32_t>(std::min<std::size_t>(std::max(limit, 0), wanted));
}

}  // namespace

shared_queues::shared_queues(const open_port& port, pinner& pins, const tuning& tuned,
                             const job& ranks)
    : port_(port),
      // With the top bit set, it would be a key for privileged users.
      datagram_key_(static_cast<std::uint32_t>(ranks.key[1]) >> 1U),
      most_credits_(tuned.credits),
      send_completions_(at_most(port.limits().max_cqe / 4, most_send_completions)),
      free_completions_(send_completions_),
      inline_limit_(wanted_inline_limit),
      buffers_(port, pins, buffer_size_for(tuned),
               tuned.receive_buffers + send_buffers +
                   greeting_buffers * greeting_room / tuned.packet_limit + 1) {
  const auto peers = static_cast<std::size_t>(ranks.size);
  // One more stands in for the buffer whose packet is being answered, with its credit.
  const std::size_t first = peers * (first_credits + most_empty_sends + 1) + receives_in_a_batch;
  const std::size_t further = std::min<std::size_t>(peers * tuned.credits, most_further_receives);
  const auto others = static_cast<int>(send_completions_ + greeting_buffers);
  room_for_receives_ = at_most(port.limits().max_cqe - others, first + further);
  if (port.shares_receives())
    room_for_receives_ = at_most(port.limits().max_srq_wr, room_for_receives_);
  spare_receives_ = at_most(static_cast<int>(room_for_receives_ / 2), further);
  if (room_for_receives_ == first + further) spare_receives_ = static_cast<std::uint32_t>(further);

  channel_ = port.own(ibv_create_comp_channel(port.context()), "make a completion channel");
  completions_ =
      port.own(ibv_create_cq(port.context(), static_cast<int>(room_for_receives_) + others, nullptr,
                             channel(), 0),
               "make a completion queue");
  if (port.shares_receives()) {
    ibv_srq_init_attr sizes{.attr = {.max_wr = room_for_receives_, .max_sge = 1}};
    receives_.reset(ibv_create_srq(port.domain(), &sizes));  // a provider may lag behind its device
  }

  while (free_buffers_.size() < send_buffers) free_buffers_.push_back(buffers_.take().value());
  std::vector<std::uint16_t> small;
  while (small.size() < greeting_buffers) {
    std::ranges::copy(buffers_.cut(buffers_.take().value(), greeting_room),
                      std::back_inserter(small));
  }
  small.resize(greeting_buffers);
  make_greeter(small);

  if (!receives_) return;
  add_receives(*greeter_, 0, receives_in_a_batch);
  for (std::size_t index = 0; index < receives_in_a_batch; ++index) {
    unposted_requests_[index] = {.next = unposted_requests_.data() + index + 1,
                                 .sg_list = &unposted_parts_[index],
                                 .num_sge = 1};
  }
  unposted_requests_.back().next = nullptr;
}

void shared_queues::make_greeter(const std::vector<std::uint16_t>& buffers) {
  ibv_qp_init_attr shape{.send_cq = completions(),
                         .recv_cq = completions(),
                         .cap = {.max_send_wr = send_buffers,
                                 .max_recv_wr = greeting_buffers,
                                 .max_send_sge = 1,
                                 .max_recv_sge = 1},
                         .qp_type = IBV_QPT_UD};
  greeter_ = port_.own(ibv_create_qp(port_.domain(), &shape), "make a datagram queue pair");

  ibv_qp_attr values{
      .qkey = datagram_key_, .pkey_index = port_.partition_index(), .port_num = port_.number()};
  const auto enter = [&](ibv_qp_state state, int fields) {
    values.qp_state = state;
    port_.check(ibv_modify_qp(greeter_.get(), &values, IBV_QP_STATE | fields),
                "start a datagram queue pair");
  };
  enter(IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY);
  for (const std::uint16_t each : buffers) {
    port_.check(await_greeting({.buffer = each, .what = work_id::kind::receive_greeting}),
                "post a receive");
  }
  enter(IBV_QPS_RTR, 0);
  enter(IBV_QPS_RTS, IBV_QP_SQ_PSN);
}

// No query tells how much a device can send inline. It only refuses what is too much, and
// Broadcom's provider does so without an error number.
handle<ibv_qp> shared_queues::make_queue_pair(std::uint32_t depth, std::uint32_t& inline_limit) {
  for (std::uint32_t wanted = inline_limit_;; wanted -= inline_step) {
    ibv_qp_init_attr shape{
        .send_cq = completions(),
        .recv_cq = completions(),
        .srq = receives_.get(),
        .cap = {.max_send_wr = depth,
                .max_recv_wr = receives_ ? 0 : most_credits_ + most_empty_sends + 1,
                .max_send_sge = 2,
                .max_recv_sge = receives_ ? 0U : 1U,
                .max_inline_data = wanted},
        .qp_type = IBV_QPT_RC};
    errno = 0;
    ibv_qp* const made = ibv_create_qp(port_.domain(), &shape);
    if (made == nullptr && wanted != 0) continue;
    if (made != nullptr) inline_limit_ = wanted;
    inline_limit = shape.cap.max_inline_data;
    return port_.own(made, "make a queue pair");
  }
}

ibv_sge shared_queues::stage_for_sending(work_id& id, bytes_view first,
                                         bytes_view second) noexcept {
  id.buffer = free_buffers_.back();
  free_buffers_.pop_back();
  std::byte* const start = buffers_.start_of(id.buffer);
  copy_bytes(start, first);
  copy_bytes(start + first.size(), second);
  ibv_sge part = buffers_[id.buffer];
  part.length = static_cast<std::uint32_t>(first.size() + second.size());
  return part;
}

// The greeter has a slot for every send buffer, so it is never full.
int shared_queues::post_greeting(const greeting& message, ibv_ah& route,
                                 std::uint32_t remote_greeter) noexcept {
  reserve_completion();
  work_id id{.peer = message.destination, .what = work_id::kind::greeting, .slots = 1};
  ibv_sge part = stage_for_sending(id, encode(message), {});
  ibv_send_wr request{.wr_id = id.packed(),
                      .sg_list = &part,
                      .num_sge = 1,
                      .opcode = IBV_WR_SEND,
                      .send_flags = IBV_SEND_SIGNALED};
  request.wr.ud = {.ah = &route, .remote_qpn = remote_greeter, .remote_qkey = datagram_key_};
  ibv_send_wr* refused = nullptr;
  const int error = ibv_post_send(greeter_.get(), &request, &refused);
  if (error != 0) retire(id);
  return error;
}

std::uint32_t shared_queues::add_receives(ibv_qp& pair, int peer, std::uint32_t wanted) {
  std::uint32_t added = 0;
  for (; added < wanted && room_for_receives_ != 0; ++added, --room_for_receives_) {
    const std::optional<std::uint16_t> buffer = buffers_.take();
    if (!buffer || post_receive({.peer = peer, .buffer = *buffer}, &pair) != 0) break;
  }
  return added;
}

// Past the limits, a sender that finds no receive has its device try again. That is slow, but
// right as long as its queue has any.
void shared_queues::provide_for(ibv_qp& pair, int peer, std::uint32_t credits) {
  const std::uint32_t wanted = credits + most_empty_sends + 1;
  const std::uint32_t added = add_receives(pair, peer, wanted);
  if (added == 0 && !shares_receives()) port_.check(ENOMEM, "pin the buffers for one more peer");
}

std::uint32_t shared_queues::provide_more(ibv_qp& pair, int peer, std::uint32_t wanted) {
  wanted = std::min(wanted, spare_receives_);
  const std::uint32_t added = add_receives(pair, peer, wanted);
  spare_receives_ = added == wanted ? spare_receives_ - added : 0;
  return added;
}

int shared_queues::post_batch() noexcept {
  unposted_ = 0;
  ibv_recv_wr* refused = nullptr;
  return ibv_post_srq_recv(receives_.get(), unposted_requests_.data(), &refused);
}

int shared_queues::post_receive(work_id id, ibv_qp* pair) noexcept {
  ibv_sge part = buffers_[id.buffer];
  ibv_recv_wr request{.wr_id = id.packed(), .sg_list = &part, .num_sge = 1};
  ibv_recv_wr* refused = nullptr;
  return receives_ && id.what == work_id::kind::receive
             ? ibv_post_srq_recv(receives_.get(), &request, &refused)
             : ibv_post_recv(pair, &request, &refused);
}

}  // namespace parley::detail::verbs
