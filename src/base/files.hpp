#pragma once

#include <string>

// Both throw `std::system_error`, whose text names the file.
namespace parley::detail {

/// Throws `std::errc::file_too_large` once it has read more than `limit`.
std::string read_file(const std::string& path, std::size_t limit = std::string::npos);

/// The first few hundred bytes, which are enough to tell what kind of file it is.
std::string read_start_of(const std::string& path);

}  // namespace parley::detail
