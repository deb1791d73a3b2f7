#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "parley/runtime.hpp"
#include "parley/window.hpp"

// For bindings to other interfaces and languages, which learn types and sizes only as they run.
// Parley's MPI library is built on it. This may still change.
namespace parley::experimental {

using detail::access;
using detail::access_kind;
using detail::arithmetic;
using detail::arithmetic_of;
using detail::attachment;
using detail::buffer_view;
using detail::builtin;
using detail::builtin_reduction;
using detail::collective_call;
using detail::collective_kind;
using detail::completion;
using detail::const_buffer_view;
using detail::copy_mapped;
using detail::count_access;
using detail::fold_function;
using detail::lock_kind;
using detail::lock_mode;
using detail::memory_kind;
using detail::number_kind;
using detail::number_kind_of;
using detail::operation;
using detail::reduction;
using detail::window_core;

/// A future without its type, which can be asked any number of times. Dropping it never waits, and
/// the operation goes on, so the program must keep its buffers by other means. A failure that
/// nobody has asked for then ends the job.
class [[nodiscard]] pending {
 public:
  /// Has succeeded.
  pending() = default;
  explicit pending(operation* started) noexcept : base_(started, detail::hold::owning) {}

  template <class T>
  pending(future<T>&& started) noexcept : base_(std::move(detail::future_access::base(started))) {
    base_.detach();
  }

  /// Whether it succeeded at once, and has no `received`.
  [[nodiscard]] bool is_empty() const noexcept { return base_.state() == nullptr; }
  [[nodiscard]] bool done() const noexcept { return base_.pending() == nullptr; }

  // These run user code, as `future::get` does.

  /// Advances transfers unless it is done, and says whether it is.
  bool poll() const;  // NOLINT(modernize-use-nodiscard)

  void wait() const {
    if (!done()) base_.wait();
  }

  static void wait_for_any(std::span<const pending* const> some);

  /// Waits, and throws any failure.
  void finish() const {
    wait();
    if (failure() != errc{}) detail::future_base::throw_failure(*base_.state());
  }

  /// As `future::cancel`.
  bool cancel() const { return !done() && base_.cancel(); }  // NOLINT(modernize-use-nodiscard)

  /// Asks the target of a send to drop it, unless a receive has matched it. The result fails with
  /// `errc::cancelled` if it has been dropped. The send itself then succeeds. For a send to
  /// oneself both have happened when this returns.
  pending retract() const;

  /// For `then` and `when_all`.
  future<void> as_future() && {
    future<void> whole(nullptr, detail::hold::owning);
    if (!is_empty()) detail::future_access::base(whole) = std::move(base_);
    return whole;
  }

  /// Receives as `group::receive` does, from a valid source and tag. It is empty, or an earlier
  /// such receive that has succeeded, whose operation then serves again.
  void receive_again(const group& members, int source, std::span<std::byte> buffer, tag label);

  /// Whether it is done, has succeeded and is not empty.
  [[nodiscard]] bool has_result() const noexcept {
    return !is_empty() && base_.state()->done() && base_.state()->failure == errc{};
  }

  // Once it is done.

  [[nodiscard]] errc failure() const noexcept {
    if (is_empty() || base_.state()->failure == errc{}) return {};
    base_.excuse_failure();
    return base_.state()->failure;
  }
  [[nodiscard]] const envelope& received() const noexcept { return base_.state()->received; }

 private:
  [[gnu::noinline]] void receive_again_slowly(const group& members, int source,
                                              std::span<std::byte> buffer, tag label);

  detail::future_base base_;
};

/// This process's runtime, or null.
runtime* current_runtime() noexcept;

/// Ends the job, or without a runtime this process. Prints `reason` as an error unless it is empty.
[[noreturn]] void abort(int status, std::string code, std::string reason);

/// Advances the group's lane once. On a crowded host it offers the CPU to others if nothing
/// happened.
void poll(const group& members);

/// Runs the user code that is due, as a wait would, and costs next to nothing if there is none.
void run_due_code(const group& members);

/// While this is set, the program's other threads start no operation while one of them waits, as
/// MPI's lower thread levels promise.
void set_calls_serialised(bool are_serialised) noexcept;

/// The text of an exception. It names the process's limit, if one is the cause.
std::string cause_of(const std::exception& caught);

/// Names a process, alike in all jobs. Those of one job follow each other in the order of the
/// ranks.
using process_id = std::uint64_t;

/// By rank.
std::vector<process_id> processes_of(const group& members);

/// A parameter, as `parley info` lists it.
struct parameter_facts {
  std::string name;
  std::string_view type;  ///< `boolean`, `integer`, `size`, `duration`, `text` or `list`.
  std::string help;
  std::string value;  ///< As a user would write it.
};

/// Those of the runtime, or else as they would be if it started now with `chosen`. Throws
/// `errc::invalid_setting`.
std::vector<parameter_facts> parameters(const options& chosen);

// An operation keeps the layout of its view.

/// `keeper`, which may be null, lives as long as the operation.
pending send(const group& members, int destination, const const_buffer_view& data, tag label,
             std::unique_ptr<attachment> keeper = nullptr);

/// The same, but done only once a receive has matched it.
pending send_synchronously(const group& members, int destination, const const_buffer_view& data,
                           tag label);

pending receive(const group& members, int source, const buffer_view& buffer, tag label);

/// A group has these beside the channel of the program's messages, and each matches only its own.
enum class side_channel : std::uint8_t { offers, parts };

/// As `send` and `receive`, but with a valid rank and tag, and no wildcard.
pending send(const group& members, side_channel way, int destination, const const_buffer_view& data,
             tag label, std::unique_ptr<attachment> keeper = nullptr);
pending receive(const group& members, side_channel way, int source, const buffer_view& buffer,
                tag label);

/// Into the room that `storage` makes, which lives as long as the operation.
pending receive(const group& members, side_channel way, int source,
                std::unique_ptr<attachment> storage, tag label);

/// Copies all of `from` to the start of `to`. Either or both are on a device.
pending copy_with_device(const buffer_view& to, const const_buffer_view& from);

/// Polls as `poll` does, unless a probe would be done at once. Returns whether one now would be.
/// `source` and `label` are valid.
bool may_have_message(const group& members, int source, tag label);

/// A probe that sets its message aside under `number`, where only `receive_claimed` finds it.
/// No two messages of a rank may have one number at once.
pending claim(const group& members, int source, tag label, int number);

pending receive_claimed(const group& members, int source, int number, const buffer_view& buffer);

pending start(const group& members, collective_call&& call);

/// The same, but it waits and throws any failure. A user's operation runs on the calling thread as
/// soon as its operands are there, and not as a continuation.
void run(const group& members, collective_call&& call);

}  // namespace parley::experimental
