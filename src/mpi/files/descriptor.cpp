#include "mpi/files/descriptor.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <system_error>

namespace parley::mpi {
namespace {

int class_of_errno(int number) noexcept {
  switch (number) {
    case ENOENT: return MPI_ERR_NO_SUCH_FILE;
    case EEXIST: return MPI_ERR_FILE_EXISTS;
    case EACCES:
    case EPERM: return MPI_ERR_ACCESS;
    case EROFS: return MPI_ERR_READ_ONLY;
    case ENOSPC: return MPI_ERR_NO_SPACE;
    case EDQUOT: return MPI_ERR_QUOTA;
    case EBUSY:
    case ETXTBSY: return MPI_ERR_FILE_IN_USE;
    case EISDIR:
    case ELOOP:
    case ENAMETOOLONG:
    case ENOTDIR: return MPI_ERR_BAD_FILE;
    default: return MPI_ERR_IO;
  }
}

int errno_after(long result) noexcept { return result < 0 ? errno : 0; }

}  // namespace

void check_file_call(int number, const char* action, const std::string& path) {
  if (number == 0) return;
  refuse(class_of_errno(number), "cannot {} '{}': {}", action, path,
         experimental::cause_of(std::system_error(number, std::generic_category())));
}

descriptor::descriptor(descriptor&& other) noexcept
    : number_(std::exchange(other.number_, -1)), path_(std::move(other.path_)) {}

descriptor::~descriptor() { close(); }

int descriptor::open(const std::string& path, int flags) {
  constexpr mode_t for_all = 0666;
  path_ = path;
  number_ = static_cast<int>(TEMP_FAILURE_RETRY(::open(path.c_str(), flags | O_CLOEXEC, for_all)));
  struct stat facts {};
  if (number_ < 0 || ::fstat(number_, &facts) != 0) return errno;
  return S_ISDIR(facts.st_mode) ? EISDIR : 0;
}

int descriptor::write(MPI_Offset offset, bytes_view data) const noexcept {
  while (!data.empty()) {
    const long written = TEMP_FAILURE_RETRY(::pwrite(number_, data.data(), data.size(), offset));
    if (written <= 0) return written < 0 ? errno : EIO;
    data = data.subspan(static_cast<std::size_t>(written));
    offset += written;
  }
  return 0;
}

std::size_t descriptor::read(MPI_Offset offset, writable_bytes room) const {
  for (writable_bytes rest = room; !rest.empty();) {
    const long found = TEMP_FAILURE_RETRY(::pread(number_, rest.data(), rest.size(), offset));
    check_file_call(errno_after(found), "read", path_);
    if (found == 0) return room.size() - rest.size();
    rest = rest.subspan(static_cast<std::size_t>(found));
    offset += found;
  }
  return room.size();
}

MPI_Offset descriptor::size() const {
  struct stat facts {};
  check_file_call(errno_after(::fstat(number_, &facts)), "find the size of", path_);
  return facts.st_size;
}

int descriptor::resize(MPI_Offset size) const noexcept {
  return errno_after(TEMP_FAILURE_RETRY(::ftruncate(number_, size)));
}

int descriptor::reserve(MPI_Offset size) const noexcept {
  return size == 0 ? 0 : ::posix_fallocate(number_, 0, size);
}

// A device such as /dev/null has nothing to bring to a disk, and says so with EINVAL.
int descriptor::sync() const noexcept {
  const int number = errno_after(::fdatasync(number_));
  return number == EINVAL ? 0 : number;
}

int descriptor::close() noexcept {
  return number_ < 0 ? 0 : errno_after(::close(std::exchange(number_, -1)));
}

}  // namespace parley::mpi
