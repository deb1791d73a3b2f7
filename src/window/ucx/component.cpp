#include "platform/ucx/front.hpp"
#include "window/window.hpp"

namespace parley::detail {
namespace {

const parameter<duration> window_connect_timeout = ucx::declare_connect_timeout();

std::unique_ptr<window> activate_ucx_windows(const activation& given) try {
  return ucx::make<window>(given, {.connect_timeout = given.config[window_connect_timeout]});
} catch (const failure& failed) {
  ucx::report_window_fall_back(given.config, given.log, failed.cause);
  throw;
}

}  // namespace

extern const component<window> window_ucx{.name = "ucx",
                                          .parameters = {&window_connect_timeout},
                                          .prepare = ucx::prepare,
                                          .probe = ucx::probe,
                                          .activate = activate_ucx_windows};

}  // namespace parley::detail
