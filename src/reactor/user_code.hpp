#pragma once

#include <exception>
#include <string>
#include <utility>

#include "parley/detail/runnable.hpp"

namespace parley::detail {

class continuation;
class promise_base;

/// Runs user code somewhere other than on the application's threads.
class executor {
 public:
  explicit executor(lane& owner) noexcept : home(owner) {}
  virtual ~executor() = default;

  /// With `home` held. Those of one priority start in order.
  virtual void submit(runnable& due, priority level) noexcept = 0;

  /// The same with another lane held.
  virtual void submit_from_afar(runnable& due, priority level) noexcept;

  /// Whether it may run several at once.
  [[nodiscard]] virtual bool is_concurrent() const noexcept { return false; }

  lane& home;
};

/// The user code that Parley is running on a thread.
struct running_code {
  const void* what = nullptr;  ///< Null if there is none, so that the thread may block.
  placement where;
  activity* scope = nullptr;              ///< That which the coroutines that it starts belong to.
  const std::string* function = nullptr;  ///< Its name, if it is a remote function.
  const continuation* step = nullptr;     ///< If it is one.
  promise_base* task = nullptr;           ///< Of the innermost coroutine.
  bool is_held = false;                   ///< Inside a `hold_functions`.
  bool is_stopped = false;                ///< It is a coroutine whose wait has been cancelled.

  /// Whether the thread may run the user code that is due on the application.
  [[nodiscard]] bool may_serve() const noexcept { return what == nullptr && !is_held; }
};

[[gnu::tls_model("initial-exec")]] extern constinit thread_local running_code this_code;

/// Sets `this_code` for a scope.
class code_frame {
 public:
  explicit code_frame(running_code inner) noexcept : outer_(std::exchange(this_code, inner)) {}
  code_frame(const code_frame&) = delete;
  code_frame& operator=(const code_frame&) = delete;
  ~code_frame() { this_code = outer_; }

 private:
  running_code outer_;
};

/// Throws `errc::would_block` if the calling thread is inside user code that Parley runs.
void require_free_thread(const char* remedy);

/// `function 'NAME'`. The library's own functions have names such as `collection 'NAME'`, which
/// stay.
std::string title_of(const std::string& function);

/// What an exception of any type says.
std::string text_of(const std::exception_ptr& cause);

}  // namespace parley::detail
