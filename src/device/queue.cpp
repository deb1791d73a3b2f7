#include "device/queue.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

namespace parley::detail {
namespace {

using namespace std::chrono_literals;

// The driver has no descriptor to sleep on. So a lane naps, for this share of the wait so far.
constexpr int naps_per_wait = 16;
constexpr duration shortest_device_nap = 10us;
constexpr duration longest_device_nap = 500us;

struct address_range {
  std::uintptr_t lower;
  std::uintptr_t upper;
};

address_range addresses_of(const const_buffer_view& view) {
  const auto origin = std::bit_cast<std::uintptr_t>(view.origin);
  if (view.is_one_run()) return {origin, origin + view.size};
  const auto [lower, upper] = view.shape->bounds_of(view.size);
  return {origin + static_cast<std::uintptr_t>(lower), origin + static_cast<std::uintptr_t>(upper)};
}

[[noreturn]] void refuse_buffer(address_range whole, std::string_view why) {
  throw error(errc::device_failed, fmt::format("the buffer of {} bytes at {:#x} {}",
                                               whole.upper - whole.lower, whole.lower, why));
}

device_context* context_at(memory& driver, std::uintptr_t address) {
  const auto found = driver.locate(address).allocation;
  return found ? found->context : nullptr;
}

/// For a layout that may reach into several allocations.
void require_one_context(memory& driver, const const_buffer_view& given) {
  const address_range whole = addresses_of(given);
  const device_context* const first = context_at(driver, whole.lower);
  const auto origin = std::bit_cast<std::uintptr_t>(given.origin);
  bool is_mixed = context_at(driver, whole.upper - 1) != first;
  given.shape->for_each_run(
      0, given.size, [&](std::int64_t offset, std::size_t, std::size_t, std::int64_t) {
        is_mixed |= context_at(driver, origin + static_cast<std::uintptr_t>(offset)) != first;
      });
  if (is_mixed) refuse_buffer(whole, "lies only partly in one GPU's memory");
}

}  // namespace

// Waiting for the selector with the lane held is safe, since no actor takes a lane.
memory& device_queue::component() try {
  if (is_stopped_) throw error(errc::closed);
  if (!component_) {
    component_ = std::static_pointer_cast<memory>(selectors_.make(
        memory::framework, {.component = "cuda", .home = &home_, .is_by_name = true}));
  }
  return *component_;
} catch (const failure& failed) {
  const auto& [code, reason, remedy] = failed.cause;
  throw error(errc::device_failed, fmt::format("memory/cuda cannot run: {} [{}]{}{}", reason, code,
                                               remedy.empty() ? "" : "; ", remedy));
}

located_buffer device_queue::locate(const const_buffer_view& given) {
  located_buffer found(given);
  if (!given.is_on_device() || given.size == 0) return found;
  const address_range whole = addresses_of(given);
  const memory::location first = component().locate(whole.lower);
  const bool may_be_mixed =
      !given.is_one_run() &&
      (!first.allocation || first.allocation->base + first.allocation->size < whole.upper);
  if (may_be_mixed) require_one_context(component(), given);
  if (!first.is_known) refuse_buffer(whole, "is not a GPU's memory, or has been freed");
  if (!first.allocation) return found;
  found.view.memory = memory_kind::device;
  found.allocation = *first.allocation;
  if (whole.upper < whole.lower) refuse_buffer(whole, "reaches beyond its allocation");
  // Virtual memory may join allocations, and a layout may skip what lies between two.
  for (std::uintptr_t end = found.allocation.base + found.allocation.size; end < whole.upper;) {
    const auto next = component().locate(given.is_one_run() ? end : whole.upper - 1).allocation;
    if (!next || next->context != found.allocation.context ||
        (given.is_one_run() && first.allocation->is_exportable)) {
      refuse_buffer(whole, "reaches beyond its allocation");
    }
    found.allocation.is_exportable = false;
    end = next->base + next->size;
  }
  return found;
}

located_buffer device_queue::classify(const const_buffer_view& given) {
  const_buffer_view known = given;
  const bool is_device =
      given.size != 0 && component().locate(addresses_of(given).lower).allocation;
  known.memory = is_device ? memory_kind::device : memory_kind::host;
  return locate(known);
}

void device_queue::submit(device_context& context, direction way, const std::function<void()>& work,
                          step_callback done) {
  if (is_stopped_) return done(errc::closed);
  try {
    work();
  } catch (...) {
    // A part of it may be queued, so the failure waits too.
    done = [then = std::move(done), outcome = step_outcome::caught()](auto&) { then(outcome); };
  }
  stream_mark mark{};
  try {
    mark = context.mark(way);
  } catch (...) {
    return done(step_outcome::caught());
  }
  ++own_work_;
  await(mark, nullptr, std::move(done));
}

void device_queue::await(const stream_mark& mark, const void* key, step_callback done) {
  streams_[mark.stream].push_back({mark, key, std::move(done)});
  last_change_ = clock::now();
  on_busy();
}

void device_queue::withdraw(std::uint64_t stream, const void* key) {
  const auto found = streams_.find(stream);
  if (found == streams_.end()) return;
  const auto step = std::ranges::find(found->second, key, &waiting_step::key);
  if (step == found->second.end()) return;
  const waiting_step withdrawn = std::move(*step);
  found->second.erase(step);
  if (found->second.empty()) streams_.erase(found);
  withdrawn.mark.context->discard(withdrawn.mark);
  withdrawn.done(errc::cancelled);
}

// A step that ends may start others, so it leaves its queue first.
int device_queue::poll() {
  int work = 0;
  for (auto next = streams_.begin(); next != streams_.end();) {
    auto& [stream, steps] = *next;
    step_outcome outcome;
    try {
      if (!steps.front().mark.context->has_passed(steps.front().mark)) {
        ++next;
        continue;
      }
    } catch (...) {
      outcome = step_outcome::caught();
    }
    const std::uint64_t current = stream;
    const waiting_step ended = std::move(steps.front());
    steps.pop_front();
    if (steps.empty()) streams_.erase(next);
    if (ended.key == nullptr) --own_work_;
    ended.done(outcome);
    ++work;
    next = streams_.upper_bound(current);
  }
  if (work != 0) last_change_ = clock::now();
  return work;
}

duration device_queue::longest_nap() const {
  if (streams_.empty()) return event_source::no_limit;
  return std::clamp<duration>((clock::now() - last_change_) / naps_per_wait, shortest_device_nap,
                              longest_device_nap);
}

void device_queue::stop() {
  is_stopped_ = true;
  while (has_own_work()) poll();
  for (const auto& [stream, steps] : std::exchange(streams_, {})) {
    for (const waiting_step& each : steps) {
      each.mark.context->discard(each.mark);
      each.done(errc::closed);
    }
  }
}

}  // namespace parley::detail
