#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <shared_mutex>
#include <vector>

#include "object/graph/scheduler.hpp"
#include "object/graph/values.hpp"
#include "object/service.hpp"

namespace parley::detail {

/// Keeps the rank of a `remote_error`.
task_failure failure_from(const error& failed, int rank);

/// Lets the coroutine that `start` returns go on, as no other's child. It fails only with the
/// runtime.
template <class Start>
void start_detached(Start start) {
  const promise_base::running outside_any_task(nullptr);
  task<> running = start();
  future_access::base(running).excuse_failure();
}

/// A group's task graph on this rank. Other threads reach its scheduler through an inbox.
class graph_state final : public std::enable_shared_from_this<graph_state>, private runnable {
 public:
  static constexpr const char* get_name = "the task graph's 'get'";
  static constexpr const char* free_name = "the task graph's 'free'";
  static constexpr const char* locate_name = "the task graph's 'locate'";
  static constexpr const char* give_back_name = "the task graph's 'give back'";

  graph_state(const group& all, placement where);

  void open();
  void close() noexcept;

  /// Null if that group has none here.
  static std::shared_ptr<graph_state> of(std::uint64_t group_id);

  static std::uint64_t next_number() noexcept;
  static task_failure ended_on(int rank);

  void add(const std::shared_ptr<task_definition>& definition, priority level);

  /// Runs `step` in the background, in order, as part of the group's work. Without the lane. After
  /// the runtime's end it only destroys it.
  void enqueue(std::function<void()> step);

  [[nodiscard]] bool has_lost(int other) const;

  /// `send` uses one of its functions. Throws `errc::closed`.
  template <class Send>
  auto while_open(Send send) {
    const std::shared_lock lock(open_mutex_);
    if (!is_open_) throw ended_on(rank).as_error();
    return send();
  }

  /// The same for a post that nobody will miss then.
  void if_open(const std::function<void()>& post) noexcept;

  const group members;
  rpc::endpoint& functions;
  const int rank;
  const bool keeps_going;
  value_store values{*this};
  graph_scheduler scheduler;

 private:
  void run() noexcept override;
  void discard() noexcept override;

  /// Says whether the caller must submit this. The inbox's mutex comes after the lane.
  [[nodiscard]] bool push(std::function<void()> step);
  void describe_waits(std::vector<std::string>& lines) const;

  placement where_;
  placement background_ = on(background);
  std::vector<std::shared_ptr<task_definition>> definitions_;  // the lane guards it
  std::shared_mutex open_mutex_;                               // taken before the lane
  bool is_open_ = false;

  std::mutex inbox_mutex_;  // guards the rest
  std::vector<std::function<void()>> inbox_;
  std::shared_ptr<graph_state> scheduled_;  // itself, while the inbox waits for a turn
};

}  // namespace parley::detail
