#pragma once

#include <string>
#include <vector>

#include "parley/component/parameter.hpp"

// The parameters of collectives. They belong to no component, so their names are complete. All
// ranks of a job must have the same values.
namespace parley::detail::collective_parameters {

inline const parameter<bool> check{
    .name = "check",
    .default_value = false,
    .help =
        "Compare the ranks' arguments before each collective, and fail it if they disagree. "
        "Run the functions that are due in every post."};

inline const parameter<bool> by_host{
    .name = "collective.by_host",
    .default_value = true,
    .help = "Work within each host first, so that only one rank of it talks to other hosts."};

inline const parameter<std::string> shared_memory{
    .name = "collective.shared_memory",
    .default_value = "auto",
    .help =
        "Whether a group within one host passes its collectives through memory that all its ranks "
        "map, in place of messages.",
    .choices = {"auto", "always", "never"}};

inline const parameter<std::string> barrier{.name = "collective.barrier",
                                            .default_value = "auto",
                                            .help = "The algorithm of barriers.",
                                            .choices = {"auto", "dissemination", "flat"}};

inline const parameter<std::string> broadcast{.name = "collective.broadcast",
                                              .default_value = "auto",
                                              .help = "The algorithm of broadcasts.",
                                              .choices = {"auto", "binomial", "flat", "ring"}};

inline const parameter<std::string> reduce{.name = "collective.reduce",
                                           .default_value = "auto",
                                           .help = "The algorithm of reductions to one rank.",
                                           .choices = {"auto", "binomial", "flat", "rabenseifner"}};

inline const parameter<std::string> allreduce{
    .name = "collective.allreduce",
    .default_value = "auto",
    .help = "The algorithm of allreduce. A user's operation takes `rabenseifner` for `ring`.",
    .choices = {"auto", "recursive_doubling", "flat", "rabenseifner", "ring"}};

inline const parameter<std::string> gather{
    .name = "collective.gather",
    .default_value = "auto",
    .help = "The algorithm of gather. A list of parts always takes `flat`.",
    .choices = {"auto", "binomial", "flat"}};

inline const parameter<std::string> scatter{
    .name = "collective.scatter",
    .default_value = "auto",
    .help = "The algorithm of scatter. A list of parts always takes `flat`.",
    .choices = {"auto", "binomial", "flat"}};

inline const parameter<std::string> allgather{
    .name = "collective.allgather",
    .default_value = "auto",
    .help = "The algorithm of allgather. A list of parts takes `bruck` for `flat`.",
    .choices = {"auto", "bruck", "flat", "ring"}};

inline const parameter<std::string> alltoall{
    .name = "collective.alltoall",
    .default_value = "auto",
    .help = "The algorithm of alltoall. A list of parts always takes `pairwise`.",
    .choices = {"auto", "bruck", "pairwise"}};

inline const parameter<std::string> reduce_scatter{
    .name = "collective.reduce_scatter",
    .default_value = "auto",
    .help = "The algorithm of reduce-scatter. A user's operation takes `pairwise` for `ring`.",
    .choices = {"auto", "binomial", "flat", "pairwise", "ring"}};

/// All but `check`.
inline std::vector<any_parameter> of_framework() {
  return {&by_host, &shared_memory, &barrier,   &broadcast, &reduce,        &allreduce,
          &gather,  &scatter,       &allgather, &alltoall,  &reduce_scatter};
}

}  // namespace parley::detail::collective_parameters
