#include "collective/tuning.hpp"

#include <algorithm>
#include <array>

#include "collective/parameters.hpp"

namespace parley::detail {
namespace {

std::uint16_t unforced_kinds(const collective_tuning& tuning) noexcept {
  using enum collective_kind;
  unsigned kinds = 0;
  for (const auto& [kind, chosen] : {std::pair{barrier, tuning.barrier},
                                     {broadcast, tuning.broadcast},
                                     {reduce, tuning.reduce},
                                     {allreduce, tuning.allreduce},
                                     {scan, algorithm::automatic},
                                     {exclusive_scan, algorithm::automatic},
                                     {gather, tuning.gather},
                                     {scatter, tuning.scatter},
                                     {allgather, tuning.allgather},
                                     {alltoall, tuning.alltoall},
                                     {reduce_scatter, tuning.reduce_scatter}}) {
    if (chosen == algorithm::automatic) kinds |= 1U << static_cast<unsigned>(kind);
  }
  return static_cast<std::uint16_t>(kinds);
}

}  // namespace

collective_tuning collective_tuning::from(const settings& config, const job& ranks) {
  const auto chosen = [&](const parameter<std::string>& declared) {
    constexpr std::array<std::string_view, 9> names{
        // in the order of `algorithm`
        "auto",         "flat", "binomial", "dissemination", "recursive_doubling",
        "rabenseifner", "ring", "bruck",    "pairwise"};
    return static_cast<algorithm>(std::ranges::find(names, config[declared]) - names.begin());
  };
  namespace declared = collective_parameters;
  const std::string& shares = config[declared::shared_memory];
  collective_tuning made{.check = config[declared::check],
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
                         .reduce_scatter = chosen(declared::reduce_scatter),
                         .shared_memory = shares == "auto"     ? sharing::automatic
                                          : shares == "always" ? sharing::always
                                                               : sharing::never};
  if (!made.check && made.shared_memory != sharing::never) made.shared_kinds = unforced_kinds(made);
  return made;
}

}  // namespace parley::detail
