#pragma once

#include <vector>

#include "parley/component/parameter.hpp"

// The parameters of remote functions. They belong to no framework, so their names are complete.
namespace parley::detail::function_parameters {

inline const parameter<byte_count> budget{
    .name = "function.budget",
    .default_value = {std::size_t{8} << 20U},
    .help =
        "The memory for one group's posts and calls that a rank has sent and that have not "
        "run; each target gets an equal share, from 1 KiB to 512 KiB.",
    .minimum = byte_count{std::size_t{1} << 10U}};

inline const parameter<duration> age{
    .name = "function.age",
    .default_value = std::chrono::microseconds{200},
    .help = "How long a batch may wait for more posts while the rank keeps posting.",
    .minimum = duration::zero(),
    .maximum = std::chrono::seconds{1}};

inline const parameter<byte_count> spill{
    .name = "function.spill",
    .default_value = {std::size_t{1} << 30U},
    .help =
        "The memory for one group's calls, and posts from inside functions, that wait for "
        "credit; beyond it the job fails."};

inline const parameter<byte_count> limit{
    .name = "function.limit",
    .default_value = {std::size_t{1} << 30U},
    .help =
        "The most that a function's arguments or its result may take, apart from vectors and "
        "strings that travel by themselves.",
    .minimum = byte_count{std::size_t{64} << 10U},
    .maximum = byte_count{std::size_t{2} << 30U}};

inline std::vector<any_parameter> all() { return {&budget, &age, &spill, &limit}; }

}  // namespace parley::detail::function_parameters
