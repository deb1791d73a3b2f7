#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "reactor/lane.hpp"

// A transfer with a device takes microseconds, so its steps are plain callbacks. Each is called
// once, with the lane held, and perhaps inside the call that was given it.
namespace parley::detail {

struct step_outcome {
  step_outcome() = default;
  step_outcome(errc why, std::string text = {}) : code(why), cause(std::move(text)) {}

  /// Of the exception that is being handled.
  static step_outcome caught();

  [[nodiscard]] bool has_failed() const noexcept { return code != errc{}; }
  [[nodiscard]] error as_error() const;

  /// Gives `ended` this cause, and returns the failure to complete it with.
  errc explain(operation& ended) const;

  errc code{};
  std::string cause;
};

using step_callback = std::function<void(const step_outcome&)>;

/// Completes `pending`.
step_callback completing(operation& pending);

/// Takes over an operation, which may be null or done.
void follow_step(operation* step, step_callback done);

/// Starts the step for so many bytes from that position on.
using chunk_step = std::function<void(std::size_t position, std::size_t bytes, step_callback)>;

/// Cuts `size` bytes into chunks of at most `longest`, of which several are under way at once. None
/// starts after a failure.
void run_in_chunks(std::size_t size, std::size_t longest, chunk_step start, step_callback done);

/// Calls a function once, some time after it is set.
class review_timer final : private alarms::listener {
 public:
  review_timer(lane& home, std::function<void()> review)
      : home_(home), review_(std::move(review)) {}

  /// Does nothing while it is set.
  void set(duration delay);
  void stop() noexcept;

 private:
  void on_alarm(errc cause) noexcept override;

  lane& home_;
  std::function<void()> review_;
  std::optional<alarms::entry> alarm_;
};

}  // namespace parley::detail
