#pragma once

#include "parley/component/parameter.hpp"

// Of the `memory` framework as a whole.
namespace parley::detail::memory_parameters {

inline const parameter<std::string> sharing{
    .name = "memory.sharing",
    .default_value = "device",
    .help =
        "What the ranks of a host share for transfers between GPU buffers: their `device` memory, "
        "only `pinned` host memory, or `nothing`, as between hosts.",
    .choices = {"device", "pinned", "nothing"}};

inline const parameter<std::int64_t> mappings{
    .name = "memory.mappings",
    .default_value = 64,
    .help = "How many of other ranks' GPU allocations a lane keeps mapped for later transfers.",
    .minimum = 0,
    .maximum = 1 << 20};

inline const parameter<byte_count> mapped_size{
    .name = "memory.mapped_size",
    .default_value = {std::size_t{8} << 30U},
    .help = "How large those allocations may be in all."};

inline const parameter<byte_count> staging{
    .name = "memory.staging",
    .default_value = {std::size_t{16} << 20U},
    .help = "The pinned host memory of the pipeline, for each direction, lane and GPU.",
    .minimum = byte_count{std::size_t{1} << 20U},
    .maximum = byte_count{std::size_t{1} << 30U}};

inline const parameter<bool> through_ucx{
    .name = "memory.through_ucx",
    .default_value = true,
    .help = "Between hosts, give long GPU buffers to UCX itself if it supports CUDA."};

inline std::vector<any_parameter> all() {
  return {&sharing, &mappings, &mapped_size, &staging, &through_ucx};
}

}  // namespace parley::detail::memory_parameters
