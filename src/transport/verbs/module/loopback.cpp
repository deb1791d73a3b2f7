#include "transport/verbs/module/loopback.hpp"

#include <thread>

namespace parley::detail::verbs {

void check_loopback(const open_port& port, shared_queues& queues, const port_address& own) {
  constexpr duration longest_loopback = std::chrono::seconds{2};
  ibv_ah_attr address = port.route_to(own);
  const handle<ibv_ah> route = port.own(ibv_create_ah(port.domain(), &address), "find a route");
  port.check(queues.post_greeting({}, *route, own.greeter), "send a greeting");
  const auto deadline = clock::now() + longest_loopback;
  for (int ends_left = 2; ends_left > 0;) {
    const bool is_late = clock::now() > deadline;  // before the poll, in case this rank is stopped
    ibv_wc done{};
    const int count = ibv_poll_cq(queues.completions(), 1, &done);
    if (count == 0 && !is_late) {
      std::this_thread::sleep_for(std::chrono::microseconds{50});
      continue;
    }
    if (count != 1 || done.status != IBV_WC_SUCCESS) {
      throw failure({.code = "verbs.no_loopback",
                     .reason = fmt::format("{} is active, but does not even reach itself (GID {})",
                                           port.about().name(), port.gid_index()),
                     .remedy = "check it with ibv_ud_pingpong, and transport.verbs.gid_index and "
                               ".partition_key"});
    }
    const auto id = std::bit_cast<work_id>(done.wr_id);
    queues.retire(id.what == work_id::kind::greeting ? id : work_id{});
    if (id.what != work_id::kind::greeting) port.check(queues.await_greeting(id), "post a receive");
    --ends_left;
  }
}

}  // namespace parley::detail::verbs
