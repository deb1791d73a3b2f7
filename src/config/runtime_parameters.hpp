#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "parley/component/parameter.hpp"

// The parameters of the control plane. They belong to no framework, so their names are complete.
namespace parley::detail::runtime_parameters {

inline const parameter<bool> explain{
    .name = "explain",
    .default_value = false,
    .help =
        "Print, as the job ends, what was selected, why, and the bytes that each path carried."};

inline const parameter<std::string> require{
    .name = "require",
    .default_value = "none",
    .help = "Fail at the start rather than send traffic between hosts over anything else.",
    .choices = {"none", "rdma", "infiniband"}};

inline const parameter<std::string> log_file{
    .name = "log.file",
    .default_value = {},
    .help = "The file that diagnostics are appended to; empty for standard error."};

inline const parameter<std::string> log_format{
    .name = "log.format",
    .default_value = "text",
    .help = "How diagnostics are written: as text, or as one JSON object a line.",
    .choices = {"text", "json"}};

inline const parameter<duration> probe_timeout{
    .name = "probe.timeout",
    .default_value = std::chrono::seconds{10},
    .help = "How long a component may take to say whether it can run; after that it has declined.",
    .minimum = std::chrono::milliseconds{1},
    .maximum = std::chrono::hours{24}};

inline const parameter<bool> probe_thorough{
    .name = "probe.thorough",
    .default_value = false,
    .help = "Also probe the components that the job does not need, as `parley explain` does."};

inline const parameter<duration> start_timeout{
    .name = "start.timeout",
    .default_value = std::chrono::minutes{5},
    .help = "How long a rank waits for the others at each step of the start.",
    .minimum = std::chrono::milliseconds{1},
    .maximum = std::chrono::hours{24}};

inline const parameter<bool> partition_watch{
    .name = "partition.watch",
    .default_value = true,
    .help =
        "Keep idle TCP connections between hosts, to notice when one is cut off or a rank dies."};

inline const parameter<duration> partition_timeout{
    .name = "partition.timeout",
    .default_value = std::chrono::seconds{10},
    .help = "How soon a host that no longer answers counts as lost.",
    .minimum = std::chrono::seconds{3},
    .maximum = std::chrono::hours{2}};

inline const parameter<std::string> hang_signal{
    .name = "hang.signal",
    .default_value = "none",
    .help = "The signal at which a rank reports what it is waiting for, and then goes on.",
    .choices = {"none", "SIGUSR1", "SIGUSR2", "SIGALRM", "SIGURG"}};

inline const parameter<std::string> counters_folder{
    .name = "counters.folder",
    .default_value = {},
    .help = "The folder in which each rank writes its counters as it ends; empty for none."};

// The default is odd, so that it does not keep step with a program that waits in a cycle.
inline const parameter<std::int64_t> counters_sampling{
    .name = "counters.sampling",
    .default_value = 61,
    .help = "One in so many waits is timed for the counters, or 0 for none. A trace times all.",
    .minimum = 0,
    .maximum = 1'000'000};

inline const parameter<std::string> trace_folder{
    .name = "trace.folder",
    .default_value = {},
    .help = "The folder in which each rank records its part of a trace; empty for none."};

inline const parameter<byte_count> trace_buffer{
    .name = "trace.buffer",
    .default_value = {std::size_t{32} << 20U},
    .help = "The most that one rank records. Later events are counted and dropped.",
    .minimum = byte_count{std::size_t{64} << 10U},
    .maximum = byte_count{std::size_t{4} << 30U}};

inline const parameter<std::string> shuffle{
    .name = "shuffle",
    .default_value = "off",
    .help = "Delay and reorder what has no promised order: a seed, `random` or `off`."};

inline const parameter<duration> shuffle_delay{
    .name = "shuffle_delay",
    .default_value = std::chrono::milliseconds{1},
    .help = "The longest delay under `shuffle`. The mean is a quarter of it.",
    .minimum = std::chrono::microseconds{1},
    .maximum = std::chrono::milliseconds{100}};

inline std::vector<any_parameter> all() {
  return {&explain,           &require,        &log_file,        &log_format,
          &probe_timeout,     &probe_thorough, &start_timeout,   &partition_watch,
          &partition_timeout, &hang_signal,    &counters_folder, &counters_sampling,
          &trace_folder,      &trace_buffer,   &shuffle,         &shuffle_delay};
}

}  // namespace parley::detail::runtime_parameters
