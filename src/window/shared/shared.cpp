// Windows whose parts all lie in one piece of shared memory, and so need no route.
#include <fmt/format.h>

#include "base/shared_file.hpp"
#include "window/window.hpp"

namespace parley::detail {
namespace {

class all_mapped final : public window {
 public:
  std::unique_ptr<window_route> attach(const window_plan& /*plan*/) override { return nullptr; }
};

answer probe_shared_memory(const probe_context& /*context*/) {
  try {
    const shared_mapping trial(make_shared_file(1));
  } catch (const std::system_error& cause) {
    return decline{.code = "shared.no_memory",
                   .reason = fmt::format("shared memory cannot be set up ({})", cause.what()),
                   .remedy = "raise the limits on open files (ulimit -n) and memory (ulimit -v)"};
  }
  return offer{.priority = 80,
               .capabilities =
                   capability::reaches_self | capability::reaches_host | capability::needs_mapping,
               .merit = "every operation is a load, a store or an atomic instruction"};
}

std::unique_ptr<window> activate_shared_memory(const activation& /*given*/) {
  return std::make_unique<all_mapped>();
}

}  // namespace

extern const component<window> window_shared{
    .name = "shared", .probe = probe_shared_memory, .activate = activate_shared_memory};

}  // namespace parley::detail
