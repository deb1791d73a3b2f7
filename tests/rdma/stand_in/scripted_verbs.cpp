// Preloaded, this stands between a rank and libibverbs, and shows it what Soft-RoCE cannot.
// STAND_IN_SCRIPT holds one of these words; whatever it does not concern reaches the real library.
//
//   hang, throw      so does listing the devices
//   open_fails       the only device is mlx5_0, which cannot be opened
//   no_queues        the device opens, but makes no completion queue
//   infiniband       the port is InfiniBand, and carries only what is addressed to its LID
//   small_messages   the largest message is 64 KiB, and a larger one is refused
//   no_inline        queue pairs that could send inline are refused
//   lose_greetings   each rank's first three datagrams are lost
//   dead_port        rxe0 carries no datagram, not even to itself
//   lone_port        rxe0 carries datagrams only to itself
//   port_fails       the connections on rxe0 fail after 40 requests of rank 1
//   foreign_key      each datagram carries the key of another job
//   bad_remote_key   RDMA goes to memory that was never exposed
//   port_flaps       after the first packet, the device says that the port went down
//   device_dies      the first packet is lost, and the device reports a fatal error
#include <dlfcn.h>
#include <infiniband/verbs.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <array>
#include <bit>
#include <cstdint>
#include <cstdlib>
#include <stdexcept>
#include <string_view>
#include <utility>

namespace {

constexpr std::uint16_t made_up_lid = 7;
constexpr std::uint32_t small_message = 64 << 10;

bool plays(std::string_view word) {
  static const char* const script = ::secure_getenv("STAND_IN_SCRIPT");
  return script != nullptr && script == word;
}

template <class Function>
Function* real(Function* /*ours*/, const char* name) {
  return reinterpret_cast<Function*>(::dlvsym(RTLD_NEXT, name, "IBVERBS_1.1"));
}

template <class Object>
Object* refuse(int error) {
  errno = error;
  return nullptr;
}

// The header calls these through the context's table, not by name.
decltype(verbs_context::query_port) real_query_port = nullptr;
decltype(ibv_context_ops::post_send) real_post_send = nullptr;

int query_port(ibv_context* context, std::uint8_t port, ibv_port_attr* found, std::size_t size) {
  const int error = real_query_port(context, port, found, size);
  if (plays("small_messages")) found->max_msg_sz = small_message;
  if (plays("infiniband")) {
    found->link_layer = IBV_LINK_LAYER_INFINIBAND;
    found->lid = made_up_lid;
    found->flags = 0;
  }
  return error;
}

/// A copy of `request` that keeps its completion, but that no queue pair will take.
int lose(ibv_qp* pair, ibv_send_wr request, ibv_send_wr** refused) {
  request.wr.ud.remote_qkey ^= 1U;
  return real_post_send(pair, &request, refused);
}

int post_send(ibv_qp* pair, ibv_send_wr* request, ibv_send_wr** refused) {
  static int datagrams = 0;
  static int packets = 0;
  const bool is_first_port = std::string_view{pair->context->device->name} == "rxe0";
  if (pair->qp_type == IBV_QPT_UD) {
    const bool is_to_peer = request->wr.ud.remote_qpn != pair->qp_num;
    if ((is_first_port && (plays("dead_port") || (plays("lone_port") && is_to_peer))) ||
        (plays("lose_greetings") && is_to_peer && ++datagrams <= 3)) {
      return lose(pair, *request, refused);
    }
    if (plays("foreign_key")) *std::bit_cast<unsigned char*>(request->sg_list->addr) ^= 1U;
  } else if (plays("port_fails")) {
    ibv_qp_attr broken{.qp_state = IBV_QPS_ERR};
    const bool is_due =
        is_first_port && std::string_view{::secure_getenv("PMI_RANK")} == "1" && ++packets == 40;
    if (is_due) ibv_modify_qp(pair, &broken, IBV_QP_STATE);
  } else if (request->opcode == IBV_WR_RDMA_READ || request->opcode == IBV_WR_RDMA_WRITE) {
    if (plays("small_messages") && request->sg_list->length > small_message) return EMSGSIZE;
    if (plays("bad_remote_key")) request->wr.rdma.rkey ^= 0xffU;
  } else if (plays("port_flaps") || plays("device_dies")) {
    if (++packets == 1) ::eventfd_write(pair->context->async_fd, 1);
    if (plays("device_dies")) return 0;
  }
  return real_post_send(pair, request, refused);
}

/// Turns InfiniBand's way to address the one port into RoCE's. False if it was not InfiniBand's.
bool translate(ibv_context* context, ibv_ah_attr& route) {
  if (route.is_global != 0 || route.dlid != made_up_lid) return false;
  route = {.grh = {.hop_limit = 1}, .is_global = 1, .port_num = route.port_num};
  return ibv_query_gid(context, route.port_num, 0, &route.grh.dgid) == 0;
}

int real_events = -1;

/// The kernel is given the descriptor of events with each new queue, and takes only its own.
template <class Make>
auto* with_real_events(ibv_context* context, Make make) {
  if (real_events < 0) return make();
  const int made_up = std::exchange(context->async_fd, real_events);
  auto* const made = make();
  context->async_fd = made_up;
  return made;
}

ibv_device unopenable{.name = "mlx5_0"};
std::array<ibv_device*, 2> only_unopenable{&unopenable, nullptr};

}  // namespace

ibv_device** ibv_get_device_list(int* num_devices) {
  while (plays("hang")) ::pause();
  if (plays("throw")) throw std::runtime_error("the stand-in threw");
  if (!plays("open_fails")) return real(ibv_get_device_list, "ibv_get_device_list")(num_devices);
  if (num_devices != nullptr) *num_devices = 1;
  return only_unopenable.data();
}

void ibv_free_device_list(ibv_device** list) {
  if (!plays("open_fails")) real(ibv_free_device_list, "ibv_free_device_list")(list);
}

ibv_context* ibv_open_device(ibv_device* device) {
  if (plays("open_fails")) return refuse<ibv_context>(EIO);
  ibv_context* const context = real(ibv_open_device, "ibv_open_device")(device);
  if (context == nullptr) return nullptr;
  real_query_port = std::exchange(verbs_get_ctx(context)->query_port, query_port);
  real_post_send = std::exchange(context->ops.post_send, post_send);
  if (plays("port_flaps") || plays("device_dies")) {
    real_events = std::exchange(context->async_fd, ::eventfd(0, 0));
  }
  return context;
}

int ibv_get_async_event(ibv_context* context, ibv_async_event* event) {
  if (!plays("port_flaps") && !plays("device_dies")) {
    return real(ibv_get_async_event, "ibv_get_async_event")(context, event);
  }
  event->element.port_num = 1;
  event->event_type = plays("port_flaps") ? IBV_EVENT_PORT_ERR : IBV_EVENT_DEVICE_FATAL;
  eventfd_t count = 0;
  return ::eventfd_read(context->async_fd, &count);
}

ibv_srq* ibv_create_srq(ibv_pd* pd, ibv_srq_init_attr* srq_init_attr) {
  return with_real_events(
      pd->context, [&] { return real(ibv_create_srq, "ibv_create_srq")(pd, srq_init_attr); });
}

ibv_cq* ibv_create_cq(ibv_context* context, int cqe, void* cq_context, ibv_comp_channel* channel,
                      int comp_vector) {
  if (plays("no_queues")) return refuse<ibv_cq>(EOPNOTSUPP);
  return with_real_events(context, [&] {
    return real(ibv_create_cq, "ibv_create_cq")(context, cqe, cq_context, channel, comp_vector);
  });
}

ibv_qp* ibv_create_qp(ibv_pd* pd, ibv_qp_init_attr* qp_init_attr) {
  const auto make = [&] { return real(ibv_create_qp, "ibv_create_qp")(pd, qp_init_attr); };
  if (!plays("no_inline")) return with_real_events(pd->context, make);
  if (qp_init_attr->cap.max_inline_data != 0) return refuse<ibv_qp>(EINVAL);
  ibv_qp* const made = make();
  qp_init_attr->cap.max_inline_data = 0;
  return made;
}

ibv_ah* ibv_create_ah(ibv_pd* pd, ibv_ah_attr* attr) {
  ibv_ah_attr route = *attr;
  if (plays("infiniband") && !translate(pd->context, route)) return refuse<ibv_ah>(EINVAL);
  return real(ibv_create_ah, "ibv_create_ah")(pd, &route);
}

int ibv_modify_qp(ibv_qp* qp, ibv_qp_attr* attr, int attr_mask) {
  ibv_qp_attr values = *attr;
  const bool sets_route = (attr_mask & IBV_QP_AV) != 0;
  if (plays("infiniband") && sets_route && !translate(qp->context, values.ah_attr)) return EINVAL;
  return real(ibv_modify_qp, "ibv_modify_qp")(qp, &values, attr_mask);
}
