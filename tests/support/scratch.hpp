#pragma once

#include <string>
#include <string_view>

namespace parley::test {

/// A new, empty folder that is removed with all that it holds.
class scratch_folder {
 public:
  scratch_folder();
  scratch_folder(const scratch_folder&) = delete;
  scratch_folder& operator=(const scratch_folder&) = delete;
  ~scratch_folder();

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] std::string path(std::string_view relative) const;

  /// Writes a file, making the folders above it, and returns its path.
  std::string write(std::string_view relative, std::string_view contents) const;
  [[nodiscard]] std::string read(std::string_view relative) const;

 private:
  std::string path_;
};

}  // namespace parley::test
