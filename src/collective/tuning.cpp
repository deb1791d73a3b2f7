#include "collective/tuning.hpp"

#include <algorithm>
#include <array>

#include "collective/parameters.hpp"

namespace parley::detail {

collective_tuning collective_tuning::from(const settings& config, const job& ranks) {
  const auto chosen = [&](const parameter<std::string>& declared) {
    constexpr std::array<std::string_view, 9> names{
        // in the order of `algorithm`
        "auto",         "flat", "binomial", "dissemination", "recursive_doubling",
        "rabenseifner", "ring", "bruck",    "pairwise"};
    return static_cast<algorithm>(std::ranges::find(names, config[declared]) - names.begin());
  };
  namespace declared = collective_parameters;
  return {.check = config[declared::check],
          .by_host = config[declared::by_host],
          .is_crowded = ranks.is_crowded,
          .barrier = chosen(declared::barrier),
          .broadcast = chosen(declared::broadcast),
          .reduce = chosen(declared::reduce),
          .allreduce = chosen(declared::allreduce),
          .gather = chosen(declared::gather),
          .scatter = chosen(declared::scatter),
          .allgather = chosen(declared::allgather),
          .alltoall = chosen(declared::alltoall),
          .reduce_scatter = chosen(declared::reduce_scatter)};
}

}  // namespace parley::detail
