#include "runtime/lane_list.hpp"

#include "base/trace/recorder.hpp"
#include "collective/comparison.hpp"
#include "collective/shared_queue.hpp"
#include "config/runtime_parameters.hpp"
#include "device/service.hpp"
#include "group/messaging_service.hpp"
#include "group/retractions.hpp"
#include "object/service.hpp"
#include "rpc/service.hpp"
#include "task/background.hpp"
#include "window/service.hpp"

namespace parley::detail {

std::shared_ptr<lane_context> make_lane_context(std::shared_ptr<lane> home,
                                                std::shared_ptr<messaging> engine,
                                                std::shared_ptr<transport_router> own_transports,
                                                const lane_context::surroundings& rank,
                                                local_selection& selectors) {
  if (trace::is_on()) home->counts().listeners |= lane_counts::trace;
  home->waiting().timer().sample(
      trace::is_on() ? 1 : rank.config[runtime_parameters::counters_sampling]);
  auto made = std::make_shared<lane_context>(std::move(home), std::move(engine), rank);
  made->add<messaging_service>();
  made->add<retraction_service>();
  made->add<device_service>(selectors);
  made->add<call_comparison>();
  made->add<shared_collectives>();
  made->add<window_service>(selectors, std::move(own_transports));
  made->add<rpc::function_service>();
  made->add<background_service>();
  made->add<object_service>(selectors);
  return made;
}

}  // namespace parley::detail
