#pragma once

#include <ostream>

#include "trace/survey.hpp"

namespace parley::tool::tracing {

inline constexpr int trace_format_version = 1;

/// In the Trace Event Format.
void write_trace(std::ostream& file, const survey& all);

}  // namespace parley::tool::tracing
