#include "mpi/files/job_queue.hpp"

#include <pthread.h>

#include <csignal>

#include "parley/hold_functions.hpp"

namespace parley::mpi {

experimental::pending job_queue::post(std::function<void()> work) {
  job made{std::move(work), {}};
  experimental::pending result = made.done.get_future();
  const std::scoped_lock lock(mutex_);
  if (!is_serving_) {
    if (thread_.joinable()) thread_.join();  // it has left `serve`
    thread_ = std::thread([this] { serve(); });
    is_serving_ = true;
  }
  waiting_.push_back(std::move(made));
  return result;
}

// The program's signals and code are for its own threads.
void job_queue::serve() {
  sigset_t all;
  ::sigfillset(&all);
  ::pthread_sigmask(SIG_BLOCK, &all, nullptr);
  ::pthread_setname_np(::pthread_self(), "parley file");
  const hold_functions held;
  for (;;) {
    std::unique_lock lock(mutex_);
    is_serving_ = !waiting_.empty();
    if (!is_serving_) return;
    job next = std::move(waiting_.front());
    waiting_.pop_front();
    lock.unlock();
    try {
      std::exchange(next.work, nullptr)();
      next.done.set_value();
    } catch (...) {
      next.done.set_exception(std::current_exception());
    }
  }
}

// Another rank may need this one to advance before a job can end, so it waits in Parley first.
void job_queue::drain() noexcept {
  std::unique_lock lock(mutex_);
  if (is_serving_) {
    const experimental::pending last = waiting_.emplace_back(job{[] {}, {}}).done.get_future();
    lock.unlock();
    last.wait();
    lock.lock();
  }
  std::thread ending = std::move(thread_);
  lock.unlock();
  if (ending.joinable()) ending.join();
}

}  // namespace parley::mpi
