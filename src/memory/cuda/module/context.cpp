#include "memory/cuda/module/context.hpp"

#include <bit>

namespace parley::detail::cuda_module {
namespace {

context_life watch_context(handle context) {
  std::byte* witness = nullptr;
  driver().allocate(&witness, 1);
  const auto address = std::bit_cast<std::uintptr_t>(witness);
  return {context, address, buffer_id_at(address)};
}

}  // namespace

cuda_context::cuda_context(handle context, std::shared_ptr<releaser> releases, stall_watch& stalls)
    : releases_(std::move(releases)), stalls_(stalls), life_(watch_context(context)) {
  driver().device_of_context(&device_);
  driver().identity_of(&identity_, device_);
  int lowest = 0;
  int highest = 0;
  driver().priority_range(&lowest, &highest);
  for (own_stream& each : streams_) {
    constexpr unsigned apart_from_default_stream = 1;
    driver().create_stream(&each.stream, apart_from_default_stream, highest);
    driver().id_of_stream(each.stream, &each.id);
  }
}

cuda_context::~cuda_context() try {
  const entered inside = enter();
  for (handle each : spare_events_) driver().destroy_event.unchecked(each);
  kernels_.unload();
  for (const own_stream& each : streams_) driver().destroy_stream.unchecked(each.stream);
  driver().free.unchecked(std::bit_cast<void*>(life_.witness));
} catch (const error&) {
  return;  // all has ended with the context
}

handle cuda_context::living_context() const {
  if (!life_.is_alive())
    throw error(errc::device_failed, "the program has ended the GPU's context");
  return life_.context;
}

cuda_context::entered cuda_context::enter() const {
  return {stall_watch::visit(stalls_), context_scope(living_context())};
}

void cuda_context::copy(direction way, const buffer_view& to, std::size_t to_position,
                        const const_buffer_view& from, std::size_t from_position,
                        std::size_t bytes) {
  const entered inside = enter();
  handle stream = stream_for(way).stream;
  if (to.is_one_run() && from.is_one_run()) {
    return driver().copy(to.origin + to_position, from.origin + from_position, bytes, stream);
  }
  // A kernel may see pinned memory at another address.
  const auto on_device = [](auto view) {
    void* address = const_cast<std::byte*>(view.origin);
    if (!view.is_on_device()) driver().device_address_of(&address, address, 0);
    view.origin = static_cast<std::byte*>(address);
    return view;
  };
  const std::scoped_lock lock(mutex_);
  kernels_.copy(stream, on_device(to), to_position, on_device(from), from_position, bytes);
}

void cuda_context::fold(arithmetic how, const std::byte* left, const std::byte* right,
                        std::byte* out, std::size_t bytes) {
  const entered inside = enter();
  const std::scoped_lock lock(mutex_);
  kernels_.fold(stream_for(direction::within).stream, how, left, right, out, bytes);
}

void cuda_context::copy_now(std::byte* to, const std::byte* from, std::size_t bytes) {
  const entered inside = enter();
  driver().copy(to, from, bytes, stream_for(direction::within).stream);
  driver().synchronize_stream(stream_for(direction::within).stream);
}

stream_mark cuda_context::unrecorded_mark(std::uint64_t stream) {
  stream_mark made{this, stream, nullptr};
  const std::scoped_lock lock(mutex_);
  if (spare_events_.empty()) {
    const entered inside = enter();
    constexpr unsigned without_timing = 2;
    driver().create_event(&made.event, without_timing);
  } else {
    made.event = spare_events_.back();
    spare_events_.pop_back();
  }
  return made;
}

stream_mark cuda_context::mark(direction way) {
  const entered inside = enter();
  const stream_mark made = unrecorded_mark(stream_for(way).id);
  driver().record_event(made.event, stream_for(way).stream);
  return made;
}

bool cuda_context::has_passed(const stream_mark& awaited) {
  const entered inside = enter();
  const result state = driver().query_event.unchecked(awaited.event);
  if (state == not_ready) return false;
  discard(awaited);
  if (state != 0) throw_driver_failure("the work on a stream", state);
  return true;
}

void cuda_context::discard(const stream_mark& unwanted) noexcept {
  const std::scoped_lock lock(mutex_);
  if (!unwanted.is_borrowed) spare_events_.push_back(unwanted.event);
}

std::shared_ptr<std::byte> cuda_context::owning(std::byte* start, std::size_t bytes,
                                                const driver_function<void*>& release,
                                                std::shared_ptr<void> kept) const {
  const auto release_now = [start, &release, life = life_, kept = std::move(kept)] {
    try {
      if (!life.is_alive()) return;
      const context_scope current(life.context);
      release(start);
    } catch (const error&) {
      // The context has failed or ended, and its memory goes with it.
    }
  };
  return {start, [releases = releases_, release_now, bytes](std::byte*) {
            releases->post(release_now, bytes);
          }};
}

std::shared_ptr<std::byte> cuda_context::allocate(std::size_t bytes) {
  const entered inside = enter();
  std::byte* start = nullptr;
  driver().allocate(&start, bytes);
  return owning(start, bytes, driver().free);
}

std::shared_ptr<std::byte> cuda_context::map(const export_handle& theirs, std::size_t bytes) {
  const entered inside = enter();
  constexpr unsigned enabling_peer_access = 1;
  std::byte* start = nullptr;
  driver().map_memory(&start, theirs, enabling_peer_access);
  return owning(start, bytes, driver().unmap_memory);
}

std::shared_ptr<std::byte> cuda_context::pin(std::shared_ptr<std::byte> start, std::size_t bytes) {
  const entered inside = enter();
  std::byte* const address = start.get();
  driver().pin(address, bytes, mapped_on_device);
  return owning(address, bytes, driver().unpin, std::move(start));
}

export_handle cuda_context::export_of(const device_allocation& own) {
  const entered inside = enter();
  export_handle made{};
  driver().export_memory(&made, own.base);
  return made;
}

}  // namespace parley::detail::cuda_module
