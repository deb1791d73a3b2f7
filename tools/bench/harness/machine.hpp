#pragma once

#include <sched.h>

#include <string>
#include <vector>

#include "harness/clock.hpp"

namespace parley::bench {

/// The CPUs that the calling thread may run on.
cpu_set_t allowed_cpus();

/// The first allowed CPU of each core.
std::vector<int> allowed_cores();

/// Confines the calling thread, and what it starts, to `cpus`.
void confine_to(const std::vector<int>& cpus);

/// What all threads of this process have used.
seconds processor_time();

/// What the calling thread has used.
seconds thread_time();

/// The processor, its usable cores and the kernel, in a few words.
std::string describe_machine();

/// The most memory that this process has had resident, shared pages included.
double peak_resident_mib();

}  // namespace parley::bench
