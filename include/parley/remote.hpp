#pragma once

#include <memory>
#include <string>

#include "parley/detail/typed_task.hpp"
#include "parley/promise.hpp"

namespace parley {

/// The result of a task, which stays on the rank that has computed it. It never changes, and is
/// freed with the last copy of its handle on any rank.
///
/// Any thread may use a copy. It travels in messages, collectives, arguments and results, to ranks
/// that have made their `task_graph`; but not into a checkpoint.
///
/// A task's failure is a `remote_error` with its code and text, and the rank where it arose. It
/// passes to all tasks that need the result. One that nobody has asked for ends the job, when the
/// last handle that has it is dropped.
template <class T>
class remote {
 public:
  using value_type = T;  ///< What `get` returns.

  /// An empty one. Using it throws `errc::no_state`.
  remote() = default;

  /// For Parley's own use.
  explicit remote(std::shared_ptr<detail::result_claim> claim) noexcept
      : claim_(std::move(claim)) {}

  /// Whether it stands for a task.
  [[nodiscard]] bool valid() const noexcept { return claim_ != nullptr; }

  /// The rank that has the value, once the task has ended. Nothing is fetched.
  future<int> where() const { return claim()->where(); }

  /// A copy of the value, once the task has ended.
  future<T> fetch() const {
    const auto made = std::make_shared<promise<T>>(detail::unreported);
    future<T> result = made->get_future();
    claim()->fetch([made]([[maybe_unused]] const detail::shared_cell& value,
                          const std::exception_ptr& failure) {
      try {
        if (failure) std::rethrow_exception(failure);
        if constexpr (std::is_void_v<T>) {
          made->set_value();
        } else {
          made->set_value(value->template as<T>());
        }
      } catch (...) {
        made->set_exception(std::current_exception());
      }
    });
    return result;
  }

  /// Waits for `fetch`.
  T get() const { return fetch().get(); }  // NOLINT(modernize-use-nodiscard): it also waits

  /// Awaits `fetch`.
  auto operator co_await() const { return detail::future_awaiter<T>(fetch()); }

  /// \cond
  [[nodiscard]] const std::shared_ptr<detail::result_claim>& claim() const {
    if (!claim_) throw error(errc::no_state, "the remote is empty");
    return claim_;
  }

  void save(detail::output_archive& archive) const {
    detail::result_claim::write(claim_.get(), detail::hash_of_type<T>(), archive.out);
  }

  void load(detail::input_archive& archive) {
    claim_ = detail::result_claim::read(detail::hash_of_type<T>(), archive.in);
  }
  /// \endcond

 private:
  std::shared_ptr<detail::result_claim> claim_;
};

/// How the tasks of one type are treated.
struct task_options {
  /// Whether such a task may run twice. If so, it runs again elsewhere when it or its result is
  /// lost with a rank, under `parley run --keep-going`.
  bool repeatable = false;

  priority level = priority::normal;  ///< On a pool.
};

template <class Signature>
class task_type;

/// What `task_graph::define` returns. Any thread may use a copy, and a task too.
template <class R, class... Args>
class task_type<R(Args...)> {
  static_assert((detail::can_travel<R> && ... && detail::can_travel<Args>),
                "a pointer means nothing on another rank; send what it points to");

 public:
  /// An empty one. Using it throws `errc::no_state`.
  task_type() = default;

  /// For Parley's own use.
  template <class Callable>
  task_type(const detail::graph_handle& graph, const std::string& name, Callable callable,
            task_options options) {
    static_assert(((!std::is_lvalue_reference_v<Args> ||
                    std::is_const_v<std::remove_reference_t<Args>>)&&...),
                  "a task cannot change its inputs: take them by value, and return the new one");
    if constexpr (detail::all_sendable<R, Args...>) {
      definition_ = graph.define(
          name, detail::hash_of_type<R(detail::stored_t<Args>...)>(), options.repeatable,
          options.level,
          std::make_unique<detail::typed_task<Callable, R, Args...>>(std::move(callable)));
    }
  }

  /// Runs a task on `rank` once its inputs are there, also if the result is dropped. It never
  /// waits. With `any_rank` the task runs where most of its input's bytes lie, or else where this
  /// rank has the fewest tasks under way.
  ///
  /// For a parameter `T` give a value, which is copied, or a `remote<T>`. For a `std::vector<T>`,
  /// a vector of those will do too. Throws `errc::invalid_rank` or `errc::closed`.
  remote<R> submit(int rank, detail::task_argument<detail::stored_t<Args>>... given) const {
    detail::submission whole{rank};
    (given.hand_over_inputs(whole), ...);
    whole.write_arguments = [all = std::make_shared<std::tuple<decltype(given)...>>(
                                 std::move(given)...)](detail::encoder& out) {
      std::apply([&](const auto&... each) { (each.write(out), ...); }, *all);
    };
    return remote<R>(detail::graph_handle::submit(definition_, std::move(whole)));
  }

 private:
  std::shared_ptr<detail::task_definition> definition_;
};

/// Tasks whose results feed tasks on any rank. Each rank of a group makes one, and defines the same
/// tasks in it, without waiting for the others. Any rank may submit.
///
/// The group's `quiesce` covers all tasks. Results end with the graph, so wait for that after the
/// last `get`. The destructor waits for the tasks that are running, and fails the others.
class task_graph {
 public:
  /// Its tasks run `where` they are placed. Throws `errc::duplicate_function` if the group has one.
  explicit task_graph(const group& members, placement where = {}) : handle_(members, where) {}

  /// Registers `callable` under `name`, for as long as the graph lives. Its arguments and its
  /// result are as for a remote function, and it may be a coroutine.
  template <class Callable>
  [[nodiscard]] auto define(const std::string& name, Callable callable,
                            task_options options = {}) const {
    return task_type<detail::signature_for<Callable>>(handle_, name, std::move(callable), options);
  }

 private:
  detail::graph_handle handle_;
};

}  // namespace parley
