#include "memory/cuda/module/releaser.hpp"

#include <pthread.h>

#include <utility>

#include "base/signals_blocked.hpp"
#include "base/threads.hpp"

namespace parley::detail::cuda_module {

void releaser::post(std::function<void()> release, std::size_t bytes) noexcept {
  std::unique_lock lock(mutex_);
  if (is_finished_) {
    lock.unlock();
    return release();
  }
  waiting_.push_back({std::move(release), bytes});
  waiting_bytes_ += bytes;
  changed_.notify_all();
  try {
    const signals_blocked inherited;
    if (!thread_.joinable()) thread_ = std::thread([this] { serve(); });
  } catch (const std::system_error&) {
    // The process can have no more threads. The next release tries again, or `finish` runs them.
  }
}

void releaser::serve() {
  note_own_thread();
  pthread_setname_np(pthread_self(), "parley cuda");
  std::unique_lock lock(mutex_);
  for (;;) {
    changed_.wait(lock, [this] { return is_finished_ || (pauses_ == 0 && !waiting_.empty()); });
    if (is_finished_) return;
    std::function<void()> release = std::move(waiting_.front().release);
    waiting_bytes_ -= waiting_.front().bytes;
    waiting_.pop_front();
    is_releasing_ = true;
    lock.unlock();
    std::exchange(release, nullptr)();
    lock.lock();
    is_releasing_ = false;
    changed_.notify_all();
  }
}

void releaser::pause() {
  std::unique_lock lock(mutex_);
  ++pauses_;
  changed_.wait(lock, [this] { return !is_releasing_; });
}

void releaser::resume() noexcept {
  const std::scoped_lock lock(mutex_);
  if (--pauses_ == 0 && !waiting_.empty()) changed_.notify_all();
}

release_backlog releaser::backlog() const noexcept {
  const std::scoped_lock lock(mutex_);
  return pauses_ == 0 ? release_backlog{} : release_backlog{true, waiting_.size(), waiting_bytes_};
}

void releaser::finish() noexcept {
  {
    const std::scoped_lock lock(mutex_);
    is_finished_ = true;
    changed_.notify_all();
  }
  if (thread_.joinable()) thread_.join();
  for (const posted& each : std::exchange(waiting_, {})) each.release();
}

}  // namespace parley::detail::cuda_module
