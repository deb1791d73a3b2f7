#pragma once

#include <string>
#include <vector>

#include "trace/survey.hpp"

namespace parley::tool::tracing {

/// The parts in `folder` of the job that `trace_request::job` names. It warns of missing ones.
/// Throws `std::runtime_error` if there are none, or if it would have to guess the job.
std::vector<surveyed_part> choose_parts(const std::string& folder, int job);

}  // namespace parley::tool::tracing
