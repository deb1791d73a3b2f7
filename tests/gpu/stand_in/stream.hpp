#pragma once

#include <pthread.h>

#include <condition_variable>
#include <csignal>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

namespace stand_in {

/// Does its work in order, on a thread of its own, and late. As a real one, it holds only so much.
class stream {
 public:
  explicit stream(std::uint64_t number) : id(number) {
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    std::thread([this] { serve(); }).detach();  // so it is never destroyed
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
  }

  void queue(std::function<void()> work) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return waiting_.size() < capacity; });
    waiting_.push_back(std::move(work));
    ++queued_;
    changed_.notify_all();
  }

  std::uint64_t queued() {
    const std::scoped_lock lock(mutex_);
    return queued_;
  }

  bool has_passed(std::uint64_t count) {
    const std::scoped_lock lock(mutex_);
    return ended_ >= count;
  }

  void synchronize() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this, count = queued_] { return ended_ >= count; });
  }

  const std::uint64_t id;

 private:
  static constexpr std::size_t capacity = 64;

  [[noreturn]] void serve() {
    std::unique_lock lock(mutex_);
    for (;;) {
      changed_.wait(lock, [this] { return !waiting_.empty(); });
      const std::function<void()> work = std::move(waiting_.front());
      waiting_.pop_front();
      lock.unlock();
      std::this_thread::sleep_for(std::chrono::microseconds{10});
      work();
      lock.lock();
      ++ended_;
      changed_.notify_all();
    }
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::function<void()>> waiting_;
  std::uint64_t queued_ = 0;
  std::uint64_t ended_ = 0;
};

}  // namespace stand_in
