#pragma once

#include <functional>
#include <iosfwd>
#include <string>
#include <string_view>

#include "parley/component/descriptor.hpp"

// The files that Parley writes. Each replaces only an empty file, or an earlier one of its kind.
namespace parley::detail {

/// How to recognise a kind of output, of any release. White space in the file does not count.
struct output_kind {
  std::string_view name;       ///< As in "it is not a trace".
  std::string_view opening;    ///< The file begins with this,
  std::string_view mark = {};  ///< and has this soon after.
  bool may_be_stream = true;   ///< False for one that is read again.

  /// `start` is what `read_start_of` gives.
  [[nodiscard]] bool matches(std::string start) const;
};

/// Whether `path` is a pipe, a character device, or a name for one of this process's descriptors,
/// such as `/dev/stdout`. Those are written to, and never replaced.
bool is_stream(const std::string& path);

/// Tries all that `write_output` will need, and changes nothing. Call it before the work whose
/// result the file is to hold. Both throw `failure` if another kind of file is in the way, and else
/// `std::system_error`. The text of either names the file.
void check_output(const std::string& path, const output_kind& kind);

/// Writes a new file beside `path`, and puts it in that place only when it is whole. It keeps the
/// permissions of the file that it replaces, and a symbolic link stays one.
void write_output(const std::string& path, const output_kind& kind,
                  const std::function<void(std::ostream&)>& write);

/// Keeps two processes from writing the same outputs. Its file goes with it; one that a killed
/// process has left does no harm.
class output_lock {
 public:
  /// Locks nothing if the file cannot be made, or its file system has no locks.
  explicit output_lock(std::string path);
  output_lock(const output_lock&) = delete;
  output_lock& operator=(const output_lock&) = delete;
  ~output_lock();

  [[nodiscard]] bool is_held_by_another() const noexcept { return is_held_by_another_; }

 private:
  std::string path_;
  descriptor file_;
  bool is_held_by_another_ = false;
};

/// For an output that the library could not write, after it has said so. The program runs on, since
/// it may have results of its own to save, and an exit status of 0 then becomes 1.
void fail_at_exit() noexcept;

}  // namespace parley::detail
