#pragma once

#include <cstdint>
#include <initializer_list>
#include <vector>

#include "base/hash.hpp"
#include "parley/component/job.hpp"

// Ranks show each other that they know the job's key, which never leaves them.
namespace parley::detail {

/// A MAC for one of these is worthless for another.
enum class mac_purpose : std::uint64_t {
  handover,
  detector_name,
  tcp_call,
  verbs_call,
  verbs_sequence,
  trace,
  process,
  fabric_packet,
  shuffle
};

/// What only a rank of this job can compute from `facts`.
inline std::uint64_t compute_mac(const job& ranks, mac_purpose purpose,
                                 std::initializer_list<std::int64_t> facts) {
  std::vector<std::uint64_t> words(facts.begin(), facts.end());
  words.push_back(static_cast<std::uint64_t>(purpose));
  return siphash(ranks.key, words);
}

/// The number by which all jobs know that rank. The 24 low bits are its rank in its own job.
inline std::uint64_t process_of(const job& ranks, int rank) {
  const auto index = static_cast<std::size_t>(rank);
  return ranks.is_joint() ? ranks.processes[index]
                          : compute_mac(ranks, mac_purpose::process, {}) << 24U | index;
}

}  // namespace parley::detail
