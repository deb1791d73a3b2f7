// Preloaded, this holds a rank to what real adapters demand and Soft-RoCE forgives.
//
// On every profile, no send may find the receive queue empty, no queue may take more than its size,
// a completion queue must have room for all that could be flushed into it, and memory that peers
// write must keep its order.
#include <dlfcn.h>
#include <endian.h>
#include <infiniband/verbs.h>

#include <array>
#include <deque>
#include <map>
#include <mutex>
#include <utility>

#include "strict.hpp"

namespace {

using strict::demand;

struct adapter {
  std::string_view name;
  std::uint32_t most_inline;
  int error_past_that;
  int most_completions;
  bool shares_receives;
  bool is_partitioned;  ///< Only partition 0x12, service level 3 and traffic class 104 get through.
};

const adapter& imitated() {
  static constexpr std::array all{adapter{"mlx5", 512, EINVAL, 32767, true, true},
                                  adapter{"bnxt", 96, 0, 512, true, false},
                                  adapter{"irdma", 48, EINVAL, 32767, false, false}};
  static const adapter& chosen = strict::chosen_of(all);
  return chosen;
}

constexpr std::array<std::uint16_t, 3> partitions{0xffff, 0x0012, 0x8012};

template <class Function>
Function* real(Function* /*ours*/, const char* name) {
  return reinterpret_cast<Function*>(::dlsym(RTLD_NEXT, name));
}

struct send_queue {
  std::uint32_t size = 0;
  std::deque<bool> are_signalled = {};
};

struct completion_queue {
  int owed = 0;
  std::map<std::uint32_t, send_queue> senders;  // by queue pair
};

strict::call_count registrations("registrations");
strict::call_count queue_pairs("queue pairs");

// Each protection domain of Parley's has one completion queue.
std::mutex mutex;
std::map<const ibv_cq*, completion_queue> queues;
std::map<const ibv_pd*, ibv_cq*> queue_of;
ibv_context_ops real_calls{};
decltype(verbs_context::query_port) real_query_port = nullptr;

void owe_completion(ibv_cq* queue) {
  demand(++queues[queue].owed <= std::min(queue->cqe, imitated().most_completions),
         "a flush cannot overrun the completion queue");
}

int post_send(ibv_qp* pair, ibv_send_wr* request, ibv_send_wr** refused) {
  const std::scoped_lock lock(mutex);
  std::uint32_t bytes = 0;
  for (int part = 0; part < request->num_sge; ++part) {
    demand(request->sg_list[part].length != 0, "no part is empty");
    bytes += request->sg_list[part].length;
  }
  demand((request->send_flags & IBV_SEND_INLINE) == 0 || bytes <= imitated().most_inline,
         "no more is sent inline than was granted");
  send_queue& sender = queues[pair->send_cq].senders[pair->qp_num];
  sender.are_signalled.push_back((request->send_flags & IBV_SEND_SIGNALED) != 0);
  demand(sender.are_signalled.size() <= sender.size, "the send queue has room");
  owe_completion(pair->send_cq);
  return real_calls.post_send(pair, request, refused);
}

int post_recv(ibv_qp* pair, ibv_recv_wr* request, ibv_recv_wr** refused) {
  const std::scoped_lock lock(mutex);
  owe_completion(pair->recv_cq);
  return real_calls.post_recv(pair, request, refused);
}

int post_srq_recv(ibv_srq* shared, ibv_recv_wr* request, ibv_recv_wr** refused) {
  const std::scoped_lock lock(mutex);
  for (const ibv_recv_wr* each = request; each != nullptr; each = each->next)
    owe_completion(queue_of.at(shared->pd));
  return real_calls.post_srq_recv(shared, request, refused);
}

int poll_cq(ibv_cq* queue, int most, ibv_wc* batch) {
  const int count = real_calls.poll_cq(queue, most, batch);
  if (count <= 0) return count;
  const std::scoped_lock lock(mutex);
  completion_queue& known = queues[queue];
  for (const ibv_wc* done = batch; done != batch + count; ++done) {
    demand(done->status != IBV_WC_RNR_RETRY_EXC_ERR, "each send finds a receive");
    --known.owed;
    if (done->status != IBV_WC_SUCCESS || (done->opcode & IBV_WC_RECV) != 0) continue;
    std::deque<bool>& sent = known.senders[done->qp_num].are_signalled;
    for (; !sent.front(); --known.owed) sent.pop_front();
    sent.pop_front();
  }
  return count;
}

int query_port(ibv_context* context, std::uint8_t port, ibv_port_attr* found, std::size_t size) {
  const int error = real_query_port(context, port, found, size);
  if (imitated().is_partitioned) found->pkey_tbl_len = partitions.size();
  return error;
}

void check_route(const ibv_ah_attr& route) {
  demand(!imitated().is_partitioned || (route.sl == 3 && route.grh.traffic_class == 104),
         "each route has the fabric's service level and traffic class");
}

}  // namespace

ibv_context* ibv_open_device(ibv_device* device) {
  ibv_context* const context = real(ibv_open_device, "ibv_open_device")(device);
  if (context == nullptr) return nullptr;
  const std::scoped_lock lock(mutex);
  real_calls = context->ops;
  context->ops.post_send = post_send;
  context->ops.post_recv = post_recv;
  context->ops.post_srq_recv = post_srq_recv;
  context->ops.poll_cq = poll_cq;
  real_query_port = std::exchange(verbs_get_ctx(context)->query_port, query_port);
  return context;
}

int ibv_query_device(ibv_context* context, ibv_device_attr* device_attr) {
  const int error = real(ibv_query_device, "ibv_query_device")(context, device_attr);
  device_attr->max_cqe = imitated().most_completions;
  if (!imitated().shares_receives) device_attr->max_srq = device_attr->max_srq_wr = 0;
  return error;
}

int ibv_query_pkey(ibv_context* /*context*/, std::uint8_t /*port_num*/, int index, __be16* pkey) {
  *pkey = htobe16(imitated().is_partitioned ? partitions.at(index) : partitions.front());
  return 0;
}

ibv_srq* ibv_create_srq(ibv_pd* pd, ibv_srq_init_attr* srq_init_attr) {
  demand(imitated().shares_receives, "a device without shared queues is not asked for one");
  return real(ibv_create_srq, "ibv_create_srq")(pd, srq_init_attr);
}

int ibv_destroy_cq(ibv_cq* cq) {
  const std::scoped_lock lock(mutex);
  queues.erase(cq);
  return real(ibv_destroy_cq, "ibv_destroy_cq")(cq);
}

ibv_qp* ibv_create_qp(ibv_pd* pd, ibv_qp_init_attr* qp_init_attr) {
  const ibv_qp_cap asked = qp_init_attr->cap;
  if (asked.max_inline_data > imitated().most_inline) {
    if (imitated().error_past_that != 0) errno = imitated().error_past_that;
    return nullptr;
  }
  ibv_qp* const made = real(ibv_create_qp, "ibv_create_qp")(pd, qp_init_attr);
  if (made == nullptr) return nullptr;
  qp_init_attr->cap = asked;
  queue_pairs.add();
  const std::scoped_lock lock(mutex);
  queue_of[pd] = made->recv_cq;
  queues[made->send_cq].senders[made->qp_num] = {asked.max_send_wr};
  return made;
}

int ibv_modify_qp(ibv_qp* qp, ibv_qp_attr* attr, int attr_mask) {
  ibv_qp_attr values = *attr;
  if ((attr_mask & IBV_QP_AV) != 0) check_route(values.ah_attr);
  demand((attr_mask & IBV_QP_PKEY_INDEX) == 0 ||
             values.pkey_index == (imitated().is_partitioned ? 2 : 0),
         "each queue pair is a full member of the fabric's partition");
  values.pkey_index = 0;
  values.rnr_retry = 0;
  return real(ibv_modify_qp, "ibv_modify_qp")(qp, &values, attr_mask);
}

ibv_ah* ibv_create_ah(ibv_pd* pd, ibv_ah_attr* attr) {
  check_route(*attr);
  return real(ibv_create_ah, "ibv_create_ah")(pd, attr);
}

ibv_mr* ibv_reg_mr_iova2(ibv_pd* pd, void* addr, std::size_t length, std::uint64_t iova,
                         unsigned access) {
  const bool is_window = (access & IBV_ACCESS_REMOTE_WRITE) != 0;
  demand(is_window == ((access & IBV_ACCESS_RELAXED_ORDERING) == 0),
         "ordering is relaxed for messages, and not for windows");
  registrations.add();
  return real(ibv_reg_mr_iova2, "ibv_reg_mr_iova2")(pd, addr, length, iova, access);
}
