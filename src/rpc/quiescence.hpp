#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <memory>

#include "group/group_state.hpp"

namespace parley::detail::rpc {

class endpoint;

/// Detects that a group's work has ended. The lane is held.
///
/// In a *wave* the ranks sum the batches that they have begun and those that have run. A rank joins
/// only while it has nothing to run, and only a batch gives it more. So if two waves in a row find
/// the same sums, and those are equal, no batch was under way between them and all ranks were idle.
class quiescence final : private observer {
 public:
  explicit quiescence(endpoint& owner) noexcept : owner_(owner) {}

  /// Takes the group's next turn among the collectives.
  operation* start(std::shared_ptr<group_state> members);

  /// Joins the next wave, if it is time. Returns whether it did.
  bool advance();

  [[nodiscard]] bool is_under_way() const noexcept { return !requests_.empty(); }
  [[nodiscard]] std::uint32_t completed() const noexcept { return completed_; }

  /// Whether the program knows that the group has quiesced so often. The counts wrap.
  [[nodiscard]] bool has_seen(std::uint32_t times) const noexcept {
    return static_cast<std::int32_t>(seen_ - times) >= 0;
  }

  /// Fails those that wait for a wave to start.
  void fail(errc cause) noexcept;

 private:
  class request;
  using sums = std::array<std::uint64_t, 3>;  // begun, run, and ranks whose work a loss has failed

  void on_complete(operation& wave) noexcept override;
  void end_first(errc outcome) noexcept;
  void see(std::uint32_t times);

  endpoint& owner_;
  std::deque<request*> requests_;
  bool is_in_wave_ = false;
  bool has_lost_work_ = false;
  sums now_{};
  std::optional<sums> before_;
  std::uint32_t completed_ = 0;
  std::uint32_t seen_ = 0;
};

}  // namespace parley::detail::rpc
