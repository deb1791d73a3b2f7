#include "outfit.hpp"

#include "call/service.hpp"
#include "core/runtime_parameters.hpp"
#include "group/translation.hpp"
#include "messaging/matcher.hpp"
#include "window/service.hpp"

namespace parley::detail {

void outfit::attach(const surroundings& rank) {
  home->time_waits(trace::is_on() ? 1 : rank.config[runtime_parameters::counters_sampling]);
  const rank_services services{
      home, engine.get(),
      std::make_shared<window_service>(home, *engine, rank.selectors, started, rank.config,
                                       rank.ranks, own_transports),
      std::make_shared<calls::service>(*home, *engine, rank.ranks.rank)};
  // NOLINTNEXTLINE(modernize-make-shared): clang 14 makes no aggregate from parentheses
  layers.reset(new group_family{services, rank.ranks, rank.config, ::getpid(),
                                std::make_shared<losses>(services, rank.judge), &rank.more_lanes});
  engine->matching().on_put_back = [groups = services.calls.get()](const auto& undone) {
    return translate_put_back(*groups, undone);
  };
  leavers.emplace(services, rank.ranks.rank);
}

void outfit::wind_down() {
  leavers->stop();
  layers->calls->stop();
  started->wind_down();
}

void outfit::stop() {
  if (layers) {
    leavers->stop();
    layers->lost->stop();
    layers->calls->stop();
  }
  started->stop_all();
  if (layers) layers->windows->stop();
}

void outfit::release() {
  if (layers) {
    {
      const lane::guard held(*home);
      layers->calls->release_groups();
    }
    layers->windows->release_components();
  }
  engine.reset();
  own_transports.reset();
}

}  // namespace parley::detail
