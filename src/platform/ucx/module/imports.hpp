#pragma once

#include <map>
#include <string_view>

namespace parley::detail::ucx {

/// Makes one loaded library, and nothing else in the process, call other functions in place of
/// those that it imports by these names. `library` is the start of its file's name. It redirects
/// all or none, and says which.
bool redirect_imports(std::string_view library,
                      const std::map<std::string_view, void*>& replacements);

}  // namespace parley::detail::ucx
