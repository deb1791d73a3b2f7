#include "support/scratch.hpp"

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <system_error>

namespace parley::test {

scratch_folder::scratch_folder()
    : path_(std::filesystem::temp_directory_path() / "parley-test-XXXXXX") {
  if (::mkdtemp(path_.data()) == nullptr) {
    throw std::system_error(errno, std::generic_category(), path_);
  }
}

scratch_folder::~scratch_folder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string scratch_folder::path(std::string_view relative) const {
  return std::filesystem::path(path_) / relative;
}

std::string scratch_folder::write(std::string_view relative, std::string_view contents) const {
  const std::filesystem::path file = path(relative);
  std::filesystem::create_directories(file.parent_path());
  std::ofstream(file) << contents;
  return file;
}

std::string scratch_folder::read(std::string_view relative) const {
  std::ifstream file(path(relative));
  return {std::istreambuf_iterator<char>(file), {}};
}

}  // namespace parley::test
