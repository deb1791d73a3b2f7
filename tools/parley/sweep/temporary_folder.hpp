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
  explicit temporary_folder(const std::filesystem::path& parent,
                            const std::string& prefix = ".parley-") {
    std::string name = std::filesystem::absolute(parent / (prefix + "XXXXXX"));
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

  /// Removes those that a killed process has left. No living process may use this prefix.
  static void remove_abandoned(const std::filesystem::path& parent, const std::string& prefix) {
    std::error_code ignored;
    for (const std::filesystem::path& each :
         std::filesystem::directory_iterator(parent / ".", ignored)) {
      if (each.filename().string().starts_with(prefix)) std::filesystem::remove_all(each, ignored);
    }
  }

  [[nodiscard]] const std::filesystem::path& path() const noexcept { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace parley::tool::sweeps
