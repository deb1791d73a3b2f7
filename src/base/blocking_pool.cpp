#include "base/blocking_pool.hpp"

#include <pthread.h>

#include <algorithm>
#include <utility>

namespace parley::detail {

void blocking_threads::run(std::function<void()> work, std::function<void()> then) {
  const std::scoped_lock lock(mutex_);
  if (is_dismissed_) return;
  join_ended();
  auto idle = std::ranges::find(threads_, stage::idle, &thread_state::at);
  if (idle == threads_.end()) {
    const auto hired = std::make_shared<thread_state>();
    hired->runner = std::thread(&blocking_threads::serve, shared_from_this(), hired);
    idle = threads_.insert(idle, hired);
  }
  thread_state& chosen = **idle;
  chosen.at = stage::busy;
  chosen.work = std::move(work);
  chosen.then = std::move(then);
  chosen.called.notify_one();
}

void blocking_threads::serve(const std::shared_ptr<thread_state>& self) {
  pthread_setname_np(pthread_self(), "parley blocking");
  std::unique_lock lock(mutex_);
  while (self->at == stage::busy) {
    std::function<void()> work = std::exchange(self->work, nullptr);
    lock.unlock();
    std::exchange(work, nullptr)();
    lock.lock();
    if (self->then) std::exchange(self->then, nullptr)();
    self->at = keeps_threads_ ? stage::idle : stage::ended;
    self->called.wait(lock, [&] { return self->at != stage::idle; });
  }
}

void blocking_threads::keep_threads(bool wanted) {
  std::unique_lock lock(mutex_);
  keeps_threads_ = wanted;
  if (wanted) return;
  std::list<std::shared_ptr<thread_state>> leaving;
  std::erase_if(threads_, [&](const std::shared_ptr<thread_state>& each) {
    if (each->at == stage::busy) return false;
    each->at = stage::ended;
    each->called.notify_one();
    leaving.push_back(each);
    return true;
  });
  lock.unlock();
  for (const auto& each : leaving) each->runner.join();
}

void blocking_threads::dismiss() {
  keep_threads(false);
  const std::scoped_lock lock(mutex_);
  is_dismissed_ = true;
  join_ended();
  for (const auto& unfinished : std::exchange(threads_, {})) {
    unfinished->then = nullptr;
    unfinished->runner.detach();
  }
}

// Only a thread that has ended by itself is listed so, and it needs the mutex no more.
void blocking_threads::join_ended() {
  std::erase_if(threads_, [](const std::shared_ptr<thread_state>& each) {
    if (each->at != stage::ended) return false;
    each->runner.join();
    return true;
  });
}

}  // namespace parley::detail
