#pragma once

#include <span>
#include <type_traits>
#include <typeinfo>

#include "parley/detail/operation.hpp"
#include "parley/placement.hpp"

namespace parley::detail {

class activity;
class future_base;

/// How a trace names some user code. At most one of these is set.
struct code_name {
  const char* text = nullptr;
  const std::type_info* type = nullptr;
  const void* function = nullptr;
};

template <class Callable>
code_name name_of_code([[maybe_unused]] const Callable& code) noexcept {
  if constexpr (std::is_function_v<std::remove_pointer_t<Callable>>) {
    return {.function = reinterpret_cast<const void*>(code)};
  } else {
    return {.type = &typeid(Callable)};
  }
}

/// User code that waits for its turn. It gets one of the two calls, without the lane.
class runnable {
 public:
  virtual void run() noexcept = 0;

  /// The runtime is ending, so the code will not run.
  virtual void discard() noexcept = 0;

  /// Empty if what it runs names itself.
  [[nodiscard]] virtual code_name name() const noexcept { return {}; }

 protected:
  ~runnable() = default;
};

/// Keeps a group's `quiesce` from completing, for as long as it lives.
class activity_hold {
 public:
  activity_hold() = default;
  explicit activity_hold(activity* held) noexcept;
  activity_hold(const activity_hold&) = delete;
  activity_hold& operator=(const activity_hold&) = delete;

  /// Without the lane.
  ~activity_hold();

  /// The activity of the function or task that the calling thread is inside, if any.
  static activity* current() noexcept;

  [[nodiscard]] activity* get() const noexcept { return held_; }

  /// Lets go before the destructor does. `held` need not be the activity's lane.
  void release_with(const lane& held) noexcept;

 private:
  activity* held_ = nullptr;
};

/// Where the calling thread's user code was placed.
placement current_placement() noexcept;

/// User code that becomes due when some futures are ready. They stay with their owner.
class reaction : public runnable, private observer {
 protected:
  ~reaction() = default;

  /// It may have run, on another thread, before this returns. `scope` is the activity that its code
  /// belongs to. Throws `errc::no_state` or `errc::closed`, and then has not started.
  void start(std::span<const future_base* const> sources, placement where, activity* scope);

  virtual void react() noexcept = 0;

 private:
  void start_spread(std::span<const future_base* const> sources, lane& last);
  void run() noexcept final;
  void on_complete(operation& source) noexcept final;

  int pending_ = 0;  // the lane guards it, unless the futures are spread over several
  bool is_spread_ = false;
  placement where_;
  activity* scope_ = nullptr;
};

}  // namespace parley::detail
