#pragma once

#include "transport/verbs/module/shared_queues.hpp"

namespace parley::detail::verbs {

/// Sends a datagram to `own`, and throws `failure` unless it arrives. So a port that is active and
/// yet carries nothing fails while another can take its place. Call it before any other send.
void check_loopback(const open_port& port, shared_queues& queues, const port_address& own);

}  // namespace parley::detail::verbs
