#pragma once

#include <chrono>
#include <string>
#include <string_view>
#include <vector>

#include "core/component.hpp"

namespace parley::detail {

/// The way into a job: who this process is, and a slow channel to all other ranks.
///
/// It uses no lane. Collective calls come from one thread at a time, block, and throw `failure` if
/// the launcher is gone or the deadline passes. `abort` may come from any thread at any moment.
class bootstrap : public instance {
 public:
  static constexpr std::string_view framework = "bootstrap";
  using time_point = std::chrono::steady_clock::time_point;

  [[nodiscard]] virtual int rank() const = 0;
  [[nodiscard]] virtual int size() const = 0;

  /// Returns every rank's bytes, by rank.
  virtual std::vector<std::string> allgather(const std::string& mine, time_point deadline) = 0;
  virtual void barrier(time_point deadline) = 0;

  /// Tells the launcher that this rank has left in good order. From then on `parley run` passes on
  /// the rank's exit status without a message of its own.
  virtual void leave() = 0;

  /// Asks the launcher to end the job with `status`. The caller has already said why.
  virtual void abort(int status) noexcept = 0;

  /// Hangs up when the launcher is gone; -1 if there is none.
  [[nodiscard]] virtual int launcher_descriptor() const { return -1; }
};

}  // namespace parley::detail
