#include "parley/component/progress.hpp"

#include "parley/component/lane.hpp"

namespace parley::detail {

using namespace std::chrono_literals;

wait_policy wait_policy_for(const job& ranks, duration budget) {
  // Where ranks take turns on a CPU, the one that is awaited may need this very CPU.
  if (ranks.cpus_per_rank < 1)
    return {.yield = std::min<duration>(budget, 200us), .has_one_cpu = true};
  const duration spin = std::min<duration>(budget, 50us);
  return {.spin = spin, .yield = budget - spin, .has_one_cpu = ranks.cpus_per_rank < 2};
}

}  // namespace parley::detail
