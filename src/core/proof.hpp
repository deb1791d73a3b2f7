#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <span>

#include "parley/component/job.hpp"

// Ranks show each other that they know the job's key, which never leaves them.
namespace parley::detail {

/// A proof for one of these is worthless for another.
enum class proof_of : std::uint64_t {
  handover,
  lookout_name,
  tcp_call,
  verbs_call,
  verbs_sequence,
  trace
};

/// What only a rank of this job can compute from `facts`.
std::uint64_t prove(const job& ranks, proof_of purpose, std::initializer_list<std::int64_t> facts);

/// From the kernel's generator. Throws `std::system_error`.
std::uint64_t random_word();

/// SipHash-2-4 of the little-endian bytes of `words`.
std::uint64_t siphash(const std::array<std::uint64_t, 2>& key,
                      std::span<const std::uint64_t> words);

}  // namespace parley::detail
