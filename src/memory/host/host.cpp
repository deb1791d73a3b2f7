// Memory that the CPU reaches. Transports move it themselves.
#include "memory/memory.hpp"

namespace parley::detail {
namespace {

answer probe_host_memory(const probe_context& /*context*/) {
  return offer{.merit = "buffers that the CPU reaches"};
}

std::unique_ptr<memory> activate_host_memory(const activation& /*given*/) {
  return std::make_unique<memory>();
}

}  // namespace

extern const component<memory> memory_host{
    .name = "host", .probe = probe_host_memory, .activate = activate_host_memory};

}  // namespace parley::detail
