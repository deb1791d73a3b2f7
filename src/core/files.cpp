#include "core/files.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <array>
#include <filesystem>
#include <fstream>

#include "parley/component/descriptor.hpp"

namespace parley::detail {
namespace {

void write_whole(const std::string& path, const std::function<void(std::ostream&)>& write) {
  std::ofstream file(path, std::ios::binary);
  if (file) write(file);
  if (file) file.close();
  if (!file) checked(-1, "write");
}

}  // namespace

std::string read_file(const std::string& path, std::size_t limit) try {
  const descriptor file(
      checked(uninterrupted([&] { return ::open(path.c_str(), O_RDONLY | O_CLOEXEC); }), "open"));
  std::string text;
  std::array<char, 16384> block{};
  while (const ssize_t size =
             checked(uninterrupted([&] { return ::read(file.get(), block.data(), block.size()); }),
                     "read")) {
    text.append(block.data(), static_cast<std::size_t>(size));
    if (text.size() > limit)
      throw std::system_error(std::make_error_code(std::errc::file_too_large));
  }
  return text;
} catch (const std::system_error& cause) {
  throw std::system_error(cause.code(), fmt::format("cannot read '{}'", path));
}

void replace_file(const std::string& path, const std::function<void(std::ostream&)>& write) try {
  namespace fs = std::filesystem;
  if (fs::exists(path) && !fs::is_regular_file(path)) return write_whole(path, write);
  const std::string target = fs::weakly_canonical(path);  // a link stays one
  const std::string draft = fmt::format("{}.{}.new", target, ::getpid());
  try {
    write_whole(draft, write);
    // Some file systems find out only now that they are full.
    checked(::fsync(descriptor(::open(draft.c_str(), O_WRONLY | O_CLOEXEC)).get()), "fsync");
    fs::rename(draft, target);
  } catch (...) {
    ::unlink(draft.c_str());
    throw;
  }
} catch (const std::system_error& cause) {
  throw std::system_error(cause.code(), fmt::format("cannot write '{}'", path));
}

}  // namespace parley::detail
