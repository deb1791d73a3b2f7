#pragma once

namespace parley::detail {

/// The name of a variable which shows that a launcher started this process as one of several, or
/// may have. Null for a job of one, a batch script, or no launcher at all.
const char* sign_of_other_ranks();

}  // namespace parley::detail
