// The synchronisation of windows. Each call that opens an epoch waits until accesses may begin, but
// `MPI_Win_lock_all` leaves that to the first access to each rank.
#include <algorithm>

#include "mpi/communicators/groups.hpp"
#include "mpi/environment/devices.hpp"
#include "mpi/one_sided/window.hpp"

namespace parley::mpi {
namespace {

using experimental::completion;
using experimental::lock_mode;

constexpr tag posted_tag{0};
constexpr tag complete_tag{1};

// Most locks are held briefly, and a rank that queues for one needs its owner's CPU.
constexpr int tries_before_queueing = 256;

void check_assertion(int given, int allowed) {
  if ((given & ~allowed) != 0)
    refuse(MPI_ERR_ASSERT, "assertion ({}) has a flag that this call does not take", given);
}

void require_sync(bool is_right, const char* otherwise) {
  if (!is_right) refuse(MPI_ERR_RMA_SYNC, "{}", otherwise);
}

bool is_locked(target_epoch epoch) noexcept { return epoch >= target_epoch::locked; }

bool has_any_lock(const window& owner) {
  return owner.lock_all != locking_all::no || owner.single_locks != 0;
}

void require_no_access(const window& owner) {
  require_sync(!owner.is_started, "an epoch of MPI_Win_start is open");
  require_sync(!has_any_lock(owner), "a lock is held");
}

// The program orders its threads' calls for one target. Only `lock_for_all` must do that itself.
void set_epoch(window& owner, int rank, target_epoch epoch) {
  owner.epoch_on(rank).store(epoch, std::memory_order_release);
}

void count_single_lock(window& owner, int change) {
  if (has_threads) {
    owner.single_locks += change;
  } else {
    owner.single_locks.store(owner.single_locks + change, std::memory_order_relaxed);
  }
}

/// Erases those from `ended` on, which are done, and returns the first that has failed.
pending take_first_failure(std::vector<pending>& all, std::vector<pending>::iterator ended) {
  pending failed;
  for (pending& each : std::span(ended, all.end())) {
    if (each.failure() != errc{} && failed.is_empty()) failed = std::move(each);
  }
  all.erase(ended, all.end());
  return failed;
}

void finish_reads(window& owner, const pending& covering) {
  const auto ended = std::partition(owner.reads.begin(), owner.reads.end(),
                                    [](const pending& each) { return !each.done(); });
  const pending failed = take_first_failure(owner.reads, ended);
  covering.finish();
  failed.finish();
}

/// Waits for a flush, an unlock or a fence, and throws the failure of any read that it covers.
[[gnu::always_inline]] inline void settle(window& owner, const pending& started) {
  started.wait();
  // A rank may be polling a window for the end of a reduction whose operation is its to run.
  experimental::run_due_code(owner.members);
  const thread_lock held(owner.mutex);
  owner.reads.empty() ? started.finish() : finish_reads(owner, started);
}

/// The window's rank for that process.
int partner_in(window& owner, experimental::process_id process) {
  const thread_lock held(owner.mutex);
  auto& all = owner.by_process;
  if (all.empty()) {
    for (const auto each : experimental::processes_of(owner.members))
      all.emplace_back(each, static_cast<int>(all.size()));
    std::ranges::sort(all);
  }
  const auto found = std::ranges::lower_bound(all, std::pair(process, 0));
  if (found == all.end() || found->first != process)
    refuse(MPI_ERR_GROUP, "group has a rank that is not in win");
  return found->second;
}

/// It comes behind this rank's accesses to that one.
pending tell(const window& owner, int rank, tag what) {
  return pending(owner.core.start_and_notify(rank, {.kind = experimental::access_kind::put}, what));
}

/// Returns the first that has failed.
pending tell_each(const window& owner, const std::vector<int>& ranks, tag what) {
  std::vector<pending> open;
  for (const int rank : ranks) {
    if (pending told = tell(owner, rank, what); !told.is_empty()) open.push_back(std::move(told));
  }
  for (const pending& each : open) each.wait();
  return take_first_failure(open, open.begin());
}

// Giving back a lock in memory completes the stores to a mapped part by itself. A window over the
// program's memory has requests to serve, for which a flush polls. A device's stores come later.
pending flush_before_release(const window& owner, int rank, target_epoch held) {
  const bool is_needless = held == target_epoch::locked_in_memory && !may_have_devices() &&
                           owner.flavour != MPI_WIN_FLAVOR_CREATE &&
                           !owner.parts[static_cast<std::size_t>(rank)].mapped.empty();
  return is_needless ? pending() : pending(owner.core.flush(rank));
}

void lock_for_all(window& owner, int rank) {
  std::atomic<target_epoch>& epoch = owner.epoch_on(rank);
  if (is_locked(epoch)) return;
  for (target_epoch seen{};
       has_threads && !epoch.compare_exchange_strong(seen, target_epoch::being_locked); seen = {}) {
    if (seen != target_epoch::being_locked) return;
    experimental::poll(owner.members);
  }
  try {
    set_epoch(owner, rank,
              owner.lock_all == locking_all::checked ? take_lock(owner, rank, lock_mode::overtaking)
                                                     : target_epoch::locked_without_check);
  } catch (...) {
    set_epoch(owner, rank, target_epoch::none);
    throw;
  }
  const thread_lock held(owner.mutex);
  owner.locked_for_all.push_back(rank);
}

[[gnu::always_inline]] inline int flush_one(const char* call, int rank, completion wanted,
                                            MPI_Win win) {
  return guarded(call, win, [&] {
    window& owner = window_of(win);
    if (rank == MPI_PROC_NULL) return;
    require_sync(is_locked(owner.epoch_on(checked_rank(rank, owner.members, "rank"))) ||
                     owner.lock_all != locking_all::no,
                 "rank is not locked");
    settle(owner, pending(owner.core.flush(rank, wanted)));
  });
}

int flush_every(const char* call, completion wanted, MPI_Win win) {
  return guarded(call, win, [&] {
    window& owner = window_of(win);
    require_sync(has_any_lock(owner), "no lock is held");
    settle(owner, pending(owner.core.flush_all(wanted)));
  });
}

std::vector<pending>& exposure_of(MPI_Win win) {
  window& owner = window_of(win);
  require_sync(owner.is_posted, "no epoch of MPI_Win_post is open");
  return owner.posted;
}

void end_exposure(MPI_Win win) {
  std::vector<pending>& words = exposure_of(win);
  window_of(win).is_posted = false;
  for (const pending& each : words) each.wait();
  take_first_failure(words, words.begin()).finish();
}

}  // namespace

target_epoch take_lock(const window& owner, int rank, lock_mode mode,
                       experimental::lock_kind which) {
  for (int tries = 0; !owner.core.try_lock(rank, mode, which); ++tries) {
    if (tries == tries_before_queueing || !owner.core.locks_in_memory(rank)) {
      pending(owner.core.lock(rank, mode, which)).finish();
      return target_epoch::locked;
    }
    experimental::poll(owner.members);
  }
  return target_epoch::locked_in_memory;
}

pending give_up_lock(const window& owner, int rank, target_epoch held,
                     experimental::lock_kind which) {
  if (held == target_epoch::locked) return pending(owner.core.unlock(rank, which));
  pending flushed = flush_before_release(owner, rank, held);
  if (held == target_epoch::locked_in_memory) {
    flushed.wait();
    owner.core.release(rank, which);
  }
  return flushed;
}

void open_epoch_on(window& owner, int rank) {
  require_sync(owner.lock_all != locking_all::no, "no epoch is open on target_rank");
  lock_for_all(owner, rank);
}

void show_part(window& owner, int rank) {
  if (rank == owner.members.rank()) return;
  owner.has_shown_parts = true;
  if (owner.lock_all != locking_all::no) lock_for_all(owner, rank);
}

void require_no_epoch(window& owner) {
  require_no_access(owner);
  require_sync(!owner.is_posted, "an epoch of MPI_Win_post is open");
}

extern "C" {

int MPI_Win_fence(int assertion, MPI_Win win) {
  return guarded(__func__, win, [&] {
    window& owner = window_of(win);
    check_assertion(assertion,
                    MPI_MODE_NOSTORE | MPI_MODE_NOPUT | MPI_MODE_NOPRECEDE | MPI_MODE_NOSUCCEED);
    require_no_epoch(owner);
    owner.is_after_fence.store((assertion & MPI_MODE_NOSUCCEED) == 0, std::memory_order_relaxed);
    settle(owner, pending(owner.core.fence()));
  });
}

int MPI_Win_lock(int lock_type, int rank, int assertion, MPI_Win win) {
  return guarded(__func__, win, [&] {
    window& owner = window_of(win);
    check_assertion(assertion, MPI_MODE_NOCHECK);
    if (lock_type != MPI_LOCK_SHARED && lock_type != MPI_LOCK_EXCLUSIVE)
      refuse(MPI_ERR_LOCKTYPE, "lock_type is {}", lock_type);
    if (rank == MPI_PROC_NULL) return;
    require_sync(owner.epoch_on(checked_rank(rank, owner.members, "rank")) == target_epoch::none &&
                     !owner.is_started && owner.lock_all == locking_all::no,
                 "an epoch on rank is open");
    const lock_mode mode = lock_type == MPI_LOCK_SHARED ? lock_mode::shared : lock_mode::exclusive;
    set_epoch(owner, rank,
              assertion == 0 ? take_lock(owner, rank, mode) : target_epoch::locked_without_check);
    count_single_lock(owner, 1);
    owner.is_after_fence.store(false, std::memory_order_relaxed);
  });
}

int MPI_Win_unlock(int rank, MPI_Win win) {
  return guarded(__func__, win, [&] {
    window& owner = window_of(win);
    if (rank == MPI_PROC_NULL) return;
    const target_epoch held = owner.epoch_on(checked_rank(rank, owner.members, "rank"));
    require_sync(is_locked(held) && owner.lock_all == locking_all::no,
                 "MPI_Win_lock has not locked rank");
    set_epoch(owner, rank, target_epoch::none);
    count_single_lock(owner, -1);
    settle(owner, give_up_lock(owner, rank, held));
  });
}

int MPI_Win_lock_all(int assertion, MPI_Win win) {
  return guarded(__func__, win, [&] {
    window& owner = window_of(win);
    check_assertion(assertion, MPI_MODE_NOCHECK);
    require_no_access(owner);
    owner.lock_all.store(assertion == 0 ? locking_all::checked : locking_all::without_check,
                         std::memory_order_relaxed);
    owner.is_after_fence.store(false, std::memory_order_relaxed);
    // Loads and stores come with no call.
    lock_for_all(owner, owner.members.rank());
    for (int rank = 0; owner.has_shown_parts && assertion == 0 && rank < owner.members.size();
         ++rank) {
      if (!owner.core.direct(rank).empty()) lock_for_all(owner, rank);
    }
  });
}

int MPI_Win_unlock_all(MPI_Win win) {
  return guarded(__func__, win, [&] {
    window& owner = window_of(win);
    require_sync(owner.lock_all != locking_all::no, "no epoch of MPI_Win_lock_all is open");
    owner.lock_all.store(locking_all::no, std::memory_order_relaxed);
    // All flushes start before any is waited for.
    std::vector<pending> open;
    const auto keep = [&open](pending started) {
      if (!started.is_empty()) open.push_back(std::move(started));
    };
    for (const int rank : owner.locked_for_all) {
      const target_epoch held = owner.epoch_on(rank);
      keep(held == target_epoch::locked ? pending(owner.core.unlock(rank))
                                        : flush_before_release(owner, rank, held));
    }
    for (const pending& each : open) each.wait();
    for (const int rank : owner.locked_for_all) {
      if (owner.epoch_on(rank) == target_epoch::locked_in_memory) owner.core.release(rank);
      set_epoch(owner, rank, target_epoch::none);
    }
    owner.locked_for_all.clear();
    settle(owner, take_first_failure(open, open.begin()));
  });
}

int MPI_Win_flush(int rank, MPI_Win win) {
  return flush_one(__func__, rank, completion::remote, win);
}

int MPI_Win_flush_local(int rank, MPI_Win win) {
  return flush_one(__func__, rank, completion::local, win);
}

int MPI_Win_flush_all(MPI_Win win) { return flush_every(__func__, completion::remote, win); }

int MPI_Win_flush_local_all(MPI_Win win) { return flush_every(__func__, completion::local, win); }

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
    require_sync(!owner.is_posted, "an epoch of MPI_Win_post is open");
    const process_list& origins = group_named(group).all;
    for (const auto each : origins) partner_in(owner, each);  // a mistake changes nothing
    owner.is_posted = true;
    for (const auto each : origins) {
      const int rank = partner_in(owner, each);
      if (pending told = tell(owner, rank, posted_tag); !told.is_empty())
        owner.posted.push_back(std::move(told));
      owner.posted.emplace_back(owner.core.receive_notification(rank, complete_tag));
    }
  });
}

int MPI_Win_start(MPI_Group group, int assertion, MPI_Win win) {
  return guarded(__func__, win, [&] {
    window& owner = window_of(win);
    check_assertion(assertion, MPI_MODE_NOCHECK);
    require_no_access(owner);
    owner.started.clear();
    for (const auto each : group_named(group).all) owner.started.push_back(partner_in(owner, each));
    owner.is_started = true;
    owner.is_after_fence.store(false, std::memory_order_relaxed);
    for (const int rank : owner.started) {
      pending(owner.core.receive_notification(rank, posted_tag)).finish();
      set_epoch(owner, rank, target_epoch::started);
    }
  });
}

int MPI_Win_complete(MPI_Win win) {
  return guarded(__func__, win, [&] {
    window& owner = window_of(win);
    require_sync(std::exchange(owner.is_started, false), "no epoch of MPI_Win_start is open");
    for (const int rank : owner.started) set_epoch(owner, rank, target_epoch::none);
    settle(owner, tell_each(owner, owner.started, complete_tag));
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
