#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

#include "memory/memory.hpp"

namespace parley::detail::cuda_module {

/// Runs the calls that free or unmap memory, on a thread of its own. Such a call waits for all work
/// on the GPU, and meanwhile blocks the calls of all other threads. So none runs while a stream
/// waits for Parley. Any thread may use it.
class releaser {
 public:
  releaser() = default;
  releaser(const releaser&) = delete;
  releaser& operator=(const releaser&) = delete;
  ~releaser() { finish(); }

  /// `release` frees that many bytes, and does not throw. After `finish` it runs at once.
  void post(std::function<void()> release, std::size_t bytes) noexcept;

  /// What a pause holds back.
  [[nodiscard]] release_backlog backlog() const noexcept;

  /// Waits for a release that is running. No other starts until as many calls of `resume`.
  void pause();
  void resume() noexcept;

  /// Runs all that has been posted. No stream may wait any more.
  void finish() noexcept;

 private:
  struct posted {
    std::function<void()> release;
    std::size_t bytes;
  };

  void serve();

  mutable std::mutex mutex_;  // guards all fields
  std::condition_variable changed_;
  std::deque<posted> waiting_;
  std::size_t waiting_bytes_ = 0;
  std::size_t pauses_ = 0;
  bool is_releasing_ = false;
  bool is_finished_ = false;
  std::thread thread_;  // from the first release on
};

}  // namespace parley::detail::cuda_module
