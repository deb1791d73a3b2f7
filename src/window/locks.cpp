// A window's locks. A rank takes one in shared memory if it can, and otherwise asks its owner.
#include <fmt/format.h>

#include "reactor/stop_plan.hpp"
#include "window/composite.hpp"
#include "window/window_reference.hpp"

namespace parley::detail {

class window_state::lock_wait final : public operation {
 public:
  lock_wait(window_state& owner, lock_name wanted, std::uint64_t ticket)
      : operation(owner.members.home.get()), window_(owner), name_(wanted), ticket_(ticket) {
    has_effect = true;
  }

  [[nodiscard]] wait_cause describe(int /*depth*/) const noexcept override {
    return {"lock", window_.get()->members.job_rank(name_.rank)};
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

// The origin's side.

lock_word window_state::word_of(lock_name name) const noexcept {
  const int place = part_of(name.rank).place;
  return place >= 0 ? word_at(place, name.which) : lock_word();
}

lock_word window_state::word_at(int place, lock_kind which) const noexcept {
  return {control.at(place).locks[static_cast<std::size_t>(which)], place, control.count()};
}

lock_word::outcome window_state::take_word(lock_name wanted, lock_mode mode) noexcept {
  has_taken_words_.store(true, std::memory_order_relaxed);
  return word_of(wanted).try_take(control.own(), mode);
}

lock_word::outcome window_state::give_back_word(lock_name held) const noexcept {
  return word_of(held).give_back(control.own());
}

bool window_state::pass_on(lock_name name, lock_word::outcome found) const {
  if (found.must_tell_owner) tell(name.rank, {.what = notice::lock_given_back});
  return found.has_succeeded;
}

operation* window_state::lock(lock_name wanted, lock_mode mode) {
  if (operation* const refused = refuse_if_gone(wanted.rank)) return refused;
  const std::uint64_t ticket = ++last_ticket_;
  auto* const granted = new lock_wait(*this, wanted, ticket);
  claims& mine = claims_[wanted];
  if (mine.awaited.empty() && pass_on(wanted, take_word(wanted, mode))) {
    granted->grant(mine);
    return granted;
  }
  mine.awaited.emplace(ticket, granted);
  tell(wanted.rank, {.what = mode == lock_mode::exclusive ? notice::lock_exclusive
                             : mode == lock_mode::shared  ? notice::lock_shared
                                                          : notice::lock_overtaking,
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
  // A notice comes behind the requests, and so need not wait for their answer. A word does not.
  operation* const before =
      flush(held.rank, part_of(held.rank).place < 0 ? completion::ordered : completion::remote);
  operation* const rest = flush(held.rank, completion::remote);
  if (before == nullptr) {
    give_up_lock(held);
    return rest;
  }
  auto* const flushed = new composite(*members.home, {"unlock", members.job_rank(held.rank)},
                                      [this, held](errc failure) {
                                        give_up_lock(held);
                                        return failure;
                                      });
  flushed->await(before);
  flushed->await(rest);
  return flushed->begin();
}

void window_state::give_up_lock(lock_name held) {
  if (pass_on(held, give_back_word(held))) return;
  tell(held.rank, {.what = notice::unlock, .tag = static_cast<std::int32_t>(held.which)});
}

void window_state::give_up_all_locks() {
  for (const int rank : std::exchange(locked_ranks_, {}))
    tell(rank, {.what = notice::forget_locks});
  if (!has_taken_words_.load(std::memory_order_relaxed)) return;
  for (const int rank : members.members->neighbours()) {
    for (const lock_kind which : {lock_kind::outer, lock_kind::inner}) {
      pass_on({rank, which}, give_back_word({rank, which}));
    }
  }
}

void window_state::fail_lock_waits(errc cause) {
  for (const auto& [name, mine] : std::exchange(claims_, {})) {
    for (const auto& [ticket, each] : mine.awaited) members.home->complete(*each, cause);
  }
}

void window_state::lose_locks(int rank, errc cause) {
  const int place = place_of(rank);
  for (const lock_kind which : {lock_kind::outer, lock_kind::inner}) {
    if (place >= 0) word_at(place, which).close();
    own_locks_[static_cast<std::size_t>(which)].lose(rank, place, cause);
    const auto mine = claims_.find({rank, which});
    if (mine == claims_.end()) continue;
    for (const auto& [ticket, each] : std::exchange(mine->second.awaited, {})) {
      members.home->complete(*each, cause);
    }
  }
  answer_locks();
}

// The owner's side.

void window_state::start_locks() {
  for (const lock_kind which : {lock_kind::outer, lock_kind::inner}) {
    own_locks_[static_cast<std::size_t>(which)].use(word_at(control.own(), which));
  }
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

}  // namespace parley::detail
