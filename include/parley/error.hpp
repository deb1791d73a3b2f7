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
  would_block,          ///< A continuation tried to wait.
  no_state,             ///< The future is empty: default-constructed, moved from or consumed.
  out_of_memory,        ///< There is no memory for a message of unknown size.
  closed,               ///< The runtime has ended.
  invalid_setting,      ///< A parameter has an unknown name or a bad value.
  start_failed,         ///< The job could not start.
  already_running,      ///< This process cannot have another runtime.
  transfer_failed,      ///< The network could not carry the message.
  invalid_argument,     ///< The arguments of a call do not fit each other.
  collective_mismatch,  ///< The ranks disagree about a collective, or it failed on another rank.
  too_many_groups,      ///< A rank is in as many groups as it can be.
  out_of_range,         ///< The access lies outside the target's part of the window.
  window_failed,        ///< The window could not be made.
};

/// The category of all `errc` values.
const std::error_category& error_category() noexcept;

inline std::error_code make_error_code(errc code) noexcept {
  return {static_cast<int>(code), error_category()};
}

/// What Parley throws. `code()` compares equal to an `errc`, and `what()` names the cause.
class error : public std::system_error {
 public:
  explicit error(errc code) : std::system_error(make_error_code(code)) {}
  error(errc code, const std::string& cause) : std::system_error(make_error_code(code), cause) {}
};

}  // namespace parley

template <>
struct std::is_error_code_enum<parley::errc> : std::true_type {};
