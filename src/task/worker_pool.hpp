#pragma once

#include <array>
#include <atomic>
#include <deque>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "base/event_count.hpp"
#include "reactor/activity.hpp"
#include "rpc/lifelines.hpp"
#include "task/work_deque.hpp"

namespace parley::detail {

/// Threads that run user code. Unless a function says otherwise, call it without the lane.
///
/// A worker takes its own newest task, or else the oldest from outside, for each priority in turn,
/// and last of all another worker's oldest. Between tasks, and for a while when it has none, it
/// polls the lane. `scope` is held by each task from outside, and by each worker's reserve while it
/// is busy and for a moment longer. So a task that a message makes due takes no locked instruction,
/// which would wait for the last send's cache miss.
class worker_pool final : private rpc::task_store {
 public:
  enum class mobility : unsigned char { fixed, movable };

  /// `sharing` may be null. It and `scope` must outlive the pool.
  worker_pool(std::shared_ptr<lane> home, int threads, activity& scope, rpc::lifelines* sharing,
              void (*prepare_thread)() = nullptr);
  worker_pool(const worker_pool&) = delete;
  worker_pool& operator=(const worker_pool&) = delete;
  ~worker_pool() { finish(); }

  /// Runs all that is due, unless an exception is unwinding, and joins the threads.
  void finish() noexcept;

  [[nodiscard]] int threads() const noexcept { return static_cast<int>(workers_.size()); }
  [[nodiscard]] executor& as_executor() const noexcept;

  void push(runnable& task, priority level) noexcept { push(task, level, mobility::fixed); }
  void push(rpc::movable_task& task) noexcept;

 private:
  class entry_executor;

  static constexpr std::size_t levels = 3;

  struct ticket {
    runnable* task = nullptr;
    priority level = priority::normal;
  };

  /// One for each priority and mobility, the most urgent first.
  template <class Queue>
  using queues = std::array<Queue, 2 * levels>;

  struct worker {
    queues<work_deque> own;
    worker_pool* pool = nullptr;
    bool is_looking = false;           ///< It is idle, and polls the lane.
    bool was_handed = false;           ///< Such a poll has ended its last wait.
    std::atomic<bool> is_idle{false};  ///< Only a hint.
    ticket handed;                     ///< It runs next.
    int polling_stride = 1;
    int tasks_until_poll = 1;
    clock::time_point last_poll;
    std::thread thread;
  };

  static constexpr std::size_t queue_for(priority level, mobility kind) noexcept {
    return 2 * (levels - 1 - static_cast<std::size_t>(level)) + static_cast<std::size_t>(kind);
  }
  static constexpr priority level_of(std::size_t queue) noexcept {
    return static_cast<priority>(levels - 1 - queue / 2);
  }

  [[nodiscard]] worker* own_worker() const noexcept;
  void push(runnable& task, priority level, mobility kind) noexcept;
  void push_from_outside(runnable& task, std::size_t queue) noexcept;
  runnable* take_from_outside(std::size_t queue) noexcept;
  void submit(runnable& due, priority level) noexcept;

  void work(worker& self) noexcept;
  ticket find_task(worker& self) noexcept;
  ticket find_outside(std::size_t first_queue) noexcept;
  ticket steal(const worker& self) noexcept;
  void admit_from_outside(worker& self) noexcept;
  bool await_work(worker& self) noexcept;
  [[nodiscard]] bool has_work() const noexcept;
  void look_around(worker& self) noexcept;
  void offer_tasks() noexcept;

  [[nodiscard]] const executor* host() const noexcept override { return &as_executor(); }
  void take_in(rpc::movable_task& task) noexcept override;
  [[nodiscard]] std::size_t movable_tasks() const noexcept override;
  [[nodiscard]] std::size_t tasks_to_keep() const noexcept override;
  rpc::movable_task* take_oldest() noexcept override;
  [[nodiscard]] bool is_busy() const noexcept override;

  [[gnu::tls_model("initial-exec")]] static constinit thread_local worker* this_worker;

  std::shared_ptr<lane> home_;
  activity& scope_;
  rpc::lifelines* sharing_;
  entry_executor* executor_ = nullptr;
  std::vector<worker> workers_;
  std::atomic<bool> is_stopping_{false};
  std::atomic<bool> is_discarding_{false};
  event_count sleepers_;

  std::mutex outside_mutex_;  // taken after the lane
  queues<std::deque<runnable*>> outside_;
  std::atomic<unsigned> outside_mask_{0};  // which of them hold something; written under the mutex
  std::atomic<std::size_t> outside_movables_{0};  // likewise
};

}  // namespace parley::detail
