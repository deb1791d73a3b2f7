#pragma once

#include "parley/detail/future_base.hpp"

// Passing an operation's outcome on.
namespace parley::detail {

/// What the program would see: the code of a `parley::error`, or `thrown` for another exception.
errc code_of(const std::exception_ptr& cause) noexcept;
errc code_of(const operation& ended) noexcept;

/// Moves the outcome of `source`, which is done and has an operation, into `heir`. Returns the
/// failure for `heir` to complete with. The lane of `heir` is held.
errc move_outcome(const future_base& source, operation& heir) noexcept;

/// `lane::complete` for an operation that follows others. Its follower may be of that kind too, and
/// so on for longer than the stack allows. So past some depth it is completed only as the outermost
/// such call returns, with the lane still held.
void complete_in_chain(operation& ended, errc failure) noexcept;

}  // namespace parley::detail
