#pragma once

#include <CLI/CLI.hpp>
#include <string>
#include <vector>

#include "commands.hpp"

namespace parley::tool {

CLI::App& add_run(CLI::App& app, run_request& request);

/// After the parsing. Each of `programs` but the first begins with its own options.
void complete_run(run_request& request, const std::vector<std::vector<std::string>>& programs);

}  // namespace parley::tool
