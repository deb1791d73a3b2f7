#pragma once

#include <memory>

#include "parley/group.hpp"
#include "parley/options.hpp"
#include "parley/verdict.hpp"

namespace parley {

/// This process's membership of a job. A process has at most one at a time.
class runtime {
 public:
  /// Joins the job, together with all other ranks; a program started alone is a job of one.
  /// Throws `parley::error` if the job cannot start.
  explicit runtime(const options& chosen = {});
  runtime(const runtime&) = delete;
  runtime& operator=(const runtime&) = delete;

  /// Waits for all ranks to leave. Aborts the job instead if an exception is unwinding.
  ~runtime();

  /// The group of all ranks.
  [[nodiscard]] group world() const;

  /// Advances transfers and runs ready continuations, without blocking. Says whether it did any.
  bool progress();

  /// Ends every rank of the job, with `status` as the job's exit status.
  [[noreturn]] void abort(int status);

 private:
  class implementation;
  std::unique_ptr<implementation> implementation_;
};

}  // namespace parley
