#include "base/shared_file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>

#include "base/old_glibc.hpp"

namespace parley::detail {

descriptor make_shared_file(std::size_t size) {
  descriptor file(checked(memfd_create("parley", MFD_CLOEXEC | MFD_ALLOW_SEALING), "memfd_create"));
  checked(ftruncate(file.get(), static_cast<off_t>(size)), "ftruncate");
  checked(fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL), "fcntl");
  return file;
}

std::size_t memory_of_this_host() noexcept {
  static const std::size_t total = [] {
    struct sysinfo facts {};
    ::sysinfo(&facts);
    return (facts.totalram + facts.totalswap) * facts.mem_unit;
  }();
  return total;
}

void shared_mapping::keep_out_of_core_dumps() const noexcept {
  madvise(bytes_.data(), bytes_.size(), MADV_DONTDUMP);
}

std::size_t size_of_page() noexcept { return static_cast<std::size_t>(::getpagesize()); }

std::size_t in_whole_pages(std::size_t bytes) noexcept {
  return (bytes + size_of_page() - 1) / size_of_page() * size_of_page();
}

std::size_t size_of_shared_file(const descriptor& file) {
  if ((checked(fcntl(file.get(), F_GET_SEALS), "fcntl") & F_SEAL_SHRINK) == 0) {
    throw std::system_error(std::make_error_code(std::errc::bad_message), "an unsealed file");
  }
  struct stat status {};
  checked(fstat(file.get(), &status), "fstat");
  return static_cast<std::size_t>(status.st_size);
}

shared_mapping::shared_mapping(const descriptor& file)
    : shared_mapping(file, 0, size_of_shared_file(file)) {}

shared_mapping::shared_mapping(const descriptor& file, std::size_t offset, std::size_t size) {
  void* const start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(),
                           static_cast<off_t>(offset));
  if (start == MAP_FAILED) throw std::system_error(errno, std::generic_category(), "mmap");
  bytes_ = {static_cast<std::byte*>(start), size};
}

shared_mapping::~shared_mapping() { munmap(bytes_.data(), bytes_.size()); }

void populate(writable_bytes mapped) noexcept {
  const std::size_t lead = reinterpret_cast<std::uintptr_t>(mapped.data()) % size_of_page();
  ::madvise(mapped.data() - lead, lead + mapped.size(), MADV_POPULATE_WRITE);
}

}  // namespace parley::detail
