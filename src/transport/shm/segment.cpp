#include "transport/shm/segment.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <bit>

namespace parley::detail::shm {

descriptor segment::make_file(std::size_t data_size) {
  descriptor file(checked(memfd_create("parley", MFD_CLOEXEC | MFD_ALLOW_SEALING), "memfd_create"));
  checked(ftruncate(file.get(), static_cast<off_t>(sizeof(ring) + data_size)), "ftruncate");
  checked(fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL), "fcntl");
  return file;
}

segment::segment(const descriptor& file) {
  struct stat status {};
  checked(fstat(file.get(), &status), "fstat");
  const auto size = static_cast<std::size_t>(status.st_size);
  data_size_ = size - sizeof(ring);
  const bool is_sealed = (checked(fcntl(file.get(), F_GET_SEALS), "fcntl") & F_SEAL_SHRINK) != 0;
  if (!is_sealed || size < sizeof(ring) + least_data_size || !std::has_single_bit(data_size_)) {
    throw std::system_error(std::make_error_code(std::errc::bad_message), "the ring's file");
  }
  void* const start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
  if (start == MAP_FAILED) throw std::system_error(errno, std::generic_category(), "mmap");
  ring_ = static_cast<ring*>(start);
}

segment::~segment() { munmap(ring_, sizeof(ring) + data_size_); }

}  // namespace parley::detail::shm
