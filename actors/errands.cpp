#include "errands.hpp"

#include <algorithm>
#include <utility>

namespace parley::detail {

void errand_threads::run(std::function<void()> work, std::function<void()> then) {
  const std::scoped_lock lock(mutex_);
  join_ended();
  auto idle = std::ranges::find(helpers_, stage::idle, &helper::at);
  if (idle == helpers_.end()) {
    const auto hired = std::make_shared<helper>();
    hired->runner = std::thread(&errand_threads::serve, shared_from_this(), hired);
    idle = helpers_.insert(idle, hired);
  }
  helper& chosen = **idle;
  chosen.at = stage::busy;
  chosen.work = std::move(work);
  chosen.then = std::move(then);
  chosen.called.notify_one();
}

void errand_threads::serve(const std::shared_ptr<helper>& self) {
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

void errand_threads::keep_threads(bool wanted) {
  std::unique_lock lock(mutex_);
  keeps_threads_ = wanted;
  if (wanted) return;
  std::list<std::shared_ptr<helper>> leaving;
  std::erase_if(helpers_, [&](const std::shared_ptr<helper>& each) {
    if (each->at == stage::busy) return false;
    each->at = stage::ended;
    each->called.notify_one();
    leaving.push_back(each);
    return true;
  });
  lock.unlock();
  for (const auto& each : leaving) each->runner.join();
}

void errand_threads::dismiss() {
  keep_threads(false);
  const std::scoped_lock lock(mutex_);
  join_ended();
  for (const auto& unfinished : std::exchange(helpers_, {})) {
    unfinished->then = nullptr;
    unfinished->runner.detach();
  }
}

// Only a thread that has ended by itself is listed so, and it needs the mutex no more.
void errand_threads::join_ended() {
  std::erase_if(helpers_, [](const std::shared_ptr<helper>& each) {
    if (each->at != stage::ended) return false;
    each->runner.join();
    return true;
  });
}

}  // namespace parley::detail
