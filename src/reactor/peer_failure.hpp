#pragma once

#include <string>

#include "parley/detail/operation.hpp"

// Inside the library, a failure that a missing rank causes has that rank in its value. So it names
// the rank however many operations pass it on. Ranks are the job's.
namespace parley::detail {

constexpr errc loss_of(int rank) noexcept { return errc{-2 - 2 * rank}; }
constexpr errc departure_of(int rank) noexcept { return errc{-3 - 2 * rank}; }

constexpr bool is_peer_failure(errc code) noexcept { return code < thrown; }

/// What the program sees of an absence.
constexpr errc public_code(errc absence) noexcept {
  return static_cast<int>(absence) % 2 == 0 ? errc::rank_lost : errc::rank_left;
}

/// What the program sees of any failure but `thrown`.
error error_for(errc code, const std::string& cause = {});

}  // namespace parley::detail
