#pragma once

#include "parley/component/control.hpp"
#include "parley/error.hpp"

// What becomes of an exception that nothing catches. An application's own terminate handler is
// left in place, and then none of this happens.
namespace parley::detail {

/// Throws the error of a start whose cause has been printed. If nothing catches it, the process
/// ends with status 1 and no further message.
[[noreturn]] void throw_failed_start(errc code, const std::string& cause);

/// While it lives, an uncaught exception ends the job with one message.
class uncaught_exception_watch {
 public:
  explicit uncaught_exception_watch(control& plane);
  uncaught_exception_watch(const uncaught_exception_watch&) = delete;
  uncaught_exception_watch& operator=(const uncaught_exception_watch&) = delete;
  ~uncaught_exception_watch();
};

}  // namespace parley::detail
