#include "window/state.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "collective/choice.hpp"
#include "collective/start.hpp"
#include "reactor/peer_failure.hpp"
#include "reactor/refusals.hpp"
#include "reactor/stop_plan.hpp"
#include "window/composite.hpp"
#include "window/service.hpp"

namespace parley::detail {

using notice = window_notice::kind;

namespace {

/// Refers to a window, which an operation that is done may outlive. Use it while the lane is open.
class window_reference {
 public:
  explicit window_reference(const window_state& open) noexcept
      : service_(open.all_windows), id_(open.id()) {}

  /// Null if it has ended.
  [[nodiscard]] window_state* get() const noexcept { return service_.find(id_); }

 private:
  const window_service& service_;
  std::uint64_t id_;
};

}  // namespace

class window_state::notification_wait final : public operation {
 public:
  notification_wait(window_state& owner, int source, tag label)
      : operation(owner.members.home.get()), window_(owner), source_(source), label_(label) {
    attached = std::make_unique<stored_value<notification>>(notification{});
  }

  [[nodiscard]] bool accepts(const notification& arrived) const noexcept {
    return (source_ == any_rank || source_ == arrived.source) &&
           (label_ == any_tag || label_ == arrived.tag);
  }

  [[nodiscard]] int source() const noexcept { return source_; }

  void take(const notification& arrived, std::uint64_t number) noexcept {
    static_cast<stored_value<notification>&>(*attached).value = taken_ = arrived;
    number_ = number;
    home->complete(*this);
  }

  bool cancel() noexcept override {
    window_.get()->notification_waits_.remove(this);
    home->complete(*this, errc::cancelled);
    return true;
  }

  bool plan_stop(stop_plan& plan) noexcept override {
    if (window_state* const owner = done() ? window_.get() : nullptr) {
      plan.undo([this, owner] { owner->on_notification(taken_, number_); });
    }
    return plan.cancel_if_pending(*this);
  }

 private:
  window_reference window_;
  int source_;
  tag label_;
  notification taken_;
  std::uint64_t number_ = 0;
};

class window_state::lock_wait final : public operation {
 public:
  lock_wait(window_state& owner, lock_name wanted, std::uint64_t ticket)
      : operation(owner.members.home.get()), window_(owner), name_(wanted), ticket_(ticket) {
    has_effect = true;
  }

  void grant(claims& mine) noexcept {
    ++mine.held;
    releases_at_grant_ = mine.releases;
    home->complete(*this);
  }

  bool cancel() noexcept override {
    window_state& owner = *window_.get();
    owner.claims_[name_].awaited.erase(ticket_);
    owner.tell(name_.rank, {.what = notice::lock_withdrawn,
                            .tag = static_cast<std::int32_t>(name_.which),
                            .count = ticket_});
    home->complete(*this, errc::cancelled);
    return true;
  }

  // After an unlock, a lock that is held may be another call's.
  bool plan_stop(stop_plan& plan) noexcept override {
    if (!done()) return plan.cancel_if_pending(*this);
    window_state* const owner = window_.get();
    if (owner == nullptr || !owner->claims_.contains(name_)) return true;
    claims& mine = owner->claims_[name_];
    if (mine.releases != releases_at_grant_) return false;
    plan.undo([this, owner, &mine] {
      --mine.held;
      owner->give_up_lock(name_);
    });
    return true;
  }

 private:
  window_reference window_;
  lock_name name_;
  std::uint64_t ticket_;
  std::uint64_t releases_at_grant_ = 0;
};

window_state::window_state(group ranks, std::size_t element_bytes)
    : element_size(element_bytes),
      members(collective_group::of(ranks)),
      all_windows(members.context->get<window_service>()),
      group_(std::move(ranks)) {
  const lane::guard held(*members.home);
  if (members.home->is_closed()) throw error(errc::closed);
  id_ = all_windows.add(*this);
}

window_state::~window_state() {
  const lane::guard held(*members.home);
  for (std::size_t which = 0; which < own_locks_.size(); ++which) {
    for (const lock_queue::claim each : own_locks_[which].take_waiting()) {
      answer_lock(which, {each, all_windows.cause_of_ending()});
    }
  }
  stop();
  all_windows.unregister(id_);
  if (!members.home->is_closed()) all_windows.keep_as_spare(memory);
}

void window_state::start_route(const address_book& addresses) {
  route->start(addresses);
  is_routing_ = has_route = true;
  has_device_atomics = route->has_device_atomics();
  for (const int rank : members.context->lost.among(members)) route->lose(rank, loss_at(rank));
}

void window_state::stop() {
  is_stopped_ = true;
  if (std::exchange(is_routing_, false)) route->stop();
  fail_waiting();
  if (revoking_ != nullptr) members.home->complete(*std::exchange(revoking_, nullptr));
  for (operation* turn : std::exchange(next_meetings_, {})) {
    members.home->complete(*turn, errc::closed);
  }
}

void window_state::release_route() noexcept {
  route.reset();
  transports.reset();
}

void window_state::fail_waiting() {
  const errc cause = members.loss != errc{} ? members.loss : errc::closed;
  for (const auto& [name, mine] : std::exchange(claims_, {})) {
    for (const auto& [ticket, each] : mine.awaited) members.home->complete(*each, cause);
  }
  for (operation* each : std::exchange(notification_waits_, {})) {
    members.home->complete(*each, cause);
  }
}

void window_state::tell(int rank, window_notice said) const {
  if (is_stopped_) return;
  said.window_id = part_of(rank).id;
  members.engine->send_active(members.job_rank(rank), active_channel::window, encode(said));
}

void window_state::on_notice(int job_rank, const window_notice& said) {
  if (!members.members->contains(job_rank)) return;
  const int rank = members.rank_of(job_rank);
  const lock_kind which = said.tag == 0 ? lock_kind::outer : lock_kind::inner;
  lock_queue& own_lock = own_locks_[static_cast<std::size_t>(which)];
  const auto failure = static_cast<errc>(said.failure);
  switch (said.what) {
    case notice::lock_shared: own_lock.request({rank, lock_mode::shared, said.count}); break;
    case notice::lock_exclusive: own_lock.request({rank, lock_mode::exclusive, said.count}); break;
    case notice::lock_withdrawn: own_lock.withdraw(rank, said.count); break;
    case notice::unlock: own_lock.release(rank); break;
    case notice::forget_locks: forget_locks_of(rank); break;
    case notice::lock_answered: return on_lock_answered({rank, which}, said.count, failure);
    case notice::put_is_complete:
      return on_notification({rank, tag{said.tag}, said.offset, said.count}, ++last_notification_);
    case notice::revoke: return on_revoke(rank, failure);
    case notice::revoked: return on_revoked(rank);
  }
  answer_locks();
}

void window_state::answer_locks() {
  for (std::size_t which = 0; which < own_locks_.size(); ++which) {
    while (const auto given = own_locks_[which].next_answer(interruption())) {
      answer_lock(which, *given);
    }
  }
}

void window_state::answer_lock(std::size_t which, lock_queue::answer given) const {
  tell(given.asked.origin, {.what = notice::lock_answered,
                            .tag = static_cast<std::int32_t>(which),
                            .count = given.asked.ticket,
                            .failure = static_cast<int>(given.failure)});
}

void window_state::forget_locks_of(int rank) {
  for (lock_queue& each : own_locks_) each.forget(rank);
}

// Missing ranks.

errc window_state::loss_at(int rank) const {
  if (members.loss == errc{} || rank == any_rank) return members.loss;
  const int job_rank = members.job_rank(rank);
  return members.context->lost.contains(job_rank) ? loss_of(job_rank) : errc{};
}

void window_state::lose(int rank) {
  const errc cause = loss_at(rank);
  if (is_routing_) route->lose(rank, cause);
  for (const lock_kind which : {lock_kind::outer, lock_kind::inner}) {
    const auto mine = claims_.find({rank, which});
    if (mine == claims_.end()) continue;
    for (const auto& [ticket, each] : std::exchange(mine->second.awaited, {})) {
      members.home->complete(*each, cause);
    }
  }
  for (lock_queue& each : own_locks_) each.lose(rank, cause);
  answer_locks();
  fail_notifications(rank, cause);
  fail_notifications(any_rank, cause);
  on_revoked(rank);
}

errc window_state::interruption() const {
  return all_windows.is_interrupted() ? members.loss : errc{};
}

void window_state::interrupt() {
  const errc cause = interruption();
  if (cause == errc{}) return;
  answer_locks();
  for (operation* each : std::exchange(notification_waits_, {})) {
    members.home->complete(*each, cause);
  }
}

std::vector<int> window_state::awaited_notifiers() const {
  std::vector<int> sources;
  for (const notification_wait* each : notification_waits_) sources.push_back(each->source());
  return sources;
}

void window_state::fail_notifications(int source, errc cause) {
  for (notification_wait* each : std::exchange(notification_waits_, {})) {
    each->source() == source ? members.home->complete(*each, cause)
                             : notification_waits_.push_back(each);
  }
}

void window_state::describe_waits(std::vector<std::string>& lines) const {
  const auto who = [this](int rank) {
    return rank == any_rank ? "any rank" : fmt::format("rank {}", members.job_rank(rank));
  };
  for (const auto& [name, mine] : claims_) {
    if (!mine.awaited.empty()) lines.push_back("a window's lock on " + who(name.rank));
  }
  for (const int rank : awaited_notifiers()) lines.push_back("a notification from " + who(rank));
  for (const int rank : answers_due_) lines.push_back("the end of a window, for " + who(rank));
  for (int rank = 0; is_routing_ && rank < members.size; ++rank) {
    if (route->is_busy_with(rank)) lines.push_back("an access to the window on " + who(rank));
  }
}

// Accesses.

operation* window_state::refuse_if_gone(int rank) const {
  const errc cause = loss_at(rank) != errc{} ? loss_at(rank) : part_of(rank).revocation;
  if (cause == errc{}) return nullptr;
  if (is_peer_failure(cause)) return refuse_for(cause);
  return refuse({errc::closed, fmt::format("rank {} has destroyed its window", rank)});
}

operation* window_state::begin(int rank, access wanted) {
  if (operation* const refused = refuse_if_gone(rank)) return refused;
  wanted.offset *= element_size;
  return route->begin(rank, wanted);
}

operation* window_state::flush(int rank) { return has_route ? route->flush(rank) : nullptr; }

operation* window_state::flush_all() {
  if (!has_route) return nullptr;
  auto* const all = new composite(*members.home);
  for (int rank = 0; rank < members.size; ++rank) all->await(flush(rank));
  return all->begin();
}

// Notifications.

operation* window_state::notify_after(operation* put, int rank, const access& wanted, tag label) {
  const window_notice said{.what = notice::put_is_complete,
                           .tag = label.value,
                           .offset = wanted.offset,
                           .count = wanted.bytes / element_size};
  auto* const both = new composite(*members.home, [this, rank, said](errc failure) {
    if (failure == errc{}) tell(rank, said);
    return failure;
  });
  both->await(put);
  both->await(flush(rank));
  return both->begin();
}

operation* window_state::receive_notification(int source, tag label) {
  auto* const waiting = new notification_wait(*this, source, label);
  const auto found = std::ranges::find_if(
      notifications_, [&](const auto& each) { return waiting->accepts(each.second); });
  if (found != notifications_.end()) {
    waiting->take(found->second, found->first);
    notifications_.erase(found);
    return waiting;
  }
  errc cause = interruption() != errc{} ? interruption() : loss_at(source);
  if (source != any_rank && is_peer_failure(part_of(source).revocation)) {
    cause = part_of(source).revocation;
  }
  cause != errc{} ? members.home->complete(*waiting, cause)
                  : notification_waits_.push_back(waiting);
  return waiting;
}

void window_state::on_notification(const notification& arrived, std::uint64_t number) {
  const auto found = std::ranges::find_if(
      notification_waits_, [&](const notification_wait* each) { return each->accepts(arrived); });
  if (found == notification_waits_.end()) {
    notifications_.emplace(number, arrived);
    return;
  }
  notification_wait& taker = **found;
  notification_waits_.erase(found);
  taker.take(arrived, number);
}

// Locks.

operation* window_state::lock(lock_name wanted, lock_mode mode) {
  if (operation* const refused = refuse_if_gone(wanted.rank)) return refused;
  const std::uint64_t ticket = ++last_ticket_;
  auto* const granted = new lock_wait(*this, wanted, ticket);
  claims_[wanted].awaited.emplace(ticket, granted);
  tell(wanted.rank,
       {.what = mode == lock_mode::shared ? notice::lock_shared : notice::lock_exclusive,
        .tag = static_cast<std::int32_t>(wanted.which),
        .offset = id_,
        .count = ticket});
  return granted;
}

// The answer to a request that has been withdrawn finds nobody.
void window_state::on_lock_answered(lock_name wanted, std::uint64_t ticket, errc failure) {
  const auto mine = claims_.find(wanted);
  if (mine == claims_.end()) return;
  const auto asked = mine->second.awaited.extract(ticket);
  if (!asked) return;
  failure == errc{} ? asked.mapped()->grant(mine->second)
                    : members.home->complete(*asked.mapped(), failure);
}

operation* window_state::unlock(lock_name held) {
  const auto mine = claims_.find(held);
  if (mine == claims_.end() || mine->second.held == 0) {
    return refuse({errc::invalid_argument, fmt::format("no lock on rank {} is held", held.rank)});
  }
  --mine->second.held;
  ++mine->second.releases;
  auto* const flushed = new composite(*members.home, [this, held](errc failure) {
    give_up_lock(held);
    return failure;
  });
  flushed->await(flush(held.rank));
  return flushed->begin();
}

void window_state::give_up_lock(lock_name held) {
  tell(held.rank, {.what = notice::unlock, .tag = static_cast<std::int32_t>(held.which)});
}

// Fences and endings.

// Each rank says why it has come. One that closes keeps coming until all others close too, so that
// their fences fail rather than hang.
routine window_state::meet(team all, window_state& self, intent wanted) {
  lane& home = *self.members.home;
  // A failed flush must not spoil what the ranks tell each other.
  errc unflushed{};
  auto* const flushed = new composite(home, [&unflushed](errc failure) {
    unflushed = failure;
    return errc{};
  });
  flushed->await(self.flush_all());
  all.run->track(flushed->begin());
  if (std::exchange(self.is_meeting_, true)) {
    all.run->track(self.next_meetings_.emplace_back(new operation(&home)));
  }
  co_await all.settle();
  if (self.is_stopped_) {
    all.run->fail(errc::closed, "the runtime has ended");
    co_return;
  }
  if (wanted == closing) {
    for (const int rank : std::exchange(self.locked_ranks_, {})) {
      self.tell(rank, {.what = notice::forget_locks});
    }
  }

  std::uint8_t intents = 0;
  do {
    intents = wanted;
    co_await allreduce(all, bytes_of(intents), bytes_of(intents));
  } while (wanted == closing && intents != closing && !all.has_failed());
  if (intents != wanted) {
    all.run->fail(errc::collective_mismatch, "a rank has closed or destroyed the window");
  }
  if (unflushed != errc{}) all.run->fail(unflushed, "an earlier operation on the window failed");

  // The survivors may not have come, and must not touch this part once it is gone.
  if (wanted == closing && self.members.loss != errc{}) {
    all.run->track(self.revoke());
    co_await all.settle();
  }

  self.is_meeting_ = !self.next_meetings_.empty();
  if (!self.is_meeting_) co_return;
  operation& next = *self.next_meetings_.front();
  self.next_meetings_.pop_front();
  home.complete(next);
}

operation* window_state::start_meeting(intent wanted, std::unique_ptr<attachment> owned) {
  return start_aside(
      members,
      {.kind = collective_kind::fence,
       .combine = builtin_reduction(builtin::bit_or, number_kind::unsigned_integer, 1),
       .keeper = std::move(owned)},
      own_tag, [&](team all) { return meet(all, *this, wanted); });
}

operation* window_state::fence() { return start_meeting(fencing, nullptr); }

operation* window_state::close(std::unique_ptr<window_state> ending) {
  window_state& self = *ending;
  for (const auto& [name, mine] : self.claims_) self.locked_ranks_.push_back(name.rank);
  self.fail_waiting();
  return self.start_meeting(closing, std::move(ending));
}

operation* window_state::revoke() {
  for (int rank = 0; rank < members.size; ++rank) {
    if (rank == members.rank || loss_at(rank) != errc{}) continue;
    if (is_routing_) answers_due_.insert(rank);
    tell(rank, {.what = notice::revoke,
                .offset = id_,
                .failure = static_cast<int>(members.context->lost.during(members))});
  }
  if (!answers_due_.empty()) revoking_ = new operation(members.home.get());
  return revoking_;
}

void window_state::on_revoked(int rank) {
  if (answers_due_.erase(rank) == 0 || !answers_due_.empty() || revoking_ == nullptr) return;
  members.home->complete(*std::exchange(revoking_, nullptr));
}

void window_state::on_revoke(int rank, errc loss) {
  parts[static_cast<std::size_t>(rank)].revocation = is_peer_failure(loss) ? loss : errc::closed;
  if (is_peer_failure(loss)) fail_notifications(rank, loss);
  auto* const flushed = new composite(*members.home, [this, rank](errc /*failure*/) {
    tell(rank, {.what = notice::revoked});
    return errc{};
  });
  flushed->await(flush(rank));
  members.home->continuations().adopt(*flushed);
  flushed->begin();
}

}  // namespace parley::detail
