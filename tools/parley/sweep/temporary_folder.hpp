#pragma once

#include <cstdlib>
#include <filesystem>
#include <string>
#include <system_error>

namespace parley::tool::sweeps {

/// A new hidden folder, which goes with all that is in it.
class temporary_folder {
 public:
  /// Throws `std::system_error`.
  explicit temporary_folder(const std::filesystem::path& parent) {
    std::string name = std::filesystem::absolute(parent / ".parley-XXXXXX");
    if (::mkdtemp(name.data()) == nullptr) {
      throw std::system_error(errno, std::generic_category(),
                              "cannot write in '" + parent.string() + "'");
    }
    path_ = name;
  }
  temporary_folder(const temporary_folder&) = delete;
  temporary_folder& operator=(const temporary_folder&) = delete;
  ~temporary_folder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  [[nodiscard]] const std::filesystem::path& path() const noexcept { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace parley::tool::sweeps
