#include "memory/cuda/module/stall_watch.hpp"

#include <pthread.h>

#include <optional>
#include <utility>

#include "base/signals_blocked.hpp"
#include "base/threads.hpp"

namespace parley::detail::cuda_module {

stall_watch::~stall_watch() {
  {
    const std::scoped_lock lock(mutex_);
    is_stopped_ = true;
    stopped_.notify_one();
  }
  if (thread_.joinable()) thread_.join();
}

void stall_watch::start() {
  const std::scoped_lock lock(mutex_);
  if (thread_.joinable()) return;
  const signals_blocked inherited;
  thread_ = std::thread([this] { watch(); });
}

void stall_watch::watch() {
  note_own_thread();
  pthread_setname_np(pthread_self(), "parley streams");
  std::unique_lock lock(mutex_);
  std::optional<std::uint64_t> stalled_at;
  while (!stopped_.wait_for(lock, patience_, [this] { return is_stopped_; })) {
    const std::uint64_t ended = ended_.load(std::memory_order_relaxed);
    if (ended == begun_.load(std::memory_order_relaxed) || !releases_.backlog().is_held_back) {
      stalled_at.reset();
    } else if (std::exchange(stalled_at, ended) == ended) {
      plane_.abort(1,
                   {.code = "cuda.deadlock",
                    .reason = "a stream waits for Parley, and CUDA's driver blocks Parley because "
                              "the program is in a call that waits for that stream",
                    .remedy = "Get the futures of enqueue and make_wait before you call cudaFree "
                              "or load a module, and leave CUDA_MODULE_LOADING unset."});
    }
  }
}

}  // namespace parley::detail::cuda_module
