#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "parley/component/job.hpp"

namespace parley::detail::tcp {

/// What the two ends say before any frame: a challenge, a call and an answer. Each of the last two
/// proves that its sender knows the job's key, for this connection alone. That keeps out other jobs
/// and strangers; it is no defence against someone who can change the traffic.
struct greeting {
  enum class purpose : std::uint32_t {
    challenge,  ///< From the rank that accepts. It has only a nonce.
    call,       ///< From the rank that connects. The others are answers.
    welcome,    ///< Frames follow.
    crossed,    ///< Both ranks called at once, and the other connection is the one that stays.
    refusal,    ///< The call failed `fault_in`. It has nothing else.
  };

  // These two keep their place in every version.
  std::uint64_t magic;
  std::int32_t version;

  purpose kind;
  std::int32_t from;
  std::int32_t to;
  std::int64_t nonce;
  std::uint64_t mac;  ///< A keyed hash of the other fields, and of the other end's nonce.
};

/// A challenge or a refusal.
greeting make_greeting(greeting::purpose kind);

/// A call or another answer, in reply to `heard`.
greeting make_greeting(const job& ranks, greeting::purpose kind, int to, const greeting& heard);

// These say what is wrong, as a clause about the sender.

std::optional<std::string> fault_in_challenge(const greeting& heard);

/// Why `heard` is not another rank's reply to what this one `said`.
std::optional<std::string> fault_in(const greeting& heard, const job& ranks, const greeting& said);

}  // namespace parley::detail::tcp
