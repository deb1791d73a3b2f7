#pragma once

#include <cstdint>

#include "parley/component/job.hpp"
#include "parley/component/settings.hpp"

namespace parley::detail {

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

/// What steers the choice of algorithms. It is the same on all ranks of a group.
struct collective_tuning {
  static collective_tuning from(const settings& config, const job& ranks);

  bool check;
  bool by_host;
  bool is_crowded;
  algorithm barrier, broadcast, reduce, allreduce, gather, scatter, allgather, alltoall,
      reduce_scatter;
};

/// The collectives of a group that may take the engine of shortcut.cpp.
struct short_ways {
  bool barrier = false;
  bool allreduce = false;
  bool alltoall = false;
};

}  // namespace parley::detail
