// The background is a pool of one thread, which belongs to no group.
#include "task/background.hpp"

#include <mutex>

#include "base/fork.hpp"
#include "base/short_slices.hpp"
#include "task/worker_pool.hpp"

namespace parley {
namespace detail {
namespace {

struct background_thread {
  explicit background_thread(lane& home)
      : scope(activity::make(home)),
        pool(home.shared_from_this(), 1, *scope, nullptr, ask_for_short_slices) {}

  activity::handle scope;
  worker_pool pool;
};

// A process has one runtime at a time. Not a smart pointer: an exit must not wait for the thread.
std::mutex background_mutex;
background_thread* running_background = nullptr;

}  // namespace

void stop_background() {
  std::unique_lock lock(background_mutex);
  const std::unique_ptr<background_thread> ended(std::exchange(running_background, nullptr));
  lock.unlock();  // its last tasks may ask for the background
}

bool background_service::has_running_code() const {
  const std::unique_lock lock(background_mutex, std::try_to_lock);  // its holder may want the lane
  return !lock || (running_background != nullptr && !running_background->scope->is_idle());
}

}  // namespace detail

placement on(background_t /*unused*/) {
  using namespace detail;
  refuse_forked_child();
  const std::scoped_lock lock(background_mutex);
  if (running_background == nullptr) running_background = new background_thread(lane::of_runtime());
  return {&running_background->pool.as_executor(), priority::normal};
}

}  // namespace parley
