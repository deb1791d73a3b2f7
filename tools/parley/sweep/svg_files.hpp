#pragma once

#include <string>
#include <vector>

namespace parley::tool::sweeps {

/// Has Node.js draw the plots, writes each as a file in `folder`, and returns their paths.
/// `definition` is the script that defines `results`. If another kind of file is in the way of one
/// plot, it throws before it writes any.
std::vector<std::string> write_svg_files(const std::string& folder, const std::string& definition);

}  // namespace parley::tool::sweeps
