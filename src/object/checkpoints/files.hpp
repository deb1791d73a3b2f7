#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "object/checkpoints/blocks.hpp"
#include "parley/component/descriptor.hpp"

// The files of a checkpoint; docs/checkpoints.md has their format. All errors name their file.
namespace parley::detail {

/// The file whose replacement makes a new checkpoint the folder's own.
struct checkpoint_manifest {
  static std::filesystem::path path_in(const std::filesystem::path& folder);
  static checkpoint_manifest parse(const std::string& text, const std::filesystem::path& folder);

  /// Returns when it is on the disk.
  void write(const std::filesystem::path& folder) const;

  std::uint64_t generation = 0;  ///< Random. It names the data files.
  std::vector<part_label> parts;
  std::vector<std::uint64_t> sizes;  ///< Of each rank's data file.
};

std::filesystem::path data_path(const std::filesystem::path& folder, std::uint64_t generation,
                                std::size_t rank);

/// Removes the data files of the generations that `is_stale` picks, as far as it can.
void remove_data(const std::filesystem::path& folder,
                 const std::function<bool(std::uint64_t)>& is_stale);

class data_writer {
 public:
  data_writer(const std::filesystem::path& folder, std::uint64_t generation, std::size_t rank);
  void write(record_block block);

  /// Returns the size, once all is on the disk.
  std::uint64_t finish();

 private:
  std::filesystem::path path_;
  descriptor file_;
  std::uint64_t seed_;
  std::uint64_t size_ = 0;
  std::uint64_t flushed_ = 0;
};

class data_reader {
 public:
  data_reader(const std::filesystem::path& folder, const checkpoint_manifest& whole,
              std::size_t rank);

  /// A `block_source`.
  std::optional<record_block> next();

 private:
  void read(writable_bytes into);

  std::filesystem::path path_;
  descriptor file_;
  std::uint64_t seed_;
  std::uint64_t size_;
  std::size_t parts_;
  std::uint64_t offset_ = 0;
  std::vector<std::byte> records_;
};

}  // namespace parley::detail
