#include "task/worker_pool.hpp"

#include <sched.h>

#include <algorithm>

#include "base/fork.hpp"
#include "base/limits.hpp"
#include "base/shuffle.hpp"
#include "base/signals_blocked.hpp"
#include "base/threads.hpp"
#include "base/trace/code_names.hpp"

namespace parley::detail {
namespace {

using namespace std::chrono_literals;

// A busy worker polls about this often. Longer tasks leave the lane to its progress actor.
constexpr duration busy_polling_interval = 10us;
constexpr int longest_polling_stride = 512;

// An idle worker may share its CPU with the thread that has its next task.
constexpr int idle_polls_per_yield = 128;

// But if a message brought its last task, the next probably comes from a rank too. A yield would
// make that rank wait long enough to yield in turn.
constexpr int idle_polls_after_message = 1024;

constexpr bool is_movable_queue(std::size_t queue) noexcept { return queue % 2 == 1; }

}  // namespace

/// What placements refer to. It outlives the pool, and then leads to the application.
class worker_pool::entry_executor final : public executor {
 public:
  entry_executor(worker_pool& behind, lane& owner) noexcept
      : executor(owner), pool_(&behind), is_concurrent_(behind.threads() > 1) {}

  void submit(runnable& due, priority level) noexcept override {
    pool_ != nullptr ? pool_->submit(due, level) : home.continuations().push(due);
  }

  void submit_from_afar(runnable& due, priority level) noexcept override {
    const std::scoped_lock lock(mutex_);
    pool_ != nullptr ? pool_->submit(due, level) : executor::submit_from_afar(due, level);
  }

  [[nodiscard]] bool is_concurrent() const noexcept override { return is_concurrent_; }

  /// With the lane held.
  void close() noexcept {
    const std::scoped_lock lock(mutex_);
    pool_ = nullptr;
  }

 private:
  worker_pool* pool_;  // either the lane or the mutex is enough to read it
  bool is_concurrent_;
  std::mutex mutex_;
};

[[gnu::tls_model(
    "initial-exec")]] constinit thread_local worker_pool::worker* worker_pool::this_worker =
    nullptr;

worker_pool::worker_pool(std::shared_ptr<lane> home, int threads, activity& scope,
                         rpc::lifelines* sharing, void (*prepare_thread)())
    : home_(std::move(home)),
      scope_(scope),
      sharing_(sharing),
      workers_(static_cast<std::size_t>(threads)) {
  {
    const lane::guard held(*home_);
    if (sharing_ != nullptr) {
      if (sharing_->has_store()) {
        throw error(errc::invalid_argument, "this rank has a task pool in that group already");
      }
      sharing_->attach(*this);
    }
    executor_ = &home_->continuations().keep(std::make_unique<entry_executor>(*this, *home_));
  }
  try {
    const signals_blocked inherited;
    for (worker& each : workers_) {
      each.pool = this;
      each.thread = std::thread([this, &each, prepare_thread] {
        if (prepare_thread != nullptr) prepare_thread();
        work(each);
      });
    }
  } catch (const std::system_error& refused) {
    const std::string cause = cause_of(refused);  // while the others still have their stacks
    finish();
    throw std::system_error(refused.code(), cause);
  } catch (...) {
    finish();
    throw;
  }
}

void worker_pool::finish() noexcept {
  if (is_stopping_) return;
  is_discarding_.store(std::uncaught_exceptions() > 0, std::memory_order_relaxed);
  {
    const lane::guard held(*home_);
    executor_->close();
    if (sharing_ != nullptr) sharing_->detach();
  }
  is_stopping_ = true;
  sleepers_.wake(threads());
  for (worker& each : workers_) {
    if (each.thread.joinable()) each.thread.join();
  }
}

executor& worker_pool::as_executor() const noexcept { return *executor_; }

inline worker_pool::worker* worker_pool::own_worker() const noexcept {
  return this_worker != nullptr && this_worker->pool == this ? this_worker : nullptr;
}

void worker_pool::push(runnable& task, priority level, mobility kind) noexcept {
  worker* const self = own_worker();
  if (self == nullptr) return push_from_outside(task, queue_for(level, kind));
  self->own[queue_for(level, kind)].push(task);
  sleepers_.wake_one();
}

void worker_pool::push(rpc::movable_task& task) noexcept {
  push(task, task.level(), mobility::movable);
  offer_tasks();
}

inline void worker_pool::offer_tasks() noexcept {
  if (sharing_ == nullptr || !sharing_->is_wished_of() || movable_tasks() <= tasks_to_keep())
    return;
  const lane::guard held(*home_);
  sharing_->offer();
}

// The last task stays only if a worker is about to take it.
std::size_t worker_pool::tasks_to_keep() const noexcept {
  const auto is_idle = [](const worker& each) {
    return each.is_idle.load(std::memory_order_relaxed);
  };
  return own_worker() != nullptr || std::ranges::any_of(workers_, is_idle) ? 1 : 0;
}

bool worker_pool::is_busy() const noexcept {
  return !std::ranges::all_of(
      workers_, [](const worker& each) { return each.is_idle.load(std::memory_order_relaxed); });
}

void worker_pool::push_from_outside(runnable& task, std::size_t queue) noexcept {
  if (is_forked_child) return;  // which has no workers
  scope_.retain();
  {
    const std::scoped_lock lock(outside_mutex_);
    outside_[queue].push_back(&task);
    if (is_movable_queue(queue)) outside_movables_.fetch_add(1, std::memory_order_relaxed);
    outside_mask_.store(outside_mask_.load(std::memory_order_relaxed) | 1U << queue,
                        std::memory_order_relaxed);
  }
  home_->waiting().note_handover();
  sleepers_.wake_one();
}

// The caller releases the task's hold on the scope.
runnable* worker_pool::take_from_outside(std::size_t queue) noexcept {
  const std::scoped_lock lock(outside_mutex_);
  std::deque<runnable*>& waiting = outside_[queue];
  if (waiting.empty()) return nullptr;
  runnable* const task = waiting.front();
  waiting.pop_front();
  if (is_movable_queue(queue)) outside_movables_.fetch_sub(1, std::memory_order_relaxed);
  if (waiting.empty()) {
    outside_mask_.store(outside_mask_.load(std::memory_order_relaxed) & ~(1U << queue),
                        std::memory_order_relaxed);
  }
  return task;
}

// With the lane held. What an idle worker's own poll makes due needs no queue.
void worker_pool::submit(runnable& due, priority level) noexcept {
  worker* const self = own_worker();
  if (self == nullptr || !self->is_looking || outside_mask_.load(std::memory_order_relaxed) != 0) {
    return push_from_outside(due, queue_for(level, mobility::fixed));
  }
  scope_.open_reserve();
  self->is_looking = false;
  self->handed = {&due, level};
}

void worker_pool::take_in(rpc::movable_task& task) noexcept {
  push_from_outside(task, queue_for(task.level(), mobility::movable));
}

std::size_t worker_pool::movable_tasks() const noexcept {
  std::int64_t count = 0;
  for (const worker& each : workers_) {
    for (std::size_t queue = 1; queue < 2 * levels; queue += 2) count += each.own[queue].size();
  }
  return outside_movables_.load(std::memory_order_relaxed) +
         static_cast<std::size_t>(std::max<std::int64_t>(count, 0));
}

rpc::movable_task* worker_pool::take_oldest() noexcept {
  for (std::size_t queue = 1; queue < 2 * levels; queue += 2) {
    const bool is_waiting = (outside_mask_.load(std::memory_order_relaxed) >> queue & 1U) != 0;
    runnable* task = is_waiting ? take_from_outside(queue) : nullptr;
    if (task != nullptr) scope_.release_with_lane();
    for (auto each = workers_.begin(); task == nullptr && each != workers_.end(); ++each) {
      task = each->own[queue].steal();
    }
    if (task != nullptr) return static_cast<rpc::movable_task*>(task);
  }
  return nullptr;
}

inline worker_pool::ticket worker_pool::find_task(worker& self) noexcept {
  if (self.handed.task != nullptr) return std::exchange(self.handed, {});
  for (std::size_t queue = 0; queue < 2 * levels; queue += 2) {
    for (const std::size_t own : {queue, queue + 1}) {
      if (self.own[own].size() <= 0) continue;
      const bool has_thieves = is_movable_queue(own) || workers_.size() > 1;
      runnable* const task = has_thieves ? self.own[own].pop() : self.own[own].pop_alone();
      if (task != nullptr) return {task, level_of(own)};
    }
    if ((outside_mask_.load(std::memory_order_relaxed) >> queue & 3U) != 0) {
      if (const ticket found = find_outside(queue); found.task != nullptr) return found;
    }
  }
  return steal(self);
}

worker_pool::ticket worker_pool::find_outside(std::size_t first_queue) noexcept {
  for (const std::size_t queue : {first_queue, first_queue + 1}) {
    if ((outside_mask_.load(std::memory_order_relaxed) >> queue & 1U) == 0) continue;
    if (runnable* const task = take_from_outside(queue)) {
      scope_.release();  // never the last: this worker is busy
      return {task, level_of(queue)};
    }
  }
  return {};
}

// Each thief starts at its neighbour, so that they spread.
worker_pool::ticket worker_pool::steal(const worker& self) noexcept {
  const auto own_index = static_cast<std::size_t>(&self - workers_.data());
  for (std::size_t queue = 0; queue < 2 * levels; ++queue) {
    for (std::size_t distance = 1; distance < workers_.size(); ++distance) {
      work_deque& victim = workers_[(own_index + distance) % workers_.size()].own[queue];
      if (runnable* const task = victim.steal()) return {task, level_of(queue)};
    }
  }
  return {};
}

void worker_pool::work(worker& self) noexcept {
  this_worker = &self;
  note_own_thread();
  pthread_setname_np(pthread_self(), "parley pool");
  self.is_idle.store(true, std::memory_order_relaxed);
  while (await_work(self)) {
    self.is_idle.store(false, std::memory_order_relaxed);
    for (ticket next = find_task(self); next.task != nullptr; next = find_task(self)) {
      this_code = {.what = next.task, .where = {executor_, next.level}, .scope = &scope_};
      {
        shuffle::maybe_pause(shuffle::point::task);
        const trace::scope traced = trace::task_scope(*next.task, "task");
        is_discarding_.load(std::memory_order_relaxed) ? next.task->discard() : next.task->run();
      }
      if (--self.tasks_until_poll != 0) continue;
      look_around(self);
      admit_from_outside(self);
    }
    self.is_idle.store(true, std::memory_order_relaxed);
  }
  scope_.close_reserve();
}

// Tasks take nanoseconds or seconds, so the number between two polls follows the time they took.
void worker_pool::look_around(worker& self) noexcept {
  const auto now = clock::now();
  const bool is_late = now - std::exchange(self.last_poll, now) > busy_polling_interval;
  self.polling_stride = is_late ? std::max(self.polling_stride * 3 / 4, 1)
                                : std::min(self.polling_stride * 5 / 4 + 1, longest_polling_stride);
  self.tasks_until_poll = self.polling_stride;
  home_->waiting().poll_briefly();
  home_->continuations().sweep();
  offer_tasks();
}

// Tasks that keep spawning must not starve those of their priority from outside.
void worker_pool::admit_from_outside(worker& self) noexcept {
  for (std::size_t queue = 0; queue < 2 * levels; queue += 2) {
    if (self.own[queue].size() + self.own[queue + 1].size() <= 0) continue;
    const bool is_waiting =
        (outside_mask_.load(std::memory_order_relaxed) & ((2U << queue) - 1)) == 1U << queue;
    if (is_waiting) self.handed = find_outside(queue);
    return;
  }
}

bool worker_pool::has_work() const noexcept {
  if (outside_mask_.load(std::memory_order_relaxed) != 0) return true;
  return threads() > 1 && std::ranges::any_of(workers_, [](const worker& each) {
           return std::ranges::any_of(each.own,
                                      [](const work_deque& own) { return own.size() > 0; });
         });
}

// Returns false when the pool ends. Otherwise the worker is busy, and holds the scope.
bool worker_pool::await_work(worker& self) noexcept {
  clock::time_point idle_since{};
  const int first_yield = std::exchange(self.was_handed, false) ? idle_polls_after_message : 0;
  for (int round = 1;; ++round) {
    // Loaded first: acquiring it shows all that was pushed before the pool began to stop.
    const bool is_stopping = is_stopping_.load(std::memory_order_acquire);
    if (has_work()) {
      scope_.open_reserve();
      return true;
    }
    if (is_stopping) return false;
    if (scope_.awaits_reserve()) scope_.close_reserve();
    if (sharing_ != nullptr && sharing_->can_wish()) {
      const lane::guard held(*home_);
      sharing_->wish();
    }
    self.is_looking = true;
    home_->waiting().poll_briefly();
    if (!std::exchange(self.is_looking, false)) return self.was_handed = true;
    const wait_policy policy = home_->waiting().policy();
    const bool is_in_the_way = policy.has_one_cpu && home_->continuations().is_due();
    if (policy.spin > duration::zero() && !is_in_the_way &&
        (round < first_yield || round % idle_polls_per_yield != 0))
      continue;

    scope_.close_reserve();
    const auto now = clock::now();
    if (idle_since == clock::time_point{}) idle_since = now;
    if (now - idle_since < policy.spin + policy.yield) {
      sched_yield();
    } else {
      sleepers_.sleep([this] { return is_stopping_ || has_work(); });
      idle_since = {};
    }
  }
}

}  // namespace parley::detail
