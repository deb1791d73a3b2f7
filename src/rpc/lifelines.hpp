#pragma once

#include <atomic>
#include <cstddef>
#include <vector>

#include "parley/component/bytes.hpp"
#include "reactor/user_code.hpp"
#include "rpc/slot.hpp"
#include "rpc/wire.hpp"

namespace parley::detail::rpc {

/// A task that any rank of its function's group can run. Its arguments follow it in memory.
class movable_task final : public runnable {
 public:
  static movable_task& make(slot& function, int spawner, bytes_view arguments);

  void run() noexcept override;
  void discard() noexcept override;

  [[nodiscard]] priority level() const noexcept { return level_; }

 private:
  friend class lifelines;

  movable_task(slot& function, int spawner, std::size_t size) noexcept;
  void refuse() const;  // with the lane held
  [[nodiscard]] bytes_view arguments() const noexcept {
    return {reinterpret_cast<const std::byte*>(this + 1), size_};
  }

  binding function_;
  std::uint32_t size_;
  int spawner_;
  priority level_;
};

/// What sharing needs of a pool. The lane is held.
class task_store {
 public:
  [[nodiscard]] virtual const executor* host() const noexcept = 0;
  virtual void take_in(movable_task& task) noexcept = 0;

  /// About how many `take_oldest` would give.
  [[nodiscard]] virtual std::size_t movable_tasks() const noexcept = 0;

  /// How many of them it would rather run itself.
  [[nodiscard]] virtual std::size_t tasks_to_keep() const noexcept = 0;
  virtual movable_task* take_oldest() noexcept = 0;

  /// Whether a worker runs something. It is only a hint.
  [[nodiscard]] virtual bool is_busy() const noexcept = 0;

 protected:
  ~task_store() = default;
};

/// Work stealing between ranks. Unless a function says otherwise, the lane is held.
///
/// A rank without work leaves a wish with the ranks 1, 2, 4, … places after it. Each keeps the wish
/// until it has tasks to spare, and then gives half. So an idle job sends nothing.
class lifelines {
 public:
  explicit lifelines(endpoint& owner);

  [[nodiscard]] bool has_store() const noexcept { return store_ != nullptr; }
  [[nodiscard]] bool has_busy_store() const noexcept { return has_store() && store_->is_busy(); }
  void attach(task_store& store) noexcept { store_ = &store; }
  void detach();

  // Hints, which need no lane.

  [[nodiscard]] bool can_wish() const noexcept { return can_wish_.load(std::memory_order_relaxed); }
  [[nodiscard]] bool is_wished_of() const noexcept {
    return is_wished_of_.load(std::memory_order_relaxed);
  }

  void wish();
  void on_wish(int rank, bool stands);

  /// Gives tasks to those who wish, while at least `least` are waiting here.
  void share(std::size_t least);

  /// The same, but for the tasks that the store keeps.
  void offer() {
    if (store_ != nullptr && is_wished_of()) share(store_->tasks_to_keep() + 1);
  }

  /// Returns false if `function` is not placed on the pool here.
  bool take_in(int giver, slot& function, int spawner, bytes_view arguments);

  /// A task that this rank gave to one whose pool had ended. Returns false if it makes no sense.
  bool take_back(const record& returned);

 private:
  struct line {
    int rank;
    bool has_wish = false;
  };

  endpoint& owner_;
  task_store* store_ = nullptr;
  std::vector<line> lines_;
  std::vector<int> wishers_;
  std::atomic<bool> can_wish_;
  std::atomic<bool> is_wished_of_{false};
};

}  // namespace parley::detail::rpc
