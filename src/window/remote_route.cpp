#include "window/remote_route.hpp"

#include "reactor/completion_counter.hpp"
#include "window/perform.hpp"

namespace parley::detail {

/// An access or a flush. It ends with the last of its steps, of which starting it is the first.
class remote_route::transfer final : public operation, public request, public copy_observer {
 public:
  transfer(remote_route& owner, target& aim, bool flushes)
      : operation(&owner.lane_), route(owner), to(aim), is_flush(flushes) {}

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
  bool is_flush;
  bool has_ended = false;
  completion_counter steps;
  intrusive_list<transfer>::links in_target;
};

remote_route::remote_route(lane& home, const window_plan& plan)
    : lane_(home),
      own_id_(plan.members.at(static_cast<std::size_t>(plan.rank)).id),
      memory_(plan.memory),
      attached_(plan.attached) {
  targets_.reserve(plan.members.size());
  for (const window_member& each : plan.members) targets_.push_back({each});
}

void remote_route::join(request_exchange& requests, bool with_device_atomics) {
  requests_ = &requests;
  has_device_atomics_ = with_device_atomics;
  requests.serve(own_id_, memory_, attached_);
}

void remote_route::leave() {
  requests_->forget(own_id_);
  if (!is_idle()) requests_->abandon(any_rank, errc::closed);
  for (target& each : targets_) end_all(each, errc::closed);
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

remote_route::transfer& remote_route::open(int rank, bool is_flush) {
  target& to = targets_[static_cast<std::size_t>(rank)];
  auto* const made = new transfer(*this, to, is_flush);
  to.incomplete.append<&transfer::in_target>(*made);
  ++incomplete_;
  return *made;
}

operation* remote_route::begin(int rank, const access& wanted) {
  transfer& made = open(rank, false);
  made.wanted = wanted;
  const bool writes = wanted.kind == access_kind::put;
  if (is_atomic(wanted.kind)) {
    has_device_atomics_ ? use_device(made, rank, wanted) : ask(made, wanted);
  } else if (attached_ != nullptr ||
             !go_directly(made, rank,
                          {.what = writes ? direct_access::kind::write : direct_access::kind::read,
                           .remote = {.address = wanted.offset},
                           .size = wanted.bytes,
                           .source = wanted.source,
                           .result = wanted.result})) {
    ask(made, wanted);
  }
  made.on_served({});
  return &made;
}

bool remote_route::go_directly(transfer& made, int rank, const direct_access& wanted) {
  made.steps.add();  // before the call, inside which it may end
  const direct_access::outcome outcome = try_directly(rank, wanted, made);
  if (outcome != direct_access::outcome::started) made.on_served({});
  if (outcome == direct_access::outcome::refused) return false;
  made.to.has_direct_writes |= wanted.result == nullptr;
  return true;
}

// A load adds nothing, and the window allows no other kinds.
void remote_route::use_device(transfer& made, int rank, const access& wanted) {
  constexpr std::size_t width = sizeof(std::uint64_t);
  const auto operand_at = [&](std::size_t at) {
    return *decode<std::uint64_t>({wanted.source + at, width});
  };
  const bool swaps = wanted.kind == access_kind::compare_and_swap;
  for (std::size_t at = 0; at < wanted.bytes; at += width) {
    const direct_access step{
        .what = swaps ? direct_access::kind::compare_swap : direct_access::kind::fetch_add,
        .remote = {.address = wanted.offset + at},
        .size = width,
        .result = wanted.result != nullptr ? wanted.result + at : nullptr,
        .operand = wanted.kind == access_kind::load ? 0 : operand_at(at),
        .expected = swaps ? operand_at(width) : 0};
    if (!go_directly(made, rank, step)) made.steps.fail(errc::transfer_failed);
  }
}

void remote_route::ask(transfer& made, const access& wanted) {
  made.steps.add();
  made.wanted = wanted;
  made.window_id = made.to.member.id;
  made.to.has_requested_writes |= wanted.result == nullptr && !made.is_flush;
  requests_->submit(made.to.member.job_rank, made);
}

operation* remote_route::flush(int rank) {
  target& to = targets_[static_cast<std::size_t>(rank)];
  if (to.incomplete.first == nullptr && !to.has_requested_writes && !to.has_direct_writes &&
      to.failed_write == errc{}) {
    return nullptr;
  }
  transfer& made = open(rank, true);
  if (std::exchange(to.has_direct_writes, false)) {
    made.steps.add();
    if (!confirm_writes(rank, made)) made.on_served({});
  }
  if (std::exchange(to.has_requested_writes, false)) ask(made, {.kind = access_kind::get});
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
  if (!ended.is_flush) {
    if (ended.steps.failure() != errc{} && ended.wanted.result == nullptr) {
      to.failed_write = ended.steps.failure();
    }
    finish(ended, ended.steps.failure());
  }
  for (transfer* next = to.incomplete.first; next != nullptr && next->is_flush && next->has_ended;
       next = to.incomplete.first) {
    const errc earlier = std::exchange(to.failed_write, {});
    finish(*next, earlier != errc{} ? earlier : next->steps.failure());
  }
}

}  // namespace parley::detail
