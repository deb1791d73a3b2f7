#include "base/files.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include <array>

#include "parley/component/descriptor.hpp"

namespace parley::detail {
namespace {

[[noreturn]] void cannot_read(const std::string& path, std::error_code cause) {
  throw std::system_error(cause, fmt::format("cannot read '{}'", path));
}

/// Stops once it has more than `enough`.
std::string read_beyond(const std::string& path, std::size_t enough) try {
  const descriptor file(
      checked(uninterrupted([&] { return ::open(path.c_str(), O_RDONLY | O_CLOEXEC); }), "open"));
  std::string text;
  std::array<char, 16384> block{};
  while (text.size() <= enough) {
    const ssize_t size = checked(
        uninterrupted([&] { return ::read(file.get(), block.data(), block.size()); }), "read");
    if (size == 0) break;
    text.append(block.data(), static_cast<std::size_t>(size));
  }
  return text;
} catch (const std::system_error& cause) {
  cannot_read(path, cause.code());
}

}  // namespace

std::string read_file(const std::string& path, std::size_t limit) {
  std::string text = read_beyond(path, limit);
  if (text.size() > limit) cannot_read(path, std::make_error_code(std::errc::file_too_large));
  return text;
}

std::string read_start_of(const std::string& path) {
  constexpr std::size_t size = 512;
  return read_beyond(path, size).substr(0, size);
}

}  // namespace parley::detail
