#pragma once

#include <memory>
#include <string_view>

#include "parley/allocator.hpp"
#include "parley/counters.hpp"
#include "parley/group.hpp"
#include "parley/options.hpp"
#include "parley/verdict.hpp"

namespace parley {

/// This process's membership of a job. Any thread may use it.
///
/// A process has at most one at a time, and joins a launcher's job only once; another attempt
/// throws `errc::already_running`. It may end in an exit handler or a static destructor. A forked
/// child may destroy it, and gets `errc::closed` from its operations.
class runtime {
 public:
  /// Joins the job, together with all other ranks; a program started alone is a job of one.
  ///
  /// If the job cannot start, one rank prints why, and all throw `parley::error` with
  /// `errc::invalid_setting` or `errc::start_failed`. Uncaught, that ends the process with status 1
  /// and no further message.
  explicit runtime(const options& chosen = {});
  runtime(const runtime&) = delete;
  runtime& operator=(const runtime&) = delete;

  /// Waits for all ranks to leave. If an exception is unwinding, a job of several ranks fails
  /// instead: as this process exits, or after the handler has had three seconds.
  ~runtime();

  /// The group of all ranks.
  [[nodiscard]] group world() const;

  /// `count` zeroed elements in the memory that travels fastest. It may outlive the runtime.
  template <class T>
  [[nodiscard]] allocated<T> allocate(std::size_t count) const {
    return allocated<T>(count);
  }

  /// Advances transfers and runs ready continuations, without blocking. Says whether it did any.
  bool progress();

  /// Gives all of this rank's lanes the progress component `policy`, such as `spin`. Other ranks
  /// keep theirs. Throws `errc::invalid_setting` if there is none such, or it cannot run; the old
  /// one then stays.
  void set_progress(std::string_view policy);

  /// Stops this rank's progress actors, and returns when they have. Transfers then advance only
  /// while the program waits or polls, also after `set_progress`, until `resume_progress`.
  void pause_progress();
  /// Undoes `pause_progress`.
  void resume_progress();

  /// What this rank has done so far. It takes each lane for a moment.
  [[nodiscard]] parley::counters counters() const;

  /// Every candidate of every framework, and what became of it.
  [[nodiscard]] parley::verdict verdict() const;

  /// The way that messages take to a rank of `world()`. Throws `errc::invalid_rank`.
  [[nodiscard]] path path_to(int rank) const;

  /// Ends every rank of the job, with `status` as the job's exit status.
  [[noreturn]] void abort(int status);

 private:
  class implementation;
  std::unique_ptr<implementation> implementation_;
};

}  // namespace parley
