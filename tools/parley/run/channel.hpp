#pragma once

#include "parley/component/descriptor.hpp"

namespace parley::tool {

/// Two connected descriptors, both close-on-exec.
struct channel {
  detail::descriptor reader;
  detail::descriptor writer;
};

channel make_pipe();
channel make_socket_pair();

/// A pseudo-terminal of the size of the terminal `model`, which passes bytes on unchanged. When the
/// system has none left, a pipe.
channel make_terminal_like(int model);

detail::descriptor nonblocking(detail::descriptor end);

}  // namespace parley::tool
