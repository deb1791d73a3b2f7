#include "errands.hpp"

#include <utility>

namespace parley::detail {

void errand_threads::run(std::function<void()> work, std::function<void()> then) {
  const std::scoped_lock lock(mutex_);
  join_finished();
  const auto added = std::make_shared<errand>(errand{.then = std::move(then)});
  added->runner = std::thread([owner = shared_from_this(), added, job = std::move(work)]() mutable {
    std::exchange(job, nullptr)();
    const std::scoped_lock finishing(owner->mutex_);
    if (added->then) std::exchange(added->then, nullptr)();
  });
  errands_.push_back(added);
}

void errand_threads::dismiss() {
  const std::scoped_lock lock(mutex_);
  join_finished();
  for (const auto& unfinished : errands_) {
    unfinished->then = nullptr;
    unfinished->runner.detach();
  }
  errands_.clear();
}

void errand_threads::join_finished() {
  std::erase_if(errands_, [](const std::shared_ptr<errand>& each) {
    if (each->then) return false;
    each->runner.join();
    return true;
  });
}

}  // namespace parley::detail
