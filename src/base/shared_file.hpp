#pragma once

#include "parley/component/bytes.hpp"
#include "parley/component/descriptor.hpp"

namespace parley::detail {

/// A sealed file of zeros, to share through a `doorbell`. It has no name, so nothing is left
/// behind. Throws `std::system_error`.
descriptor make_shared_file(std::size_t size);

/// With swap. A shared file gets its pages only when they are touched, and then no error could be
/// returned, so none may be larger.
std::size_t memory_of_this_host() noexcept;

/// Throws `std::system_error`, also if the file could shrink.
std::size_t size_of_shared_file(const descriptor& file);

std::size_t size_of_page() noexcept;
std::size_t in_whole_pages(std::size_t bytes) noexcept;

/// Gives these bytes of a mapping their pages, if the kernel can. One call costs much less than a
/// fault for each page, and readers then map many pages at a time.
void populate(writable_bytes mapped) noexcept;

/// Such a file, or a part of it, in this process's memory.
class shared_mapping {
 public:
  /// Throws `std::system_error`, also if the file could shrink.
  explicit shared_mapping(const descriptor& file);
  shared_mapping(const descriptor& file, std::size_t offset, std::size_t size);
  shared_mapping(const shared_mapping&) = delete;
  shared_mapping& operator=(const shared_mapping&) = delete;
  ~shared_mapping();

  [[nodiscard]] writable_bytes bytes() const noexcept { return bytes_; }

  /// A dump would give a sparse file all of its pages.
  void keep_out_of_core_dumps() const noexcept;

 private:
  writable_bytes bytes_;
};

}  // namespace parley::detail
