#pragma once

#include <atomic>
#include <cstddef>
#include <exception>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "parley/error.hpp"
#include "parley/message.hpp"

namespace parley::detail {

class future_base;
class lane;
class operation;
class stop_plan;

/// Gives small objects their memory from a per-thread cache, so that a message does not allocate.
struct pooled {
  static void* operator new(std::size_t size);  // NOLINT(misc-new-delete-overloads): sized below
  static void operator delete(void* block, std::size_t size) noexcept;
  static void* operator new(std::size_t size, std::align_val_t alignment) {
    return ::operator new(size, alignment);
  }
  static void operator delete(void* block, std::align_val_t alignment) noexcept {
    ::operator delete(block, alignment);
  }
};

/// What an operation owns: a buffer that was moved in, or a result. Never destroyed while a lane
/// is held, since its destructor is user code.
class attachment : public pooled {
 public:
  virtual ~attachment() = default;

  /// Gives a receive room for a message of `bytes`. Less room truncates. May throw `bad_alloc`.
  virtual std::span<std::byte> make_room(std::size_t /*bytes*/) { return {}; }

  /// Runs after a successful transfer, before the future is ready, and may still fail it.
  virtual errc finish(const envelope& /*received*/) noexcept { return {}; }

  /// Runs in the `get` of a `future<void>` that has succeeded, and may still throw.
  virtual void conclude() {}
};

/// Is told when an operation completes, with its lane held.
class observer {
 public:
  virtual void on_complete(operation& finished) noexcept = 0;

  /// What the operations that it follows are steps of, for a report. Null if it does not say.
  [[nodiscard]] virtual const char* purpose() const noexcept { return nullptr; }

 protected:
  ~observer() = default;
};

/// What an operation is waiting for, in a trace. The views hold while its lane is held.
struct wait_cause {
  std::string_view what = "future";
  int peer = any_rank;  ///< A rank of the job, if it depends on just one.
  int tag = -1;
  std::string_view function = {};  ///< Of a call.
};

/// Marks a failure whose `exception` says the rest; nobody sees the value.
inline constexpr errc thrown{-1};

/// The state behind a future. Whoever started it owns it, and deletes it only once it is done.
/// Until then the lock of `home` guards every field; afterwards they are the owner's alone.
class operation : public pooled {
 public:
  explicit operation(lane* owner) noexcept : home(owner) {}
  operation(const operation&) = delete;
  operation& operator=(const operation&) = delete;
  virtual ~operation() = default;

  /// Completes it with `errc::cancelled` if it waits for no other future and has not taken effect.
  /// Lane held.
  virtual bool cancel() noexcept { return false; }

  /// The future is going away. Returns false if waiting for the end would deadlock. Lane held.
  virtual bool abandon() noexcept {
    cancel();
    return true;
  }

  /// Tells `plan` how to leave things as if it had never started, or returns false. It may be done
  /// already, but has not failed. Lane held.
  virtual bool plan_stop(stop_plan& /*plan*/) noexcept { return false; }

  /// If `has_sources`: moves the futures that it owns to `taken`. It is done, and about to be
  /// deleted. Without the lane.
  virtual void give_up_sources(std::vector<future_base>& /*taken*/) noexcept {}

  /// If `is_watched`: the future has told its consumer that it is ready. Without the lane.
  virtual void on_seen() noexcept {}

  /// It is not done. `depth` is how many operations wait for it in a row. Lane held.
  [[nodiscard]] virtual wait_cause describe(int /*depth*/) const noexcept { return {}; }

  // Pairs with the release in `lane::complete`: a true result shows the outcome and the buffer.
  [[nodiscard]] bool done() const noexcept { return finished.load(std::memory_order_acquire); }

  std::atomic<bool> finished{false};
  bool awaited = false;  ///< A thread sleeps until this completes.
  /// Though it gives no value, something is lost if nobody learns that it has succeeded.
  bool has_effect = false;
  // Only its owner touches these three, and needs no lane.
  bool is_watched : 1 = false;
  bool has_sources : 1 = false;
  bool needs_user_code : 1 = false;  ///< It may not end unless this rank runs some.
  errc failure{};                    ///< Zero for success.
  lane* home;
  observer* follower = nullptr;
  envelope received;  ///< For receives and probes.
  std::unique_ptr<attachment> attached;
  std::exception_ptr exception;  ///< Thrown in place of a plain `error(failure)`, if set.
};

}  // namespace parley::detail
