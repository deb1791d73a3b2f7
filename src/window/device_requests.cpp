#include "window/device_requests.hpp"

#include "reactor/peer_failure.hpp"
#include "window/perform.hpp"
#include "window/service.hpp"
#include "window/state.hpp"

namespace parley::detail {

template <>
inline constexpr auto fields_of<access_notice> =
    std::tuple{&access_notice::number,     &access_notice::is_answer, &access_notice::bytes,
               &access_notice::window_id,  &access_notice::kind,      &access_notice::operation,
               &access_notice::type,       &access_notice::offset,    &access_notice::size,
               &access_notice::has_result, &access_notice::shape,     &access_notice::failure,
               &access_notice::cause};

namespace {

/// Calls `done` with the first failure once it has been called twice itself.
step_callback after_both(step_callback done) {
  return [done = std::move(done),
          first = std::make_shared<std::optional<step_outcome>>()](const step_outcome& outcome) {
    if (!*first) return void(*first = outcome);
    done((*first)->has_failed() ? **first : outcome);
  };
}

}  // namespace

device_requests::device_requests(lane_context& context, window_service& windows)
    : devices(context.get<device_service>()),
      context_(context),
      windows_(windows),
      notices_(context, active_channel::device_access) {
  notices_.listen([this](int peer, const access_notice& said) {
    said.is_answer ? on_answer(peer, said) : on_request(peer, said);
  });
}

// The origin's side.

void device_requests::submit(int peer, std::uint64_t window_id, const access& wanted,
                             const origin_buffers& own, step_callback done) {
  access_notice wish{.number = ++last_number_,
                     .window_id = window_id,
                     .kind = wanted.kind,
                     .operation = wanted.how.operation,
                     .type = wanted.how.type,
                     .offset = wanted.offset,
                     .size = wanted.bytes,
                     .has_result = wanted.has_result(),
                     .shape = layout_record::of(wanted.target_shape)};
  if (own.operands.view.size != 0) {
    done = after_both(std::move(done));
    wish.bytes = devices.sender.offer(peer, own.operands, done);
  }
  open_.emplace(wish.number, open_request{peer, own.results, std::move(done)});
  notices_.tell(peer, wish);
}

void device_requests::on_answer(int peer, const access_notice& said) {
  const auto asked = open_.extract(said.number);
  if (!asked) return;
  const open_request& ended = asked.mapped();
  if (said.bytes) return devices.receiver.fetch(peer, *said.bytes, ended.results, ended.answered);
  if (said.cause.empty()) return ended.answered(said.failure);
  ended.answered({said.failure, fmt::format("on rank {}, {}", peer, said.cause)});
}

void device_requests::abandon(int peer, errc cause) {
  for (const auto& [number, each] : std::map(open_)) {
    if (peer == any_rank || each.peer == peer)
      on_answer(peer, {.number = number, .failure = cause});
  }
}

// The target's side.

void device_requests::on_request(int peer, const access_notice& wish) {
  if (!is_atomic(wish.kind)) return serve(peer, wish, [] {});
  std::deque<access_notice>& waiting = atomics_[peer];
  waiting.push_back(wish);
  if (waiting.size() == 1) serve_next_atomic(peer);
}

// One origin's atomics take effect in their order. Those that fail at once must not recurse.
void device_requests::serve_next_atomic(int peer) {
  std::deque<access_notice>& waiting = atomics_[peer];
  while (!waiting.empty()) {
    const auto is_one_back = std::make_shared<bool>(false);  // of `serve` and its callback
    serve(peer, access_notice(waiting.front()), [this, peer, is_one_back] {
      atomics_[peer].pop_front();
      if (std::exchange(*is_one_back, true)) serve_next_atomic(peer);
    });
    if (!std::exchange(*is_one_back, true)) return;
  }
}

located_buffer device_requests::find_place(const access_notice& wish) {
  const window_state* const open = windows_.find(wish.window_id);
  if (open == nullptr) throw error(errc::closed, "the target has destroyed its window");
  const window_state::part& own = open->part_of(open->members.rank);
  const std::shared_ptr<const layout> shape = wish.shape.rebuild();
  const auto [lowest, bytes] =
      span_of({.offset = wish.offset, .bytes = wish.size, .target_shape = shape.get()});
  const std::size_t size = own.count * open->element_size;
  if (open->is_dynamic ? open->attached.find(lowest, bytes) == nullptr
                       : lowest > size || bytes > size - lowest) {
    throw error(errc::out_of_range);
  }
  return devices.queue.locate({displaced(own.direct, static_cast<std::int64_t>(wish.offset)),
                               wish.size, shape.get(), own.memory});
}

void device_requests::serve(int peer, const access_notice& wish,
                            const std::function<void()>& served) {
  located_buffer place;
  located_buffer operands;
  located_buffer before;
  const auto fetch = [&](const located_buffer& room, step_callback then) {
    wish.bytes ? devices.receiver.fetch(peer, *wish.bytes, room, std::move(then)) : then({});
  };
  const auto conclude = [this, peer, number = wish.number, served](const step_outcome& outcome,
                                                                   const located_buffer& results) {
    answer(peer, number, outcome, results);
    served();
  };
  try {
    place = find_place(wish);
    if (is_atomic(wish.kind)) {
      if (!place.is_on_device()) throw error(errc::device_failed, "the part has left the GPU");
      const std::size_t size = operand_bytes(wish.kind, wish.size);
      operands = wish.kind == access_kind::compare_and_swap
                     ? host_scratch(size)
                     : devices.scratch.take(place.context(), size);
      before = devices.scratch.take(place.context(), wish.size);
    }
  } catch (...) {
    return fetch({},
                 [conclude, refusal = step_outcome::caught()](auto&) { conclude(refusal, {}); });
  }

  if (wish.kind == access_kind::get) return conclude({}, place);
  if (wish.kind == access_kind::put) {
    return fetch(place, [conclude](const step_outcome& outcome) { conclude(outcome, {}); });
  }
  fetch(operands, [=, this](const step_outcome& fetched) {
    if (fetched.has_failed()) return conclude(fetched, {});
    run_atomic(wish, place, operands, before,
               [conclude, results = wish.has_result ? before : located_buffer(), before,
                operands](const step_outcome& outcome) { conclude(outcome, results); });
  });
}

// All of it is queued at once, so nothing else comes in between.
void device_requests::run_atomic(const access_notice& wish, const located_buffer& place,
                                 const located_buffer& operands, const located_buffer& before,
                                 step_callback done) {
  device_context& device = place.context();
  constexpr auto within = device_context::direction::within;
  const std::size_t size = wish.size;
  const auto work = [&] {
    device.copy(within, before.view, 0, place.view, 0, size);
    std::byte* const given = operands.view.origin;
    if (wish.kind == access_kind::compare_and_swap) {
      std::uint64_t found = 0;
      device.copy_now(bytes_of(found).data(), before.view.origin, std::min(size, sizeof found));
      if (std::memcmp(&found, given + size, size) == 0)
        device.copy_now(place.view.origin, given, size);
    } else if (wish.kind != access_kind::load) {
      if (wish.kind == access_kind::combine) {
        device.fold({wish.operation, wish.type}, before.view.origin, given, given, size);
      }
      device.copy(within, place.view, 0, operands.view, 0, size);
    }
  };
  devices.queue.submit(device, within, work, std::move(done));
}

void device_requests::answer(int peer, std::uint64_t number, const step_outcome& outcome,
                             const located_buffer& results) {
  if (context_.is_stopped() || context_.lost.contains(peer)) return;
  access_notice said{
      .number = number, .is_answer = true, .failure = outcome.code, .cause = outcome.cause};
  if (!outcome.has_failed() && results.view.size != 0) {
    said.bytes = devices.sender.offer(peer, results, [](const step_outcome& /*origins*/) {});
  }
  notices_.tell(peer, said);
}

}  // namespace parley::detail
