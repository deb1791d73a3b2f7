#include "window/state.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "collective/choice.hpp"
#include "collective/start.hpp"
#include "reactor/named_operation.hpp"
#include "reactor/peer_failure.hpp"
#include "reactor/refusals.hpp"
#include "window/composite.hpp"
#include "window/perform.hpp"
#include "window/service.hpp"

namespace parley::detail {

window_state::window_state(group ranks, std::size_t element_bytes)
    : element_size(element_bytes),
      members(collective_group::of(ranks)),
      all_windows(members.context->get<window_service>()),
      group_(std::move(ranks)) {
  const lane::guard held(*members.home);
  if (members.home->is_closed()) throw error(errc::closed);
  id_ = all_windows.add(*this);
  if (!is_shuffled) return;
  shuffled_.emplace(*members.home, id_, [this](int rank, const access& wanted) {
    return loss_at(rank) == errc{} ? begin_on_host(rank, wanted) : nullptr;
  });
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

void window_state::share_control(part_control* all) {
  const std::vector<int>& neighbours = members.members->neighbours();
  const auto own = std::ranges::find(neighbours, members.rank) - neighbours.begin();
  control = {all, static_cast<int>(neighbours.size()), static_cast<int>(own), [this](int place) {
               const int rank = members.members->neighbours()[static_cast<std::size_t>(place)];
               return all_windows.has_ended(members.job_rank(rank));
             }};
}

int window_state::place_of(int rank) const noexcept {
  if (control.count() == 1) return rank == members.rank ? 0 : -1;
  const std::vector<int>& neighbours = members.members->neighbours();
  const auto found = std::ranges::lower_bound(neighbours, rank);
  return found != neighbours.end() && *found == rank ? static_cast<int>(found - neighbours.begin())
                                                     : -1;
}

void window_state::start_route(const address_book& addresses) {
  route->start(addresses);
  is_routing_ = has_route = true;
  has_device_atomics = route->has_device_atomics();
  for (const int rank : members.context->lost.among(members)) route->lose(rank, loss_at(rank));
}

void window_state::stop() {
  is_stopped_ = true;
  if (shuffled_) shuffled_->stop();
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
  fail_lock_waits(cause);
  fail_notifications(std::nullopt, cause);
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
    case notice::lock_overtaking:
      own_lock.request({rank, lock_mode::overtaking, said.count});
      break;
    case notice::lock_given_back: break;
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

// Missing ranks.

errc window_state::loss_at(int rank) const {
  if (members.loss == errc{} || rank == any_rank) return members.loss;
  const int job_rank = members.job_rank(rank);
  return members.context->lost.contains(job_rank) ? loss_of(job_rank) : errc{};
}

void window_state::lose(int rank) {
  const errc cause = loss_at(rank);
  if (is_routing_) route->lose(rank, cause);
  lose_locks(rank, cause);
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
  fail_notifications(std::nullopt, cause);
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
  for (int rank = 0; rank < members.size; ++rank) {
    if ((is_routing_ && route->is_busy_with(rank)) ||
        (device_accesses_ && device_accesses_->is_busy_with(rank))) {
      lines.push_back("an access to the window on " + who(rank));
    }
  }
}

bool window_state::is_idle() const {
  const auto is_busy = [this](int rank) { return device_accesses_->is_busy_with(rank); };
  return (!is_routing_ || route->is_idle()) &&
         (!device_accesses_ || std::ranges::none_of(device_accesses_->targets(), is_busy));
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
  count_access(wanted.kind, wanted.bytes);
  const bool is_on_host = !wanted.has_device_buffer() && part_of(rank).memory == memory_kind::host;
  if (shuffled_ && shuffled_->try_hold(rank, wanted, is_on_host)) [[unlikely]] {
    return nullptr;
  }
  if (!is_on_host) [[unlikely]] {
    return begin_with_device(rank, wanted);
  }
  return begin_on_host(rank, wanted);
}

operation* window_state::begin_on_host(int rank, const access& wanted) {
  const bool needs_device = has_device_atomics && is_atomic(wanted.kind);
  std::byte* const start = needs_device ? nullptr : reach_with_lane(rank, wanted);
  if (start == nullptr) return route->begin(rank, wanted);
  perform(start, wanted, guard_of(rank));
  return nullptr;
}

// A part in its owner's allocator is used only with the lane held, so that `on_revoke` ends that.
std::byte* window_state::reach_with_lane(int rank, const access& wanted) {
  part& target = parts[static_cast<std::size_t>(rank)];
  if (target.mapped != nullptr) return target.mapped + wanted.offset;
  if (std::exchange(target.may_be_in_arena, false)) [[unlikely]] {
    target.in_arena =
        all_windows.arenas().map(control.at(target.place).arena, target.count * element_size);
  }
  if (target.in_arena) return target.in_arena.get() + wanted.offset;
  if (!is_dynamic || rank != members.rank || route->needs_flush(rank)) return nullptr;
  const auto [lowest, bytes] = span_of(wanted);
  const bool is_attached = attached.find(lowest, bytes) != nullptr;
  return is_attached ? std::bit_cast<std::byte*>(wanted.offset) : nullptr;
}

operation* window_state::flush(int rank, completion wanted) {
  if (shuffled_ && wanted != completion::local) shuffled_->release(rank);
  operation* const routed = has_route ? route->flush(rank, wanted) : nullptr;
  operation* const of_devices = device_accesses_ ? device_accesses_->flush(rank) : nullptr;
  if (of_devices == nullptr) return routed;
  auto* const both = new composite(*members.home, {"flush", members.job_rank(rank)});
  both->await(routed);
  both->await(of_devices);
  return both->begin();
}

operation* window_state::flush_all(completion wanted) {
  if (shuffled_ && wanted != completion::local) shuffled_->release(any_rank);
  operation* const routed = flush_route(wanted);
  const std::vector<int> others =
      device_accesses_ ? device_accesses_->targets() : std::vector<int>();
  if (others.empty()) return routed;
  auto* const all = new composite(*members.home, {"flush"});
  all->await(routed);
  for (const int rank : others) all->await(device_accesses_->flush(rank));
  return all->begin();
}

operation* window_state::flush_route(completion wanted) {
  if (!has_route) return nullptr;
  const std::vector<int>& in_use = route->targets_in_use();
  if (in_use.size() <= 1) return in_use.empty() ? nullptr : route->flush(in_use.front(), wanted);
  auto* const all = new composite(*members.home, {"flush"});
  for (const int rank : in_use) all->await(route->flush(rank, wanted));
  return all->begin();
}

bool window_state::attach(writable_bytes added) {
  if (!attached.add(added)) return false;
  control.at(control.own()).attached.add(std::bit_cast<std::uintptr_t>(added.data()), added.size());
  return true;
}

bool window_state::detach(const std::byte* start) {
  if (!attached.remove(start)) return false;
  control.at(control.own()).attached.remove(std::bit_cast<std::uintptr_t>(start));
  return true;
}

// Fences and endings.

// Each rank says why it has come. One that closes keeps coming until all others close too, so that
// their fences fail rather than hang.
routine window_state::meet(team all, window_state& self, intent wanted) {
  lane& home = *self.members.home;
  // Between two ranks, what they tell each other comes behind their requests.
  const bool is_pair = all.size == 2;
  errc unflushed{};
  if (operation* const flushing = self.flush_all(
          is_pair && (wanted == fencing || !self.has_taken_words_) ? completion::ordered
                                                                   : completion::remote)) {
    // Its failure must not spoil that.
    auto* const flushed = new composite(home, {"flush"}, [&unflushed](errc failure) {
      unflushed = failure;
      return errc{};
    });
    flushed->await(flushing);
    all.run->track(flushed->begin());
  }
  if (std::exchange(self.is_meeting_, true)) {
    all.run->track(self.next_meetings_.emplace_back(new operation(&home)));
  }
  co_await all.settle();
  if (self.is_stopped_) {
    all.run->fail(errc::closed, "the runtime has ended");
    co_return;
  }
  if (wanted == closing) self.give_up_all_locks();

  std::uint8_t intents = 0;
  do {
    intents = wanted;
    if (is_pair) {
      co_await all.exchange(1 - all.rank, bytes_of(wanted), 1 - all.rank, bytes_of(intents));
      intents |= wanted;
    } else {
      co_await allreduce(all, bytes_of(intents), bytes_of(intents));
    }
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
  for (lock_queue& each : own_locks_) each.close_word_for_good();
  for (int rank = 0; rank < members.size; ++rank) {
    if (rank == members.rank || loss_at(rank) != errc{}) continue;
    if (is_routing_) answers_due_.insert(rank);
    tell(rank, {.what = notice::revoke,
                .offset = id_,
                .failure = static_cast<int>(members.context->lost.during(members))});
  }
  if (!answers_due_.empty()) revoking_ = new named_operation(*members.home, {"end of a window"});
  return revoking_;
}

void window_state::on_revoked(int rank) {
  if (answers_due_.erase(rank) == 0 || !answers_due_.empty() || revoking_ == nullptr) return;
  members.home->complete(*std::exchange(revoking_, nullptr));
}

void window_state::on_revoke(int rank, errc loss) {
  parts[static_cast<std::size_t>(rank)].revocation = is_peer_failure(loss) ? loss : errc::closed;
  if (is_peer_failure(loss)) fail_notifications(rank, loss);
  auto* const flushed = new composite(*members.home, {"flush"}, [this, rank](errc /*failure*/) {
    tell(rank, {.what = notice::revoked});
    return errc{};
  });
  flushed->await(flush(rank, completion::remote));
  members.home->continuations().adopt(*flushed);
  flushed->begin();
}

}  // namespace parley::detail
