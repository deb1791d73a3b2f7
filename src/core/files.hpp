#pragma once

#include <functional>
#include <iosfwd>
#include <string>

// Both throw `std::system_error`, whose text names the file.
namespace parley::detail {

/// Throws `std::errc::file_too_large` once it has read more than `limit`.
std::string read_file(const std::string& path, std::size_t limit = std::string::npos);

/// Writes a new file beside `path`, and puts it in that place only when it is whole. A device or a
/// pipe is written directly.
void replace_file(const std::string& path, const std::function<void(std::ostream&)>& write);

}  // namespace parley::detail
