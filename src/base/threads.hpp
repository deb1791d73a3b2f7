#pragma once

#include <sys/types.h>

#include <vector>

// Tells the program's threads from those of Parley and of the libraries that it uses.
namespace parley::detail {

/// The calling thread is Parley's own, for the rest of its life.
void note_own_thread();

/// The ids of this process's threads, rising. Empty if they cannot be listed.
std::vector<pid_t> list_threads();

/// The threads that have appeared since `earlier` are Parley's own too, if they block signals. CAF,
/// UCX and PMIx start theirs with the runtime, and say nothing of it.
void note_own_threads_since(const std::vector<pid_t>& earlier);

/// False only if no thread of the program but the calling one can start an operation.
bool may_other_threads_call();

/// Whether the process has one thread beside Parley's own. False if that cannot be told.
bool has_one_application_thread();

}  // namespace parley::detail
