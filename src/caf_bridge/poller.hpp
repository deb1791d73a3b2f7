#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "caf_bridge/caf_adapter.hpp"
#include "rpc/endpoint.hpp"

namespace parley::detail {

/// A job on CAF's scheduler that polls the lane while actors talk across ranks, and runs what
/// arrives for them. So a message reaches its actor with no thread switch. The system's scheduler
/// must stop before this is destroyed.
class actor_poller final : public bridged::job {
 public:
  actor_poller(caf::actor_system& system, rpc::endpoint& traffic);

  /// Runs one at a time, in order, on the scheduler. After `close` it leads to the application.
  [[nodiscard]] placement where() const noexcept;

  /// For the code that it runs: the worker of the scheduler on which that is.
  [[nodiscard]] bridged::worker* unit() const noexcept { return unit_; }

  /// Something has been posted, which must leave and may be answered. Without the lane.
  void note_post();

  void close();

 private:
  class entry_executor;

  resume_result resume(bridged::worker* unit, std::size_t max_throughput) override;

  void schedule();
  void run_due();
  resume_result idle();

  caf::actor_system& system_;
  std::shared_ptr<lane> home_;
  entry_executor* executor_ = nullptr;

  // The lane guards these; the atomic ones may be read as hints without it.
  rpc::endpoint* traffic_;  // null once closed
  std::vector<runnable*> due_;
  std::atomic<bool> has_due_{false};
  std::atomic<bool> is_scheduled_{false};

  // Hints, whose racing updates may be lost.
  std::atomic<std::uint64_t> polls_at_last_post_{0};
  std::atomic<int> unsent_posts_{0};

  // For the thread that runs the job.
  bridged::worker* unit_ = nullptr;
  std::vector<runnable*> running_;
  clock::time_point idle_since_;
};

}  // namespace parley::detail
