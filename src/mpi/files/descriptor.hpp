#pragma once

#include <string>

#include "mpi/datatypes/region.hpp"

namespace parley::mpi {

/// Bytes in a row in a file.
struct extent {
  [[nodiscard]] MPI_Offset end() const noexcept { return offset + size; }

  MPI_Offset offset;
  MPI_Offset size;
};

/// Throws the error class for that `errno`, unless it is zero.
void check_file_call(int number, const char* action, const std::string& path);

/// An open file of the operating system. Any thread may use it. The calls that return an `int` give
/// zero or an `errno`, which the ranks can then agree on.
class descriptor {
 public:
  descriptor() = default;
  descriptor(descriptor&& other) noexcept;
  descriptor& operator=(descriptor&&) = delete;
  ~descriptor();

  int open(const std::string& path, int flags);

  /// Writes all of it, or fails.
  [[nodiscard]] int write(MPI_Offset offset, bytes_view data) const noexcept;

  /// Returns how much it has read, which is less only at the end of the file.
  [[nodiscard]] std::size_t read(MPI_Offset offset, writable_bytes room) const;

  [[nodiscard]] MPI_Offset size() const;
  [[nodiscard]] int resize(MPI_Offset size) const noexcept;
  [[nodiscard]] int reserve(MPI_Offset size) const noexcept;
  [[nodiscard]] int sync() const noexcept;
  int close() noexcept;

  [[nodiscard]] const std::string& path() const noexcept { return path_; }

 private:
  int number_ = -1;
  std::string path_;
};

}  // namespace parley::mpi
