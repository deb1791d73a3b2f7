#pragma once

#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <thread>

namespace parley::detail {

/// Runs what may block for an actor, which must not. CAF's own detached threads will not do: its
/// system waits for them as it ends, and a probe may hang for good.
class errands {
 public:
  /// Runs `work`, and then `then` unless the errand was abandoned. Neither may throw. `work` may
  /// outlive the actor system, so only `then` may hold an actor.
  virtual void run(std::function<void()> work, std::function<void()> then) = 0;

 protected:
  ~errands() = default;
};

/// Gives each errand a thread, which inherits the caller's signal mask.
class errand_threads final : public errands, public std::enable_shared_from_this<errand_threads> {
 public:
  void run(std::function<void()> work, std::function<void()> then) override;

  /// Joins the threads that have finished, and abandons the others.
  void dismiss();

 private:
  struct errand {
    std::function<void()> then;  ///< Empty once finished or abandoned.
    std::thread runner;
  };

  void join_finished();

  std::mutex mutex_;
  std::list<std::shared_ptr<errand>> errands_;
};

}  // namespace parley::detail
