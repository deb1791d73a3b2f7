#include "progress/progress.hpp"

#include "core/lane.hpp"

namespace parley::detail {

using namespace std::chrono_literals;

wait_policy wait_policy_for(const job& ranks, duration budget) {
  // Where ranks take turns on a CPU, the one that is awaited may need this very CPU.
  if (ranks.cpus_per_rank < 1) return {.yield = std::min<duration>(budget, 200us)};
  const duration spin = std::min<duration>(budget, 50us);
  return {.spin = spin, .yield = budget - spin};
}

}  // namespace parley::detail
