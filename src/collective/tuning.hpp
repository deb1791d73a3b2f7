#pragma once

#include <cstdint>

#include "parley/component/job.hpp"
#include "parley/component/settings.hpp"
#include "parley/detail/collective_call.hpp"

namespace parley::detail {

class collective_algorithm;

enum class algorithm : std::uint8_t {
  automatic,
  flat,
  binomial,
  dissemination,
  recursive_doubling,
  rabenseifner,
  ring,
  bruck,
  pairwise,
};

enum class sharing : std::uint8_t { automatic, always, never };

/// What steers the choice of algorithms. It is the same on all ranks of a group.
struct collective_tuning {
  static collective_tuning from(const settings& config, const job& ranks);

  /// Whether that kind may go through a `shared_area`. A forced algorithm sends messages.
  [[nodiscard]] bool may_share(collective_kind kind) const noexcept {
    return (shared_kinds >> static_cast<unsigned>(kind) & 1U) != 0;
  }

  bool check;
  bool by_host;
  bool is_crowded;
  algorithm barrier, broadcast, reduce, allreduce, gather, scatter, allgather, alltoall,
      reduce_scatter;
  sharing shared_memory;
  std::uint16_t shared_kinds;
  const collective_algorithm* outside = nullptr;  ///< A component that is asked first.
};

/// The collectives of a group that may take the engine of shortcut.cpp.
struct short_ways {
  bool barrier = false;
  bool allreduce = false;
  bool alltoall = false;
};

}  // namespace parley::detail
