#pragma once

#include <functional>

// A forked child has none of the runtime's threads, any lock may be held for good there, and the
// connections are its parent's. `system`, `popen` and `posix_spawn` run none of this.
namespace parley::detail {

/// Whether this process was forked from one with a runtime. It is written only in the child, before
/// that has a second thread.
extern bool is_forked_child;

/// Until `cancel_in_child(owner)`, a child runs `action` before its `fork` returns. Another thread
/// may have been changing anything, so the action should only overwrite.
void run_in_child(const void* owner, std::function<void()> action);
void cancel_in_child(const void* owner) noexcept;

/// Throws `errc::closed` in such a child.
void refuse_forked_child();

}  // namespace parley::detail
