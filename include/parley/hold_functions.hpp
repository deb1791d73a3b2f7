#pragma once

namespace parley {

/// While it lives, the thread that made it runs no function, continuation or coroutine that is
/// placed `on(application)`. So a loop can post while it walks data that such code changes.
///
/// Meanwhile a `post` never waits: what has no credit is kept, up to `function.spill`. Waiting for
/// a future that may need such code, as that of a call, a `then` or `quiesce` does, throws
/// `errc::would_block`. Scopes may nest. Do not keep one across a `co_await`.
class [[nodiscard]] hold_functions {
 public:
  /// Begins to hold them back.
  hold_functions() noexcept;
  hold_functions(const hold_functions&) = delete;
  hold_functions& operator=(const hold_functions&) = delete;

  /// What has arrived meanwhile runs in the next call that waits.
  ~hold_functions();

 private:
  bool was_held_;
};

}  // namespace parley
