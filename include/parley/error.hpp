#pragma once

#include <string>
#include <system_error>

namespace parley {

/// Why an operation failed. Values never change; later releases add more.
enum class errc {
  invalid_rank = 1,     ///< The rank is not in the group.
  invalid_tag,          ///< The tag is negative, or `any_tag` was given to a send.
  truncated,            ///< The message is larger than the receive buffer.
  size_mismatch,        ///< The message is not a whole number of the receiver's elements.
  cancelled,            ///< `cancel` stopped the operation.
  would_block,          ///< A function, continuation or task tried to wait.
  no_state,             ///< The future is empty: default-constructed, moved from or consumed.
  out_of_memory,        ///< There is no memory for a message of unknown size.
  closed,               ///< The runtime has ended, or this is a forked child.
  invalid_setting,      ///< A parameter has an unknown name or a bad value.
  start_failed,         ///< The job could not start.
  already_running,      ///< This process cannot have another runtime.
  transfer_failed,      ///< The network could not carry the message.
  invalid_argument,     ///< The arguments of a call do not fit each other.
  collective_mismatch,  ///< The ranks disagree about a collective, or it failed on another rank.
  too_many_groups,      ///< A rank is in as many groups as it can be.
  out_of_range,         ///< The access lies outside the target's part of the window, or an array.
  window_failed,        ///< The window could not be made.
  timed_out,            ///< The time that `within` gave has passed.
  broken_promise,       ///< The promise was destroyed without a result.
  function_threw,       ///< The remote function threw an exception.
  no_such_function,     ///< The target has not registered the name, and no longer can.
  signature_mismatch,   ///< Two ranks have registered one name with different types.
  duplicate_function,   ///< The name is registered in this group already.
  too_large,            ///< The arguments or the result of a function exceed `function.limit`.
  rank_lost,            ///< A rank that the operation depends on has died or is cut off.
  rank_left,            ///< A rank that the operation waits for has ended its runtime.
  lane_failed,          ///< The lane could not be made.
  device_failed,        ///< A GPU's memory, stream or event cannot be used.
  no_such_key,          ///< The collection or container has nothing under that key.
  duplicate_key,        ///< The collection has an object with that key already.
  object_busy,          ///< A method is suspended, or objects are being moved or saved.
  checkpoint_failed,    ///< A checkpoint could not be written, or cannot be restored.
};

/// The category of all `errc` values.
const std::error_category& error_category() noexcept;

/// Lets an `errc` compare with a `std::error_code`.
inline std::error_code make_error_code(errc code) noexcept {
  return {static_cast<int>(code), error_category()};
}

/// What Parley throws. `code()` compares equal to an `errc`, and `what()` names the cause.
class error : public std::system_error {
 public:
  /// With only the code's own text.
  explicit error(errc code) : std::system_error(make_error_code(code)) {}
  /// `what()` begins with `cause`.
  error(errc code, const std::string& cause) : std::system_error(make_error_code(code), cause) {}
};

/// The failure of a call on its target. `what()` names the function, the rank and the cause.
class remote_error : public error {
 public:
  /// For Parley's own use.
  remote_error(errc code, const std::string& cause, int target)
      : error(code, cause), rank_(target) {}

  /// The target, in the function's group.
  [[nodiscard]] int rank() const noexcept { return rank_; }

 private:
  int rank_;
};

}  // namespace parley

/// \cond
template <>
struct std::is_error_code_enum<parley::errc> : std::true_type {};
/// \endcond
