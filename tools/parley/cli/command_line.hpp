#pragma once

#include <string>
#include <vector>

namespace CLI {
class App;
}

// What must happen to the words of a command line before CLI11 parses them. Left to itself, it
// would carry out something else than was asked: to it, `-hostfile` is `-h -o -s` and so on.
namespace parley::tool {

/// Checks the options of `app` and of the subcommand in `words`, and respells those of `mpirun`.
/// For `run`, moves the program and its arguments out of `words`, so that the parser cannot alter
/// them, and returns those, split at each colon. Throws `CLI::ValidationError`.
std::vector<std::vector<std::string>> prepare_words(const CLI::App& app,
                                                    std::vector<std::string>& words);

}  // namespace parley::tool
