#include "transport/verbs/module/shared_queues.hpp"

#include <unistd.h>

#include <new>

namespace parley::detail::verbs {
namespace {

constexpr std::uint32_t send_buffers = 128;
constexpr std::uint32_t send_completions = 1024;
constexpr std::uint32_t wanted_inline_limit = 128;
constexpr std::size_t cache_line = 64;

constexpr std::size_t round_up(std::size_t size, std::size_t unit) {
  return (size + unit - 1) / unit * unit;
}

}  // namespace

shared_queues::shared_queues(const open_port& port, const tuning& tuned, const job& ranks)
    : port_(port),
      // With the top bit set, it would be a key for privileged users.
      datagram_key_(static_cast<std::uint32_t>(ranks.key[1]) >> 1U),
      // A packet's header, or the route header before a datagram, takes the extra line.
      buffer_size_(round_up(tuned.packet_limit, cache_line) + cache_line),
      free_completions_(send_completions) {
  pin_buffers(tuned.receive_buffers + send_buffers);
  channel_ = port.own(ibv_create_comp_channel(port.context()), "make a completion channel");
  const auto entries = static_cast<int>(tuned.receive_buffers + send_completions);
  completions_ = port.own(ibv_create_cq(port.context(), entries, nullptr, channel(), 0),
                          "make a completion queue");

  ibv_srq_init_attr sizes{.attr = {.max_wr = tuned.receive_buffers, .max_sge = 1}};
  receives_ = port.own(ibv_create_srq(port.domain(), &sizes), "make a shared receive queue");
  std::uint16_t buffer = 0;
  while (buffer < tuned.receive_buffers) port.check(post_receive(buffer++), "post a receive");
  while (free_buffers_.size() < send_buffers) free_buffers_.push_back(buffer++);
  make_greeter();
}

void shared_queues::pin_buffers(std::size_t count) {
  const auto page = static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));
  const std::size_t size = round_up(count * buffer_size_, page);
  if (auto too_low = check_locked_memory(size)) throw failure(*too_low);
  memory_.reset(static_cast<std::byte*>(std::aligned_alloc(page, size)));
  if (!memory_) throw std::bad_alloc();
  region_ =
      port_.own(port_.pin({memory_.get(), size}, IBV_ACCESS_LOCAL_WRITE).release(), "pin buffers");
}

void shared_queues::make_greeter() {
  ibv_qp_init_attr shape{.send_cq = completions(),
                         .recv_cq = completions(),
                         .srq = receives_.get(),
                         .cap = {.max_send_wr = send_buffers, .max_send_sge = 1},
                         .qp_type = IBV_QPT_UD};
  greeter_ = port_.own(ibv_create_qp(port_.domain(), &shape), "make a datagram queue pair");

  ibv_qp_attr values{.qkey = datagram_key_, .port_num = port_.number()};
  const auto enter = [&](ibv_qp_state state, int fields) {
    values.qp_state = state;
    port_.check(ibv_modify_qp(greeter_.get(), &values, IBV_QP_STATE | fields),
                "start a datagram queue pair");
  };
  enter(IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY);
  enter(IBV_QPS_RTR, 0);
  enter(IBV_QPS_RTS, IBV_QP_SQ_PSN);
}

handle<ibv_qp> shared_queues::make_queue_pair(std::uint32_t depth,
                                              std::uint32_t& inline_limit) const {
  // No query tells how much a device can send inline; it only refuses what is too much.
  for (std::uint32_t wanted = wanted_inline_limit;; wanted /= 2) {
    ibv_qp_init_attr shape{
        .send_cq = completions(),
        .recv_cq = completions(),
        .srq = receives_.get(),
        .cap = {.max_send_wr = depth, .max_send_sge = 2, .max_inline_data = wanted},
        .qp_type = IBV_QPT_RC};
    ibv_qp* const made = ibv_create_qp(port_.domain(), &shape);
    if (made == nullptr && errno == EINVAL && wanted != 0) continue;
    inline_limit = shape.cap.max_inline_data;
    return port_.own(made, "make a queue pair");
  }
}

ibv_sge shared_queues::stage_for_sending(work_id& id, bytes_view first,
                                         bytes_view second) noexcept {
  id.buffer = free_buffers_.back();
  free_buffers_.pop_back();
  std::byte* const start = buffer_at(id.buffer);
  copy_bytes(start, first);
  copy_bytes(start + first.size(), second);
  return {.addr = std::bit_cast<std::uintptr_t>(start),
          .length = static_cast<std::uint32_t>(first.size() + second.size()),
          .lkey = region_->lkey};
}

void shared_queues::retire(work_id id) noexcept {
  if (id.buffer != work_id::no_buffer) free_buffers_.push_back(id.buffer);
  if (id.slots != 0) ++free_completions_;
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

bytes_view shared_queues::received(const ibv_wc& done) const noexcept {
  const bytes_view all{buffer_at(std::bit_cast<work_id>(done.wr_id).buffer), done.byte_len};
  // A datagram's length always counts the room for a route header, with or without one.
  return done.qp_num == greeter() ? all.subspan(sizeof(ibv_grh)) : all;
}

int shared_queues::post_receive(std::uint16_t buffer) noexcept {
  ibv_sge part{.addr = std::bit_cast<std::uintptr_t>(buffer_at(buffer)),
               .length = static_cast<std::uint32_t>(buffer_size_),
               .lkey = region_->lkey};
  ibv_recv_wr request{.wr_id = work_id{.buffer = buffer}.packed(), .sg_list = &part, .num_sge = 1};
  ibv_recv_wr* refused = nullptr;
  return ibv_post_srq_recv(receives_.get(), &request, &refused);
}

}  // namespace parley::detail::verbs
