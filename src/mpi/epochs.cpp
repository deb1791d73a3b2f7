// The synchronisation of windows. Each call that opens an epoch waits until accesses may begin.
#include <algorithm>

#include "mpi/groups.hpp"
#include "mpi/window.hpp"

namespace parley::mpi {
namespace {

using experimental::lock_mode;

constexpr tag posted_tag{0};
constexpr tag complete_tag{1};

void check_assertion(int given, int allowed) {
  if ((given & ~allowed) != 0)
    refuse(MPI_ERR_ASSERT, "assertion ({}) has a flag that this call does not take", given);
}

void require_sync(bool is_right, const char* otherwise) {
  if (!is_right) refuse(MPI_ERR_RMA_SYNC, "{}", otherwise);
}

bool is_locked(target_epoch epoch) noexcept { return epoch >= target_epoch::locked; }

bool has_any_lock(const window& owner) {
  return std::ranges::any_of(owner.targets, [](const auto& each) { return is_locked(each); });
}

void require_no_access(const window& owner) {
  require_sync(!owner.started, "an epoch of MPI_Win_start is open");
  require_sync(!has_any_lock(owner), "a lock is held");
}

/// Waits for a flush, an unlock or a fence, and throws the failure of any read that it covers.
void settle(window& owner, experimental::operation* started) {
  pending(started).finish();
  const thread_lock held(owner.mutex);
  if (owner.reads.empty()) return;
  const auto ended = std::partition(owner.reads.begin(), owner.reads.end(),
                                    [](const pending& each) { return !each.done(); });
  const std::vector<pending> all(std::make_move_iterator(ended),
                                 std::make_move_iterator(owner.reads.end()));
  owner.reads.erase(ended, owner.reads.end());
  finish_all(all);
}

std::vector<int> partners_in(const window& owner, MPI_Group group) {
  std::vector<int> ranks = translated(ranks_of(group), experimental::world_ranks(owner.members));
  if (std::ranges::count(ranks, MPI_UNDEFINED) > 0)
    refuse(MPI_ERR_GROUP, "group has a rank that is not in win");
  return ranks;
}

void tell_each(const window& owner, const std::vector<int>& ranks, tag what) {
  std::vector<pending> told;
  told.reserve(ranks.size());
  for (const int rank : ranks)
    told.emplace_back(
        owner.core.start_and_notify(rank, {.kind = experimental::access_kind::put}, what));
  finish_all(told);
}

std::vector<pending> hear_each(const window& owner, const std::vector<int>& ranks, tag what) {
  std::vector<pending> words;
  words.reserve(ranks.size());
  for (const int rank : ranks) words.emplace_back(owner.core.receive_notification(rank, what));
  return words;
}

void take_lock(window& owner, int rank, lock_mode mode, int assertion) {
  const bool is_needed = (assertion & MPI_MODE_NOCHECK) == 0;
  if (is_needed) pending(owner.core.lock(rank, mode)).finish();
  owner.epoch_on(rank) = is_needed ? target_epoch::locked : target_epoch::locked_without_check;
  owner.is_after_fence = false;
}

experimental::operation* start_unlock(window& owner, int rank) {
  return owner.epoch_on(rank).exchange(target_epoch::none) == target_epoch::locked
             ? owner.core.unlock(rank)
             : owner.core.flush(rank);
}

// Parley's flush is complete at both ends, and so serves for the local kinds too.
[[gnu::always_inline]] inline int flush_one(const char* call, int rank, MPI_Win win) {
  return guarded(call, win, [&] {
    window& owner = window_of(win);
    if (rank == MPI_PROC_NULL) return;
    require_sync(is_locked(owner.epoch_on(checked_rank(rank, owner.members, "rank"))),
                 "rank is not locked");
    settle(owner, owner.core.flush(rank));
  });
}

int flush_every(const char* call, MPI_Win win) {
  return guarded(call, win, [&] {
    window& owner = window_of(win);
    require_sync(has_any_lock(owner), "no lock is held");
    settle(owner, owner.core.flush());
  });
}

std::vector<pending>& exposure_of(MPI_Win win) {
  auto& posted = window_of(win).posted;
  require_sync(posted.has_value(), "no epoch of MPI_Win_post is open");
  return *posted;
}

void end_exposure(MPI_Win win) {
  const std::vector<pending> words = std::move(exposure_of(win));
  window_of(win).posted.reset();
  finish_all(words);
}

}  // namespace

void require_no_epoch(window& owner) {
  require_no_access(owner);
  require_sync(!owner.posted, "an epoch of MPI_Win_post is open");
}

extern "C" {

int MPI_Win_fence(int assertion, MPI_Win win) {
  return guarded(__func__, win, [&] {
    window& owner = window_of(win);
    check_assertion(assertion,
                    MPI_MODE_NOSTORE | MPI_MODE_NOPUT | MPI_MODE_NOPRECEDE | MPI_MODE_NOSUCCEED);
    require_no_epoch(owner);
    owner.is_after_fence = (assertion & MPI_MODE_NOSUCCEED) == 0;
    settle(owner, owner.core.fence());
  });
}

int MPI_Win_lock(int lock_type, int rank, int assertion, MPI_Win win) {
  return guarded(__func__, win, [&] {
    window& owner = window_of(win);
    check_assertion(assertion, MPI_MODE_NOCHECK);
    if (lock_type != MPI_LOCK_SHARED && lock_type != MPI_LOCK_EXCLUSIVE)
      refuse(MPI_ERR_LOCKTYPE, "lock_type is {}", lock_type);
    if (rank == MPI_PROC_NULL) return;
    require_sync(!owner.started && owner.epoch_on(checked_rank(rank, owner.members, "rank")) ==
                                       target_epoch::none,
                 "an epoch on rank is open");
    take_lock(owner, rank, lock_type == MPI_LOCK_SHARED ? lock_mode::shared : lock_mode::exclusive,
              assertion);
  });
}

int MPI_Win_unlock(int rank, MPI_Win win) {
  return guarded(__func__, win, [&] {
    window& owner = window_of(win);
    if (rank == MPI_PROC_NULL) return;
    require_sync(is_locked(owner.epoch_on(checked_rank(rank, owner.members, "rank"))) &&
                     !owner.has_locked_all,
                 "MPI_Win_lock has not locked rank");
    settle(owner, start_unlock(owner, rank));
  });
}

int MPI_Win_lock_all(int assertion, MPI_Win win) {
  return guarded(__func__, win, [&] {
    window& owner = window_of(win);
    check_assertion(assertion, MPI_MODE_NOCHECK);
    require_no_access(owner);
    // One after the other: two ranks that queue behind exclusive lockers could each hold what the
    // other needs.
    for (int rank = 0; rank < owner.members.size(); ++rank)
      take_lock(owner, rank, lock_mode::shared, assertion);
    owner.has_locked_all = true;
  });
}

int MPI_Win_unlock_all(MPI_Win win) {
  return guarded(__func__, win, [&] {
    window& owner = window_of(win);
    require_sync(owner.has_locked_all.exchange(false), "no epoch of MPI_Win_lock_all is open");
    std::vector<pending> all;
    all.reserve(owner.targets.size());
    for (int rank = 0; rank < owner.members.size(); ++rank)
      all.emplace_back(start_unlock(owner, rank));
    finish_all(all);
    settle(owner, nullptr);
  });
}

int MPI_Win_flush(int rank, MPI_Win win) { return flush_one(__func__, rank, win); }

int MPI_Win_flush_local(int rank, MPI_Win win) { return flush_one(__func__, rank, win); }

int MPI_Win_flush_all(MPI_Win win) { return flush_every(__func__, win); }

int MPI_Win_flush_local_all(MPI_Win win) { return flush_every(__func__, win); }

// Programs wait for a change in their part by calling this in a loop, so it polls.
int MPI_Win_sync(MPI_Win win) {
  return guarded(__func__, win, [&] {
    const window& owner = window_of(win);
    experimental::poll(owner.members);
    pending(owner.core.flush(owner.members.rank())).finish();
  });
}

int MPI_Win_post(MPI_Group group, int assertion, MPI_Win win) {
  return guarded(__func__, win, [&] {
    window& owner = window_of(win);
    check_assertion(assertion, MPI_MODE_NOCHECK | MPI_MODE_NOSTORE | MPI_MODE_NOPUT);
    require_sync(!owner.posted, "an epoch of MPI_Win_post is open");
    const std::vector<int> origins = partners_in(owner, group);
    owner.posted = hear_each(owner, origins, complete_tag);
    tell_each(owner, origins, posted_tag);
  });
}

int MPI_Win_start(MPI_Group group, int assertion, MPI_Win win) {
  return guarded(__func__, win, [&] {
    window& owner = window_of(win);
    check_assertion(assertion, MPI_MODE_NOCHECK);
    require_no_access(owner);
    owner.started = partners_in(owner, group);
    owner.is_after_fence = false;
    finish_all(hear_each(owner, *owner.started, posted_tag));
    for (const int rank : *owner.started) owner.epoch_on(rank) = target_epoch::started;
  });
}

int MPI_Win_complete(MPI_Win win) {
  return guarded(__func__, win, [&] {
    window& owner = window_of(win);
    require_sync(owner.started.has_value(), "no epoch of MPI_Win_start is open");
    const std::vector<int> targets = *std::exchange(owner.started, std::nullopt);
    for (const int rank : targets) owner.epoch_on(rank) = target_epoch::none;
    tell_each(owner, targets, complete_tag);  // each after a flush
    settle(owner, nullptr);
  });
}

int MPI_Win_wait(MPI_Win win) {
  return guarded(__func__, win, [&] { end_exposure(win); });
}

int MPI_Win_test(MPI_Win win, int* flag) {
  return guarded(__func__, win, [&] {
    at(flag, "flag") = std::ranges::all_of(exposure_of(win), &pending::poll);
    if (*flag) end_exposure(win);
  });
}

}  // extern "C"
}  // namespace parley::mpi
