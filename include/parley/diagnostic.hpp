#pragma once

#include <string>
#include <vector>

namespace parley {

/// How much a `diagnostic` matters.
enum class severity {
  error,        ///< The job cannot start or go on.
  warning,      ///< The job runs, but probably not as you want.
  note,         ///< Shown only at a raised verbosity.
  explanation,  ///< What `explain=true` prints; only `text` is filled in.
};

/// Something that Parley has to say. What several ranks found alike is said once for the job.
struct diagnostic {
  parley::severity severity = severity::note;  ///< How much it matters.
  std::vector<int> ranks;  ///< Those it concerns, rising. Empty before the rank is known.
  std::string origin;      ///< `framework/component`, `framework`, or empty for the runtime.
  std::string code;        ///< Stable, such as `tcp.no_interface`. A note may have none.
  std::string summary;     ///< One line.
  std::vector<std::string> details;  ///< Further lines.
  std::string remedy;                ///< What to do; may be empty.
  std::string text;  ///< All of it as Parley would print it, in `log.format`, with the line end.
};

}  // namespace parley
