#pragma once

#include <condition_variable>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <thread>

namespace parley::detail {

/// Runs what may block for an actor, which must not. CAF's own detached threads will not do: its
/// system waits for them as it ends, and a probe may hang for good.
class blocking_pool {
 public:
  /// Runs `work`, and then `then` unless the blocking job was abandoned. Neither may throw. `work`
  /// may outlive the actor system, so only `then` may hold an actor.
  virtual void run(std::function<void()> work, std::function<void()> then) = 0;

 protected:
  ~blocking_pool() = default;
};

/// Gives each blocking job a thread, which inherits the caller's signal mask.
class blocking_threads final : public blocking_pool,
                               public std::enable_shared_from_this<blocking_threads> {
 public:
  void run(std::function<void()> work, std::function<void()> then) override;

  /// While this is set, a thread that has finished waits for another blocking job: a negotiation
  /// has dozens, and starting a thread takes longer than most. Clearing it joins those that wait.
  void keep_threads(bool wanted);

  /// Joins the threads that have finished, and abandons the others. Later jobs never run.
  void dismiss();

 private:
  enum class stage { busy, idle, ended };

  struct thread_state {
    stage at = stage::busy;
    std::function<void()> work;
    std::function<void()> then;  ///< Empty once finished or abandoned.
    std::condition_variable called;
    std::thread runner;
  };

  void serve(const std::shared_ptr<thread_state>& self);
  void join_ended();

  std::mutex mutex_;  // guards their fields too
  std::list<std::shared_ptr<thread_state>> threads_;
  bool keeps_threads_ = true;
  bool is_dismissed_ = false;
};

}  // namespace parley::detail
