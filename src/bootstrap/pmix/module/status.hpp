#pragma once

#include <fmt/format.h>
#include <pmix.h>

#include "bootstrap/stored_bootstrap.hpp"

namespace parley::detail::pmix {

inline void require(pmix_status_t status, std::string_view call) {
  if (status == PMIX_SUCCESS) return;
  if (status == PMIX_ERR_TIMEOUT) throw ranks_are_late("pmix.timeout");
  throw failure({.code = "pmix.failed",
                 .reason = fmt::format("{} failed: {}", call, PMIx_Error_string(status))});
}

}  // namespace parley::detail::pmix
