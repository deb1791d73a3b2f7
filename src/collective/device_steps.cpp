#include "collective/device_steps.hpp"

#include "collective/collective.hpp"
#include "device/service.hpp"

namespace parley::detail {

std::optional<arithmetic> device_arithmetic(const collective_call& call) noexcept {
  const unsigned identity = call.combine.identity;
  if (identity <= 0xffU || call.element_size > sizeof(std::uint64_t)) return std::nullopt;
  return arithmetic_of(static_cast<builtin>((identity >> 8U) - 1),
                       static_cast<number_kind>(identity & 0xffU), call.element_size);
}

device_steps::device_steps(collective& run)
    : devices(run.members().context->get<device_service>()), run_(run) {}

void device_steps::fail(const step_outcome& outcome) noexcept {
  if (outcome.has_failed()) run_.fail(outcome.code, outcome.cause);
}

void device_steps::in_order(std::function<void()> step) {
  waiting_.push_back(std::move(step));
  take_waiting();
}

void device_steps::take_waiting() {
  if (std::exchange(is_taking_, true)) return;
  while (!is_busy_ && !waiting_.empty()) {
    const std::function<void()> step = std::move(waiting_.front());
    waiting_.pop_front();
    step();
  }
  is_taking_ = false;
}

// The next steps begin before this one ends, so the collective never seems settled in between.
step_callback device_steps::begin_exclusive() {
  auto* const step = new operation(run_.home);
  run_.track(step);
  is_busy_ = true;
  return [this, step](const step_outcome& outcome) {
    fail(outcome);
    is_busy_ = false;
    if (outcome.code == errc::closed || run_.members().context->is_stopped()) waiting_.clear();
    take_waiting();
    step->home->complete(*step, run_.members().context->is_stopped() ? errc::closed : outcome.code);
  };
}

located_buffer device_steps::classify(const const_buffer_view& given) try {
  return run_.everyone().has_failed() ? located_buffer() : devices.queue.classify(given);
} catch (...) {
  fail(step_outcome::caught());
  return {};
}

writable_bytes device_steps::scratch(device_context* where, std::size_t bytes) {
  located_buffer made;
  try {
    if (where != nullptr && !run_.everyone().has_failed())
      made = devices.scratch.take(*where, bytes);
  } catch (...) {
    fail(step_outcome::caught());
  }
  if (!made.owner) made = host_scratch(bytes);
  scratch_.push_back(made.owner);
  return made.view.run();
}

void device_steps::send(team ranks, int to, const const_buffer_view& data) {
  in_order([this, peer = ranks.in_group(to), data] {
    const_buffer_view known = data;
    known.memory = classify(data).view.memory;
    run_.send_step(peer, known);
  });
}

void device_steps::receive(team ranks, int from, const buffer_view& room) {
  in_order([this, peer = ranks.in_group(from), room] {
    const buffer_view known = classify(room).view;
    // The message of a collective that has failed is taken with no room.
    run_.receive_step(peer, known);
  });
}

void device_steps::start_copy(const located_buffer& to, const located_buffer& from) {
  auto* const step = new operation(run_.home);
  run_.track(step);
  devices.copier.copy(to, from, completing(*step));
}

void device_steps::copy(const buffer_view& to, const const_buffer_view& from) {
  if (from.size == 0 || is_same(to, from)) return;
  if (overlap(to.first(from.size), from)) {
    const buffer_view between(scratch(context, from.size));
    copy(between, from);
    return copy(to, between);
  }
  in_order([this, to, from] {
    const located_buffer room = classify(to.first(from.size));
    const located_buffer source = classify(from);
    devices.copier.copy(room, source, begin_exclusive());
  });
}

void device_steps::fold(bytes_view left, bytes_view right, writable_bytes out) {
  in_order([=, this] {
    const device_folds::operands given{
        *device_arithmetic(run_.call()), classify(const_buffer_view(left.first(out.size()))),
        classify(const_buffer_view(right.first(out.size()))), classify(buffer_view(out))};
    if (run_.everyone().has_failed()) return;
    const auto copier = may_delegate ? devices.receiver.copier_for(*context) : std::nullopt;
    if (copier && run_.members().members->contains(*copier)) {
      return devices.folds.delegate(*copier, given, begin_exclusive());
    }
    devices.folds.fold(given, begin_exclusive());
  });
}

}  // namespace parley::detail
