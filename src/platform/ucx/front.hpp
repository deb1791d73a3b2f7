#pragma once

#include "parley/component/component.hpp"
#include "platform/ucx/entry.hpp"

// What the components over UCX share inside the library: whether to load it, and what it offers.
namespace parley::detail::ucx {

/// Each component declares its own.
inline parameter<duration> declare_connect_timeout() {
  return {.name = "connect_timeout",
          .default_value = std::chrono::seconds{60},
          .help = "How long a connection may take before the job ends with an error.",
          .minimum = std::chrono::milliseconds{1},
          .maximum = std::chrono::hours{24}};
}

surroundings look_around(const settings& config, const job& ranks);

void prepare(const probe_context& context);
answer probe(const probe_context& context);

/// For when `window/ucx` has won and then fails with `cause`. Warns if the window will take TCP or
/// a slower port for that, as it does where `transport/verbs` leaves InfiniBand to UCX.
void report_window_fall_back(const settings& config, const reporter& log, const finding& cause);

/// Throws `failure`.
const entry& module_entry(const settings& config);

/// The component of that framework. Throws `failure`.
template <class Interface>
std::unique_ptr<Interface> make(const activation& given, tuning tuned) {
  auto made = module_entry(given.config)
                  .make(Interface::framework, given, look_around(given.config, given.ranks), tuned);
  return std::unique_ptr<Interface>(static_cast<Interface*>(made.release()));
}

}  // namespace parley::detail::ucx
