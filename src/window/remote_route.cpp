#include "window/remote_route.hpp"

#include "reactor/completion_counter.hpp"
#include "window/composite.hpp"
#include "window/kernel_copies.hpp"
#include "window/perform.hpp"

namespace parley::detail {
namespace {

// A device is given each run by itself. Shorter ones than this cost less in a request.
constexpr std::size_t shortest_run_for_a_device = 2048;

// From this size on, two CPUs that each call the kernel for a half beat the copies into and out of
// packets. No half is so long that it would hold up the target's lane.
constexpr std::size_t shortest_shared_copy = std::size_t{256} << 10U;
constexpr std::size_t longest_half = std::size_t{1} << 20U;

// The origin takes so much more, since the target starts later and its answer has to travel.
constexpr std::size_t head_start = std::size_t{8} << 10U;

bool has_long_runs(const access& wanted) {
  if (wanted.is_plain()) return true;
  const layout* const own = wanted.has_result() ? wanted.result_shape : wanted.source_shape;
  const std::size_t runs = runs_in(wanted.target_shape, wanted.bytes) + runs_in(own, wanted.bytes);
  return wanted.bytes / (runs - 1) >= shortest_run_for_a_device;
}

/// So many bytes of a plain put or get.
access stretch_of(access whole, std::size_t position, std::size_t bytes) noexcept {
  whole.offset += position;
  whole.bytes = bytes;
  if (whole.has_result()) {
    whole.result += position;
  } else {
    whole.source += position;
  }
  return whole;
}

/// An access without bytes is a flush.
wait_cause cause_of(const access& wanted, int peer) noexcept {
  if (wanted.bytes == 0) return {"flush", peer};
  if (is_atomic(wanted.kind)) return {"atomic", peer};
  return {wanted.kind == access_kind::put ? "put" : "get", peer};
}

}  // namespace

/// An access or a flush. It ends with the last of its steps, of which starting it is the first.
class remote_route::transfer final : public operation, public request, public copy_observer {
 public:
  transfer(remote_route& owner, target& aim, const access& given)
      : operation(&owner.lane_), route(owner), to(aim) {
    wanted = given;
    window_id = aim.member.id;
    if (given.is_plain()) return;
    shapes_ = std::make_unique<kept_shapes>(
        kept_shapes{keep(given.target_shape), keep(given.source_shape), keep(given.result_shape)});
  }

  [[nodiscard]] bool is_flush() const noexcept { return wanted.bytes == 0; }

  [[nodiscard]] wait_cause describe(int /*depth*/) const noexcept override {
    return cause_of(wanted, to.member.job_rank);
  }

  void on_served(errc outcome) noexcept override {
    steps.fail(outcome);
    has_ended = steps.end_one();
    if (has_ended) route.settle(*this);
  }

  void on_copied(bool succeeded) override {
    on_served(succeeded ? errc{} : to.loss != errc{} ? to.loss : errc::transfer_failed);
  }

  remote_route& route;
  target& to;
  bool has_ended = false;
  completion_counter steps;
  intrusive_list<transfer>::links in_target;

 private:
  using kept_shapes = std::array<std::shared_ptr<const layout>, 3>;

  static std::shared_ptr<const layout> keep(const layout* shape) {
    return shape != nullptr ? shape->shared_from_this() : nullptr;
  }

  std::unique_ptr<kept_shapes> shapes_;
};

remote_route::remote_route(lane& home, const window_plan& plan)
    : lane_(home),
      own_id_(plan.members.at(static_cast<std::size_t>(plan.rank)).id),
      own_{plan.memory, plan.attached, plan.guard},
      control_(plan.control) {
  targets_.reserve(plan.members.size());
  for (const window_member& each : plan.members) targets_.push_back({each, size()});
}

void remote_route::join(request_exchange& requests, bool with_device_atomics,
                        bool precedes_messages) {
  requests_ = &requests;
  has_device_atomics_ = with_device_atomics;
  precedes_messages_ = precedes_messages && !with_device_atomics;
  requests.serve(own_id_, own_);
}

void remote_route::leave() {
  requests_->forget(own_id_);
  if (!is_idle()) requests_->abandon(any_rank, errc::closed);
  for (const int rank : std::exchange(in_use_, {})) {
    end_all(targets_[static_cast<std::size_t>(rank)], errc::closed);
  }
}

void remote_route::lose(int rank, errc cause) {
  target& to = targets_[static_cast<std::size_t>(rank)];
  to.loss = cause;
  if (to.has_requested_writes || to.has_direct_writes) to.failed_write = cause;
  to.has_requested_writes = to.has_direct_writes = false;
  const bool has_dropped_observers = cut_off(rank);
  requests_->abandon(to.member.job_rank, cause);
  if (has_dropped_observers) end_all(to, cause);
}

void remote_route::end_all(target& to, errc cause) noexcept {
  while (transfer* const first = to.incomplete.first) {
    first->steps = {};
    first->on_served(cause);
  }
}

request_exchange::partner& remote_route::partner_of(target& to) {
  if (to.partner == nullptr) to.partner = &requests_->partner_of(to.member.job_rank);
  return *to.partner;
}

void remote_route::enlist(target& to) {
  if (!std::exchange(to.is_listed, true)) in_use_.push_back(to.rank);
}

const std::vector<int>& remote_route::targets_in_use() {
  std::erase_if(in_use_, [this](int rank) {
    target& each = targets_[static_cast<std::size_t>(rank)];
    if (each.partner != nullptr) each.partner->tuner.note_flush();
    each.is_listed = each.needs_flush();
    return !each.is_listed;
  });
  return in_use_;
}

remote_route::transfer& remote_route::open(target& to, const access& wanted) {
  auto* const made = new transfer(*this, to, wanted);
  to.incomplete.append<&transfer::in_target>(*made);
  ++incomplete_;
  return *made;
}

operation* remote_route::begin(int rank, const access& wanted) {
  target& to = targets_[static_cast<std::size_t>(rank)];
  if (!std::exchange(to.is_known, true)) to.way = way_to(rank);
  enlist(to);
  if (has_device_atomics_ && is_atomic(wanted.kind)) return update_by_device(to, wanted);
  if (to.way == direct_way::kernel) return begin_on_host(to, wanted);
  if (to.way == direct_way::device && !is_atomic(wanted.kind) && own_.attached == nullptr &&
      has_long_runs(wanted)) {
    return copy_by_device(to, wanted);
  }
  return begin_request(to, wanted);
}

// On this host.

bool remote_route::may_use_kernel(const target& to, const access& wanted) const {
  const int place = to.member.place;
  if (is_atomic(wanted.kind) && (place < 0 || own_.guard.control == nullptr)) return false;
  if (own_.attached == nullptr) return true;
  const auto [start, bytes] = span_of(wanted);
  return place >= 0 && control_->at(place).attached.covers(start, bytes);
}

operation* remote_route::begin_on_host(target& to, const access& wanted) {
  if (!may_use_kernel(to, wanted)) return begin_request(to, wanted);
  request_exchange::partner& peer = partner_of(to);
  const bool goes_alone = peer.tuner.prefers_kernel(calls_through_kernel(wanted), wanted.bytes);
  const bool is_large =
      wanted.is_plain() && !is_atomic(wanted.kind) && wanted.bytes >= shortest_shared_copy;
  if (!goes_alone && !is_large) return begin_request(to, wanted);

  // It must not overtake. Its answer then clears the way for the next.
  if (is_atomic(wanted.kind) ? !peer.is_settled() : peer.must_keep_order) {
    transfer& made = open(to, wanted);
    made.is_acknowledged = true;
    return submit(made);
  }
  return goes_alone || !peer.may_delegate ? use_kernel(to, wanted) : share_copy(to, wanted);
}

operation* remote_route::use_kernel(target& to, const access& wanted) {
  const run_copier copy = [this, &to](const direct_access& run) {
    no_observer nobody;
    request_tuner& tuner = to.partner->tuner;
    const bool is_timed = tuner.wants_timing(run.size);
    const auto start = is_timed ? clock::now() : clock::time_point{};
    if (try_directly(to.rank, run, nobody) != direct_access::outcome::done) return false;
    if (is_timed) tuner.note_call(run.size, clock::now() - start);
    return true;
  };
  const bool needs_scratch = !wanted.is_plain() || is_atomic(wanted.kind);
  const std::size_t done =
      access_through_kernel(wanted, {own_.guard.control, to.member.place},
                            needs_scratch ? requests_->scratch() : writable_bytes{}, copy);
  return done == wanted.bytes ? nullptr : begin_request(to, wanted, done);
}

operation* remote_route::share_copy(target& to, const access& wanted) {
  auto* const all = new composite(lane_, cause_of(wanted, to.member.job_rank));
  for (std::size_t at = 0; at < wanted.bytes;) {
    const std::size_t both = std::min(wanted.bytes - at, 2 * longest_half);
    const std::size_t theirs = (both - std::min(both, head_start)) / 128 * 64;
    if (theirs != 0) {
      transfer& made = open(to, stretch_of(wanted, at + both - theirs, theirs));
      made.is_delegated = made.is_acknowledged = true;
      all->await(submit(made));
    }
    all->await(use_kernel(to, stretch_of(wanted, at, both - theirs)));
    at += both;
  }
  return all->begin();
}

// By a device.

operation* remote_route::copy_by_device(target& to, const access& wanted) {
  transfer& made = open(to, wanted);
  const bool writes = wanted.kind == access_kind::put;
  while (made.position < wanted.bytes) {
    const auto [distance, room] = target_run_at(wanted, made.position);
    const bytes_view from = writes ? source_of(wanted).run_at(made.position) : bytes_view{};
    const writable_bytes into = writes ? writable_bytes{} : result_of(wanted).run_at(made.position);
    const direct_access run{
        .what = writes ? direct_access::kind::write : direct_access::kind::read,
        .remote = {.address = wanted.offset + static_cast<std::uint64_t>(distance)},
        .size = std::min(room, writes ? from.size() : into.size()),
        .source = from.data(),
        .result = into.data()};
    if (!go_directly(made, run)) return submit(made);
    made.position += run.size;
  }
  made.on_served({});
  return &made;
}

// A load adds nothing, and the window allows no other kinds. Results lie in a row.
operation* remote_route::update_by_device(target& to, const access& wanted) {
  constexpr std::size_t width = sizeof(std::uint64_t);
  const auto operand_at = [&](std::size_t at) {
    std::uint64_t operand = 0;
    source_of(wanted).pack(at, bytes_of(operand));
    return operand;
  };
  transfer& made = open(to, wanted);
  const bool swaps = wanted.kind == access_kind::compare_and_swap;
  for (std::size_t at = 0; at < wanted.bytes; at += width) {
    const auto distance = static_cast<std::uint64_t>(target_run_at(wanted, at).first);
    const direct_access step{
        .what = swaps ? direct_access::kind::compare_swap : direct_access::kind::fetch_add,
        .remote = {.address = wanted.offset + distance},
        .size = width,
        .result = wanted.result != nullptr ? wanted.result + at : nullptr,
        .operand = wanted.kind == access_kind::load ? 0 : operand_at(at),
        .expected = swaps ? operand_at(width) : 0};
    if (!go_directly(made, step)) made.steps.fail(errc::transfer_failed);
  }
  made.on_served({});
  return &made;
}

bool remote_route::go_directly(transfer& made, const direct_access& wanted) {
  made.steps.add();  // before the call, inside which it may end
  const direct_access::outcome outcome = try_directly(made.to.rank, wanted, made);
  if (outcome != direct_access::outcome::started) made.on_served({});
  if (outcome == direct_access::outcome::refused) return false;
  made.to.has_direct_writes |= wanted.result == nullptr;
  return true;
}

// By the target.

operation* remote_route::begin_request(target& to, const access& wanted, std::size_t position) {
  if (position == 0 && wanted.is_plain() && !wanted.has_result() &&
      requests_->try_write(partner_of(to), to.member.id, wanted)) {
    to.has_requested_writes = true;
    return nullptr;
  }
  transfer& made = open(to, wanted);
  made.position = position;
  return submit(made);
}

operation* remote_route::submit(transfer& made) {
  made.to.has_requested_writes |= !made.wanted.has_result() && !made.is_acknowledged;
  ask(made);
  made.on_served({});
  return &made;
}

void remote_route::ask(transfer& made) {
  made.steps.add();
  requests_->submit(partner_of(made.to), made);
}

operation* remote_route::flush(int rank, completion wanted) {
  target& to = targets_[static_cast<std::size_t>(rank)];
  if (to.partner != nullptr) to.partner->tuner.note_flush();
  if (!to.needs_flush()) return nullptr;
  // A target refuses only what its origin could not check.
  if (wanted == completion::ordered &&
      (!precedes_messages_ || to.way == direct_way::device || own_.attached != nullptr)) {
    wanted = completion::remote;
  }
  if (wanted == completion::ordered && to.has_requested_writes) {
    to.partner->must_keep_order = !to.partner->is_settled();
  }
  if (wanted != completion::remote && to.incomplete.first == nullptr && to.failed_write == errc{}) {
    return nullptr;
  }
  transfer& made = open(to, {.kind = access_kind::get});
  if (wanted == completion::remote) {
    if (std::exchange(to.has_direct_writes, false)) {
      made.steps.add();
      if (!confirm_writes(rank, made)) made.on_served({});
    }
    if (std::exchange(to.has_requested_writes, false)) ask(made);
  }
  made.on_served({});
  return &made;
}

// Completing an operation may start another, so each leaves the list first.
void remote_route::settle(transfer& ended) noexcept {
  target& to = ended.to;
  const auto finish = [&](transfer& done, errc failure) {
    to.incomplete.erase<&transfer::in_target>(done);
    --incomplete_;
    lane_.complete(done, failure);
  };
  if (!ended.is_flush()) {
    if (ended.steps.failure() != errc{} && !ended.wanted.has_result()) {
      to.failed_write = ended.steps.failure();
    }
    finish(ended, ended.steps.failure());
  }
  for (transfer* next = to.incomplete.first; next != nullptr && next->is_flush() && next->has_ended;
       next = to.incomplete.first) {
    const errc earlier = std::exchange(to.failed_write, {});
    finish(*next, earlier != errc{} ? earlier : next->steps.failure());
  }
}

}  // namespace parley::detail
