#pragma once

#include <vector>

#include "harness/series.hpp"
#include "harness/session.hpp"
#include "harness/workloads.hpp"

namespace parley::bench {

/// What the machine does with no library in the way: `cache-line` and `socket` are one-way times
/// between the ranks, and `memcpy` is one core's speed. The ordered size is that of a socket's
/// message. What the ranks cannot do is left out, with a note.
std::vector<series> limits(session& pair, const order& asked);

/// The nanoseconds of a bare copy into shared memory, which is the floor of a put.
std::vector<sample> shared_copy(session& pair, const order& asked);

}  // namespace parley::bench
