#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "core/job.hpp"

namespace parley::detail::tcp {

/// The first bytes in each direction of a connection. It keeps out other jobs and stray programs;
/// it is no defence against someone who can read and change the traffic.
struct greeting {
  enum class purpose : std::uint32_t {
    call,     ///< From the rank that connects. The others are answers.
    welcome,  ///< Frames follow.
    crossed,  ///< Both ranks called at once, and the other connection is the one that stays.
    refusal,  ///< The call failed `fault_in`. It carries no proof.
  };

  // These two keep their place in every version.
  std::uint64_t magic;
  std::int32_t version;

  purpose kind;
  std::int32_t from;
  std::int32_t to;
  std::uint64_t proof;  ///< Of knowing `job::key`: a keyed hash of the other fields.
};

greeting make_greeting(const job& ranks, greeting::purpose kind, int to);

/// Why `heard` is not from another rank of this job to this one, as a clause about its sender.
std::optional<std::string> fault_in(const greeting& heard, const job& ranks);

/// SipHash-2-4 of the little-endian bytes of `words`.
std::uint64_t siphash(const std::array<std::uint64_t, 2>& key,
                      std::span<const std::uint64_t> words);

}  // namespace parley::detail::tcp
