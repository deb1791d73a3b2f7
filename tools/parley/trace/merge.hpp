#pragma once

#include <nlohmann/json.hpp>
#include <ostream>

#include "trace/survey.hpp"

namespace parley::tool::tracing {

using json = nlohmann::ordered_json;

inline constexpr int trace_format_version = 1;

/// In the Trace Event Format.
void write_trace(std::ostream& file, const survey& all);

}  // namespace parley::tool::tracing
