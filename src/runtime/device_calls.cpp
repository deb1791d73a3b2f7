// The calls on a GPU's streams, events and memory that belong to no group. They use the main lane.
#include "base/fork.hpp"
#include "device/service.hpp"
#include "group/group_state.hpp"
#include "parley/binding.hpp"
#include "parley/stream.hpp"
#include "reactor/refusals.hpp"
#include "reactor/stop_plan.hpp"

namespace parley {
namespace detail {
namespace {

/// Calls `use` with the lane held and open, or throws.
template <class Use>
auto with_devices(Use use) {
  refuse_forked_child();
  const runtime* const running = experimental::current_runtime();
  if (running == nullptr) throw error(errc::closed);
  const group world = running->world();
  lane_context& context = *group_state::of(world).context;
  const lane::guard held(*context.home);
  if (context.home->is_closed()) throw error(errc::closed);
  return use(context.get<device_service>(), *context.home);
}

class stream_wait final : public operation {
 public:
  stream_wait(lane& owner, device_queue& queue, const stream_mark& mark)
      : operation(&owner), queue_(queue), stream_(mark.stream) {
    queue.await(mark, this, completing(*this));
  }

  bool cancel() noexcept override {
    queue_.withdraw(stream_, this);
    return true;
  }

  bool plan_stop(stop_plan& plan) noexcept override { return plan.cancel_if_pending(*this); }

 private:
  device_queue& queue_;
  std::uint64_t stream_;
};

future<void> await_mark(std::function<stream_mark()> (memory::*prepare)(void*), void* handle) try {
  const stream_mark mark = with_devices([&](device_service& devices, lane& /*home*/) {
    return (devices.queue.component().*prepare)(handle);
  })();
  return with_devices([&](device_service& devices, lane& home) {
    return future<void>(new stream_wait(home, devices.queue, mark), hold::borrowing);
  });
} catch (const error& refused) {
  return {refuse(refused), hold::owning};
}

}  // namespace

std::unique_ptr<attachment> block_stream(cuda::stream later) {
  return with_devices([&](device_service& devices, lane& /*home*/) {
    return devices.queue.component().block(later);
  })();
}

}  // namespace detail

future<void> cuda::completion_of(stream work) {
  return detail::await_mark(&detail::memory::mark_stream, work);
}

future<void> cuda::completion_of(event recorded) {
  return detail::await_mark(&detail::memory::mark_event, recorded);
}

experimental::pending experimental::copy_with_device(const buffer_view& to,
                                                     const const_buffer_view& from) try {
  return detail::with_devices([&](detail::device_service& devices, detail::lane& home) {
    const detail::located_buffer room = devices.queue.locate(to);
    const detail::located_buffer source = devices.queue.locate(from);
    auto* const copying = new operation(&home);
    devices.copier.copy(room, source, detail::completing(*copying));
    return pending(copying);
  });
} catch (const error& refused) {
  return pending(detail::refuse(refused));
}

}  // namespace parley
