// Checks the arguments of `parley::window`, and does at once what needs no lane.
#include <fmt/format.h>
#include <unistd.h>

#include "base/fork.hpp"
#include "parley/hold_functions.hpp"
#include "reactor/refusals.hpp"
#include "window/making.hpp"
#include "window/perform.hpp"

namespace parley::detail {
namespace {

// A program that only starts accesses would otherwise queue them all, behind the first that waits.
constexpr unsigned queued_per_poll = 16;

bool has_rank(const window_state& open, int rank) noexcept {
  return static_cast<std::size_t>(rank) < open.parts.size();
}

bool fits(const window_state& open, const window_state::part& target,
          const access& wanted) noexcept {
  return wanted.offset <= target.count &&
         wanted.bytes <= (target.count - wanted.offset) * open.element_size;
}

bool fits_strided(const window_state& open, const window_state::part& target, access wanted) try {
  if (wanted.target_shape == nullptr) return fits(open, target, wanted);
  if (wanted.offset > target.count) return false;
  wanted.offset *= open.element_size;
  const auto [lowest, bytes] = span_of(wanted);
  const std::size_t size = target.count * open.element_size;
  return lowest <= size && bytes <= size - lowest;
} catch (const error&) {
  return false;
}

bool suits_a_device(const access& wanted) noexcept {
  return wanted.how.size() == sizeof(std::uint64_t) && wanted.how.kind() != number_kind::floating &&
         wanted.how.operation == builtin::sum && wanted.kind != access_kind::exchange;
}

[[gnu::cold]] error closed_window() { return {errc::closed, "the window is closed"}; }

[[noreturn, gnu::cold, gnu::noinline]] void refuse_part(const window_state* open, int rank) {
  throw open == nullptr ? closed_window() : no_such_rank(rank, open->members.size);
}

const window_state::part& checked_part(const window_state* open, int rank) {
  if (open == nullptr || !has_rank(*open, rank)) refuse_part(open, rank);
  return open->part_of(rank);
}

/// Null if the access is good.
operation* refuse_bad_access(const window_state& open, int rank, const access& wanted) {
  const window_state::part& target = open.part_of(rank);
  if (!fits_strided(open, target, wanted)) {
    return refuse({errc::out_of_range,
                   fmt::format("it takes {}{} elements from offset {}, and rank {} has {}",
                               wanted.bytes / open.element_size,
                               wanted.target_shape != nullptr ? " strided" : "", wanted.offset,
                               rank, target.count)});
  }
  if (!open.limits_atomics || !is_atomic(wanted.kind) || suits_a_device(wanted)) return nullptr;
  return refuse({errc::invalid_argument,
                 "device_atomics allows only sums, loads and compare_and_swap of 64-bit integers"});
}

/// Calls `start` with the lane held, if the window is open and has that rank.
template <class Start>
operation* start_on(window_state* open, int rank, Start start) {
  if (open == nullptr) return refuse(closed_window());
  if (!has_rank(*open, rank)) return refuse_rank(rank, open->members.size);
  const lane::guard held(*open->members.home);
  return open->members.home->is_closed() ? refuse_closed() : start();
}

operation* keeping(operation* started, std::unique_ptr<attachment>& owned) noexcept {
  if (started != nullptr) started->attached = std::move(owned);
  return started;
}

/// Whether the CPU may do it, for a window that allows only what a device can.
bool suits_the_cpu(const window_state& open, const access& wanted) noexcept {
  return !open.limits_atomics || !is_atomic(wanted.kind) ||
         (!open.has_device_atomics && suits_a_device(wanted));
}

[[gnu::noinline]] bool try_mapped_strided(const window_state& open, int rank,
                                          const access& wanted) {
  const window_state::part& target = open.part_of(rank);
  if (!fits_strided(open, target, wanted)) return false;
  perform_strided(target.mapped + wanted.offset * open.element_size, wanted, open.guard_of(rank));
  count_access(wanted.kind, wanted.bytes);
  return true;
}

[[gnu::always_inline]] inline bool perform_if_mapped(const window_state* open, int rank,
                                                     const access& wanted) {
  if (open == nullptr || !has_rank(*open, rank) || open->is_shuffled) return false;
  const window_state::part& target = open->part_of(rank);
  if (target.mapped == nullptr || !suits_the_cpu(*open, wanted) || wanted.has_device_buffer()) {
    return false;
  }
  if (!wanted.is_plain()) return try_mapped_strided(*open, rank, wanted);
  if (!fits(*open, target, wanted)) return false;
  perform_at(target.mapped + wanted.offset * open->element_size, wanted, open->guard_of(rank));
  count_access(wanted.kind, wanted.bytes);
  return true;
}

// Inlined, its frame would cost a mapped access a tenth of its time.
[[gnu::noinline]] operation* start_unmapped(window_state* open, int rank, const access& wanted,
                                            std::unique_ptr<attachment>& owned) {
  bool should_poll = false;
  operation* const made = start_on(open, rank, [&] {
    operation* const refused = refuse_bad_access(*open, rank, wanted);
    if (refused != nullptr || wanted.bytes == 0) return refused;
    operation* started = open->begin(rank, wanted);
    if (started == nullptr && owned && wanted.has_result()) {
      started = new operation(open->members.home.get());  // the result may lie in `owned`
      started->home->complete(*started);
    }
    should_poll = started != nullptr && ++open->accesses_queued % queued_per_poll == 0;
    return keeping(started, owned);
  });
  if (should_poll) open->members.home->waiting().poll_briefly();
  return made;
}

[[gnu::noinline]] operation* flush_with_lane(window_state* open, int rank, completion wanted) {
  bool should_poll = false;
  operation* const started = start_on(open, rank, [&] {
    const window_state::part& target = open->part_of(rank);
    should_poll = wanted == completion::remote && target.place >= 0 && !target.in_arena;
    return open->flush(rank, wanted);
  });
  // A rank whose own accesses never wait would leave the others' requests to its progress actor.
  if (started == nullptr && should_poll) open->members.home->waiting().poll_briefly();
  return started;
}

/// Tells the owner of a lock's word what it must know. Says whether the step has succeeded.
bool conclude_step(window_state& open, window_state::lock_name name, lock_word::outcome found) {
  if (!found.must_tell_owner) return found.has_succeeded;
  const lane::guard held(*open.members.home);
  return open.members.home->is_closed() ? found.has_succeeded : open.pass_on(name, found);
}

// Orders this thread's stores to mapped parts before all that it does next, loads too.
void complete_stores(const window_state* open) {
  if (open != nullptr) open->await_shuffled();
  std::atomic_thread_fence(std::memory_order_seq_cst);
}

}  // namespace

window_core::window_core(const group& members, window_memory memory, const window_options& chosen)
    : state_(make_window(members, memory, chosen).release()) {
  run_in_child(state_, [open = state_] {
    open->has_route = true;  // so that every access comes to the lane, which refuses it
    for (window_state::part& each : open->parts) each.mapped = nullptr;
  });
}

window_core::~window_core() {
  // A forked child must not speak for its parent.
  if (state_ == nullptr || state_->members.context->owner != ::getpid()) return;
  if (!state_->is_allocated) {
    const hold_functions held;  // they might use the window
    const future_base awaited(start_on(state_, 0, [this] { return state_->revoke(); }),
                              hold::borrowing);
    // This rank's own accesses to a part on a device end later too.
    const future_base own(flush(state_->members.rank), hold::borrowing);
    own.excuse_failure();
  }
  const future_base detached(close(), hold::owning);
}

operation* window_core::close() {
  if (state_ == nullptr) return refuse(closed_window());
  if (is_forked_child) return refuse_closed();
  cancel_in_child(state_);
  std::unique_ptr<window_state> ending(std::exchange(state_, nullptr));
  ending->transports.reset();
  complete_stores(ending.get());
  return start_on(ending.get(), 0, [&] { return window_state::close(std::move(ending)); });
}

int window_core::rank() const {
  if (state_ == nullptr) throw closed_window();
  return state_->members.rank;
}

std::size_t window_core::size(int rank) const { return checked_part(state_, rank).count; }

std::uint64_t window_core::note(int rank) const { return checked_part(state_, rank).note; }

std::span<std::byte> window_core::direct(int rank) const {
  const window_state::part& target = checked_part(state_, rank);
  return {target.direct, target.direct != nullptr ? target.count * state_->element_size : 0};
}

std::span<std::byte> window_core::mapped(int rank) const {
  const bool is_mapped = checked_part(state_, rank).mapped != nullptr && !state_->is_shuffled;
  return is_mapped ? direct(rank) : std::span<std::byte>();
}

verdict::framework window_core::choice() const {
  if (state_ == nullptr) throw closed_window();
  return {std::string{window::framework}, true, candidates_of(*state_->choice)};
}

bool window_core::try_mapped(int rank, const access& wanted) const {
  return perform_if_mapped(state_, rank, wanted);
}

operation* window_core::start(int rank, const access& wanted,
                              std::unique_ptr<attachment> owned) const {
  return perform_if_mapped(state_, rank, wanted) ? nullptr
                                                 : start_unmapped(state_, rank, wanted, owned);
}

operation* window_core::start_and_notify(int rank, const access& wanted, tag label,
                                         std::unique_ptr<attachment> owned) const {
  if (label.value < 0) return refuse_tag(label);
  const bool is_there = try_mapped(rank, wanted) || wanted.bytes == 0;
  return start_on(state_, rank, [&] {
    if (operation* const refused = refuse_bad_access(*state_, rank, wanted)) return refused;
    operation* const put = is_there ? nullptr : state_->begin(rank, wanted);
    return keeping(state_->notify_after(put, rank, wanted, label), owned);
  });
}

operation* window_core::receive_notification(int source, tag label) const {
  if (label.value < 0 && label != any_tag) return refuse_tag(label);
  return start_on(state_, source == any_rank ? 0 : source,
                  [&] { return state_->receive_notification(source, label); });
}

operation* window_core::refuse_sizes(std::size_t here, std::size_t there) {
  return refuse({errc::size_mismatch,
                 fmt::format("the buffer has {} elements, and the section {}", here, there)});
}

operation* window_core::flush(int rank, completion wanted) const {
  if (wanted != completion::local) complete_stores(state_);
  if (state_ != nullptr && !state_->may_need_flush() && has_rank(*state_, rank)) return nullptr;
  return flush_with_lane(state_, rank, wanted);
}

operation* window_core::flush_all(completion wanted) const {
  if (wanted != completion::local) complete_stores(state_);
  if (state_ != nullptr && !state_->may_need_flush()) return nullptr;
  return start_on(state_, 0, [&] { return state_->flush_all(wanted); });
}

operation* window_core::fence() const {
  complete_stores(state_);
  return start_on(state_, 0, [&] { return state_->fence(); });
}

operation* window_core::lock(int rank, lock_mode mode, lock_kind which) const {
  return start_on(state_, rank, [&] { return state_->lock({rank, which}, mode); });
}

operation* window_core::unlock(int rank, lock_kind which) const {
  complete_stores(state_);
  return start_on(state_, rank, [&] { return state_->unlock({rank, which}); });
}

bool window_core::locks_in_memory(int rank) const {
  return checked_part(state_, rank).place >= 0 && state_->control.count() == state_->members.size;
}

bool window_core::try_lock(int rank, lock_mode mode, lock_kind which) const {
  return checked_part(state_, rank).place >= 0 &&
         conclude_step(*state_, {rank, which}, state_->take_word({rank, which}, mode));
}

void window_core::release(int rank, lock_kind which) const {
  checked_part(state_, rank);
  conclude_step(*state_, {rank, which}, state_->give_back_word({rank, which}));
}

bool window_core::attach(std::span<std::byte> memory) const {
  if (state_ == nullptr) throw closed_window();
  const lane::guard held(*state_->members.home);
  return state_->attach(memory);
}

bool window_core::detach(const std::byte* start) const {
  if (state_ == nullptr) throw closed_window();
  const lane::guard held(*state_->members.home);
  return state_->detach(start);
}

}  // namespace parley::detail
