#pragma once

#include <array>
#include <concepts>
#include <exception>
#include <memory>
#include <optional>
#include <tuple>
#include <utility>

#include "parley/detail/dependencies.hpp"
#include "parley/detail/promise_base.hpp"
#include "parley/function.hpp"
#include "parley/group.hpp"
#include "parley/placement.hpp"

namespace parley {

namespace detail {

class worker_pool;

/// Ends the job, since nobody else could learn of the failure. One that a lost rank has caused
/// fails the next `quiesce` instead.
void fail_spawned_task(const std::exception_ptr& cause) noexcept;

template <class Callable>
class spawned_task final : public runnable, public pooled {
 public:
  explicit spawned_task(Callable&& callable) : callable_(std::move(callable)) {}

  void run() noexcept override {
    try {
      static_cast<void>(callable_());
    } catch (...) {
      fail_spawned_task(std::current_exception());
    }
    delete this;
  }

  void discard() noexcept override { delete this; }
  [[nodiscard]] code_name name() const noexcept override { return name_of_code(callable_); }

 private:
  Callable callable_;
};

/// A task that waits for futures, before its callable or after. `Keeper` holds its activity, and is
/// a `promise_base` if it has a future.
template <class Keeper, class Callable, class... Futures>
class dependent_task final : public reaction, public pooled {
  using inputs = std::tuple<dependency<Futures>...>;
  using arguments = decltype(results_of(std::declval<inputs&>()));
  using returned = std::remove_cvref_t<decltype(std::apply(std::declval<Callable&>(),
                                                           std::declval<arguments>()))>;

 public:
  using value_type = typename unwrapped<returned>::type;

  dependent_task(activity* scope, Callable&& callable, Futures&&... futures)
      : keeper(scope), callable_(std::move(callable)), inputs_(std::move(futures)...) {}

  static void launch(std::unique_ptr<dependent_task> self, placement where, activity* scope) {
    if constexpr (has_future) self->keeper.allow_cancelling(self->bases_);
    self->start(self->bases_, where, scope);
    static_cast<void>(self.release());
  }

  Keeper keeper;  // the first, so that the task's future is ready only when the rest is gone

 private:
  static constexpr bool has_future = std::is_same_v<Keeper, promise_base>;

  /// A coroutine refers to its lambda and its arguments until it ends.
  struct suspension {
    arguments given;
    future<value_type> awaited = {};
  };

  bool commit() noexcept {
    if constexpr (has_future) return keeper.commit();
    return true;
  }

  template <class Produce>
  void settle(Produce produce) {
    if constexpr (!has_future) {
      static_cast<void>(produce());
    } else if constexpr (std::is_void_v<value_type>) {
      produce();
      keeper.succeed();
    } else {
      keeper.template succeed<value_type>(produce());
    }
  }

  void await(const future_base* source) {
    if (!source->valid()) throw error(errc::no_state, "a task returned an empty future");
    if constexpr (has_future) keeper.begin_waiting(*source);
    start({&source, 1}, current_placement(), activity_hold::current());
  }

  void end_waiting() noexcept {
    if constexpr (has_future && is_deferred<returned>) {
      if (suspended_) keeper.end_waiting(future_access::base(suspended_->awaited));
    }
  }

  void react() noexcept override {
    try {
      if constexpr (!is_deferred<returned>) {
        if (commit()) settle([this] { return std::apply(callable_, results_of(inputs_)); });
      } else if (suspended_) {
        end_waiting();
        settle([this] { return suspended_->awaited.get(); });
      } else if (commit()) {
        auto& [given, awaited] = suspended_.emplace(suspension{results_of(inputs_)});
        awaited = std::apply(callable_, std::move(given));
        const future_base* const source = &future_access::base(awaited);
        return await(source);
      }
    } catch (...) {
      if constexpr (has_future) {
        keeper.fail(std::current_exception());
      } else {
        fail_spawned_task(std::current_exception());
      }
    }
    delete this;
  }

  void discard() noexcept override {
    end_waiting();
    if constexpr (has_future) {
      static_cast<void>(keeper.commit());  // so that no `cancel` looks at the inputs any more
      keeper.fail(errc::closed);
    }
    delete this;
  }

  [[nodiscard]] code_name name() const noexcept override { return name_of_code(callable_); }

  Callable callable_;
  inputs inputs_;
  std::array<const future_base*, sizeof...(Futures)> bases_ = bases_of(inputs_);
  [[no_unique_address]] std::conditional_t<is_deferred<returned>, std::optional<suspension>,
                                           nothing>
      suspended_;
};

/// Whether a task needs no `dependent_task`.
template <class Callable, class... Futures>
concept plain_task = sizeof...(Futures) == 0 && !is_deferred<std::invoke_result_t<Callable&>>;

}  // namespace detail

/// What a program can decide about a `task_pool`.
struct pool_options {
  /// Zero gives one for each CPU that this rank has to itself, and at least one.
  int threads = 0;
};

/// Worker threads that run tasks, and take them from each other and from the pools that other ranks
/// have in the same group. That group's `quiesce` waits for all tasks. Any thread may use the pool.
///
/// A task must not block: `get` on a future that is not ready fails with `errc::would_block`.
class task_pool {
 public:
  /// Not collective. A rank has at most one pool in a group at a time; another throws
  /// `errc::invalid_argument`.
  explicit task_pool(const group& members, const pool_options& chosen = {});
  task_pool(const task_pool&) = delete;
  task_pool& operator=(const task_pool&) = delete;

  /// Runs the tasks that are due, and joins the threads. What is placed on the pool and becomes due
  /// later runs `on(application)`. Do not destroy a pool from one of its tasks.
  ~task_pool();

  /// How many workers it has.
  [[nodiscard]] int threads() const noexcept;

  /// Runs `callable` on this rank, once `futures` are ready. It takes their results, without those
  /// that are `void`; that of a shared future as a constant reference. If it returns a future or is
  /// a coroutine, it is kept until that is ready. An exception that it throws, or a failure among
  /// the futures, ends the job; but `errc::rank_lost` fails the group's `quiesce`.
  template <std::move_constructible Callable, detail::any_future... Futures>
  void spawn(priority level, Callable callable, Futures... futures) const {
    if constexpr (detail::plain_task<Callable, Futures...>) {
      push(*new detail::spawned_task<Callable>(std::move(callable)), level);
    } else {
      using waiting = detail::dependent_task<detail::activity_hold, Callable, Futures...>;
      waiting::launch(std::make_unique<waiting>(scope_, std::move(callable), std::move(futures)...),
                      {host_, level}, scope_);
    }
  }

  /// The same, at normal priority.
  template <std::move_constructible Callable, detail::any_future... Futures>
  void spawn(Callable callable, Futures... futures) const
      requires(!std::is_same_v<Callable, priority>) {
    spawn(priority::normal, std::move(callable), std::move(futures)...);
  }

  /// The same, with a future of its result or failure. That can be cancelled until the task starts;
  /// if it is dropped, the task still runs.
  template <std::move_constructible Callable, detail::any_future... Futures>
  auto run(priority level, Callable callable, Futures... futures) const {
    using waiting = detail::dependent_task<detail::promise_base, Callable, Futures...>;
    future<typename waiting::value_type> result;
    auto made = std::make_unique<waiting>(scope_, std::move(callable), std::move(futures)...);
    result = {made->keeper.claim(), detail::hold::owning};
    waiting::launch(std::move(made), {host_, level}, scope_);
    return result;
  }

  /// The same, at normal priority.
  template <std::move_constructible Callable, detail::any_future... Futures>
  auto run(Callable callable, Futures... futures) const
      requires(!std::is_same_v<Callable, priority>) {
    return run(priority::normal, std::move(callable), std::move(futures)...);
  }

  /// Runs `work` on `rank`, as its `post` does. With `any_rank` it starts here, and may move to any
  /// rank whose pool has nothing to do; so every rank with a pool must register `work`. Throws
  /// `errc::invalid_argument` unless `work` is of this group and placed on this pool.
  template <class R, class... Args>
  void spawn(int rank, const function<R(Args...)>& work, detail::argument_t<Args>... given) const {
    detail::argument_list<Args...>::encode(
        [&](const detail::encoded& all) { spawn_encoded(rank, work.core_, all); },
        rank == any_rank ? 0 : detail::most_pieces, false, given...);
  }

  friend placement on(const task_pool& pool, priority level) noexcept;

 private:
  void push(detail::runnable& task, priority level) const;
  void spawn_encoded(int rank, const detail::function_core& work, const detail::encoded& all) const;

  group members_;
  std::unique_ptr<detail::worker_pool> workers_;
  detail::executor* host_;
  detail::activity* scope_;
};

/// On any of the pool's threads, at the same time as other tasks.
placement on(const task_pool& pool, priority level = priority::normal) noexcept;

}  // namespace parley
