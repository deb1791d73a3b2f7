#pragma once

#include "base/intrusive_list.hpp"
#include "parley/component/reporter.hpp"

namespace parley::detail::libfabric {

/// While it lives, what libfabric logs goes to a reporter. That log belongs to the process, so the
/// newest route gets every line, and without one they are dropped.
class log_route {
 public:
  explicit log_route(reporter destination);
  log_route(const log_route&) = delete;
  log_route& operator=(const log_route&) = delete;
  ~log_route();

  const reporter log;
  intrusive_list<log_route>::links in_routes;
};

}  // namespace parley::detail::libfabric
