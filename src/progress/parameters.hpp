#pragma once

#include <vector>

#include "parley/component/parameter.hpp"

// What holds for every progress component.
namespace parley::detail::progress_parameters {

inline const parameter<std::int64_t> actors{
    .name = "progress.actors",
    .default_value = 0,
    .help = "The most progress actors of a rank, which then share its lanes; 0 for one each.",
    .minimum = 0,
    .maximum = 65};

inline const parameter<std::string> placement{
    .name = "progress.placement",
    .default_value = "any",
    .help = "Where progress actors run, seen from the thread that makes their lane.",
    .choices = {"any", "same_core", "sibling", "own_core", "device"}};

inline const parameter<std::int64_t> batch{
    .name = "progress.batch",
    .default_value = 1,
    .help = "How often a progress actor polls each time that it has taken a lane.",
    .minimum = 1,
    .maximum = 4096};

inline std::vector<any_parameter> all() { return {&actors, &placement, &batch}; }

}  // namespace parley::detail::progress_parameters
