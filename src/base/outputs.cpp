#include "base/outputs.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/limits.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include <atomic>
#include <cstdlib>
#include <filesystem>
#include <optional>
#include <ostream>

#include "base/files.hpp"
#include "base/hash.hpp"
#include "parley/component/finding.hpp"

namespace parley::detail {
namespace {

/// Where a path leads once its symbolic links are followed. The file need not exist.
struct output_target {
  explicit output_target(const std::string& given) : path(std::filesystem::absolute(given)) {
    namespace fs = std::filesystem;
    if (struct stat found{}; ::stat(path.c_str(), &found) == 0) {
      existing = found;
    } else if (errno != ENOENT) {
      checked(-1, "stat");  // which includes a loop of links
    }
    for (; fs::is_symlink(path); path = path.parent_path() / fs::read_symlink(path)) {
      if (std::error_code absent; fs::equivalent(path.parent_path(), "/proc/self/fd", absent)) {
        own_descriptor = std::stoi(path.filename());
        return;
      }
    }
  }

  [[nodiscard]] bool is_stream() const {
    return own_descriptor ||
           (existing && (S_ISFIFO(existing->st_mode) || S_ISCHR(existing->st_mode)));
  }

  std::filesystem::path path;
  std::optional<struct stat> existing;
  std::optional<int> own_descriptor;
};

/// `std::ofstream` can neither take a descriptor nor make a file with given permissions.
class descriptor_buffer final : public std::streambuf {
 public:
  explicit descriptor_buffer(int number) : number_(number) { clear(); }

 private:
  void clear() { setp(bytes_.data(), bytes_.data() + bytes_.size()); }

  int sync() override {
    for (const char* next = pbase(); next != pptr();) {
      const ssize_t written = uninterrupted(
          [&] { return ::write(number_, next, static_cast<std::size_t>(pptr() - next)); });
      if (written < 0 && errno == EAGAIN) {
        pollfd room{.fd = number_, .events = POLLOUT};
        ::poll(&room, 1, -1);
      } else {
        next += checked(written, "write");
      }
    }
    clear();
    return 0;
  }

  int_type overflow(int_type letter) override {
    sync();
    return letter == traits_type::eof() ? 0 : sputc(traits_type::to_char_type(letter));
  }

  int number_;
  std::string bytes_ = std::string(65536, '\0');
};

void write_to(int number, const std::function<void(std::ostream&)>& write) {
  descriptor_buffer buffer(number);
  std::ostream file(&buffer);
  file.exceptions(std::ios::badbit);  // so that it passes on what the buffer throws
  write(file);
  buffer.pubsync();
}

/// A new file beside the target, which goes unless it is committed.
class draft_file {
 public:
  explicit draft_file(const output_target& target)
      : target_(target),
        path_(target.path.parent_path() / fmt::format(".parley-{:016x}.new", random_word())),
        file_(checked(::open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                             target.existing ? 0600 : 0666),
                      "open")) {}
  draft_file(const draft_file&) = delete;
  draft_file& operator=(const draft_file&) = delete;
  ~draft_file() { ::unlink(path_.c_str()); }

  [[nodiscard]] int get() const { return file_.get(); }

  void commit() const {
    if (target_.existing) copy_permissions(*target_.existing);
    checked(::fsync(get()), "fsync");  // Some file systems find out only now that they are full.
    std::filesystem::rename(path_, target_.path);
  }

 private:
  /// Whatever fails here leaves the file with fewer readers than before, never with more.
  void copy_permissions(const struct stat& earlier) const {
    constexpr const char* acl_name = "system.posix_acl_access";
    std::string acl(XATTR_SIZE_MAX, '\0');
    const ssize_t acl_size = ::getxattr(target_.path.c_str(), acl_name, acl.data(), acl.size());
    ::fremovexattr(get(), acl_name);  // the folder's default
    const bool keeps_group =
        (::fchown(get(), earlier.st_uid, earlier.st_gid) == 0 ||
         ::fchown(get(), static_cast<uid_t>(-1), earlier.st_gid) == 0) &&
        (acl_size <= 0 ||
         ::fsetxattr(get(), acl_name, acl.data(), static_cast<std::size_t>(acl_size), 0) == 0);
    ::fchmod(get(), earlier.st_mode & (keeps_group ? 0777U : 0707U));
  }

  const output_target& target_;
  std::filesystem::path path_;
  descriptor file_;
};

void require_replaceable(const std::string& path, const output_target& target,
                         const output_kind& kind) {
  if (!target.existing) return;
  const struct stat& found = *target.existing;
  if (S_ISDIR(found.st_mode)) throw std::system_error(EISDIR, std::generic_category());
  const bool is_suitable =
      target.is_stream()
          ? kind.may_be_stream
          : S_ISREG(found.st_mode) && (found.st_size == 0 || kind.matches(read_start_of(path)));
  if (!is_suitable) {
    throw failure(
        {.code = "output.other_file",
         .reason = fmt::format("'{}' exists and is not {}, so it is not replaced", path, kind.name),
         .remedy = "Write to another place, or move that file away."});
  }
  if (!target.own_descriptor) {
    checked(::faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS), "access");
  } else if ((::fcntl(*target.own_descriptor, F_GETFL) & O_ACCMODE) == O_RDONLY) {
    throw std::system_error(EBADF, std::generic_category());
  }
}

[[noreturn]] void cannot_write(const std::string& path, std::error_code cause) {
  throw std::system_error(cause, fmt::format("cannot write '{}'", path));
}

}  // namespace

bool output_kind::matches(std::string start) const {
  std::erase_if(start, [](char letter) { return letter == ' ' || letter == '\n'; });
  return start.starts_with(opening) && start.find(mark) != std::string::npos;
}

bool is_stream(const std::string& path) try {
  return output_target(path).is_stream();
} catch (const std::system_error&) {
  return false;
}

void check_output(const std::string& path, const output_kind& kind) try {
  const output_target target(path);
  require_replaceable(path, target, kind);
  if (target.is_stream()) return;
  // One byte shows a disk that is full already.
  write_to(draft_file(target).get(), [](std::ostream& file) { file << '\n'; });
} catch (const std::system_error& cause) {
  cannot_write(path, cause.code());
}

void write_output(const std::string& path, const output_kind& kind,
                  const std::function<void(std::ostream&)>& write) try {
  const output_target target(path);
  require_replaceable(path, target, kind);
  if (target.own_descriptor) return write_to(*target.own_descriptor, write);
  if (target.is_stream()) {
    const descriptor stream(checked(::open(path.c_str(), O_WRONLY | O_NOCTTY | O_CLOEXEC), "open"));
    return write_to(stream.get(), write);
  }
  const draft_file draft(target);
  write_to(draft.get(), write);
  draft.commit();
} catch (const std::system_error& cause) {
  cannot_write(path, cause.code());
}

// A record lock works over NFS too, and no forked child inherits it.
output_lock::output_lock(std::string path) : path_(std::move(path)) {
  for (;;) {
    file_ = descriptor(::open(path_.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666));
    if (!file_) return;
    if (::lockf(file_.get(), F_TLOCK, 0) != 0) {
      is_held_by_another_ = errno == EACCES || errno == EAGAIN;
      return;
    }
    // The last holder may have removed the file since it was opened.
    struct stat locked {};
    struct stat named {};
    if (::fstat(file_.get(), &locked) != 0) return;
    if (::stat(path_.c_str(), &named) == 0 && named.st_ino == locked.st_ino) return;
  }
}

output_lock::~output_lock() {
  if (file_ && !is_held_by_another_) ::unlink(path_.c_str());
}

void fail_at_exit() noexcept {
  static std::atomic<pid_t> failed{0};  // not a forked child
  if (failed.exchange(::getpid()) != 0) return;
  // The process is exiting already. glibc goes on with the remaining handlers, and the new status.
  ::on_exit(
      [](int status, void* /*unused*/) {
        if (status == 0 && failed == ::getpid()) std::exit(EXIT_FAILURE);
      },
      nullptr);
}

}  // namespace parley::detail
