#pragma once

#include <optional>
#include <vector>

#include "rpc/slot.hpp"

namespace parley::detail::rpc {

/// Decides from when on a registered function takes work. The lane is held.
///
/// It does not while the program may still be moving it into place, nor while the work may be meant
/// for its successor.
class admission final : private alarms::listener {
 public:
  explicit admission(endpoint& owner) noexcept : owner_(owner) {}
  admission(const admission&) = delete;
  admission& operator=(const admission&) = delete;
  ~admission() { remove_alarm(); }

  void on_registered(slot& function);

  /// If not, this resumes the receiver once the answer may have changed.
  [[nodiscard]] bool admits(slot& function, const succession& sender);

  [[nodiscard]] bool needs_polls() const noexcept { return !new_.empty() || !behind_.empty(); }
  int poll();

  /// No function takes work any more.
  void stop() noexcept;

 private:
  void on_alarm(errc cause) noexcept override;
  void look_again_at(clock::time_point when);
  void remove_alarm() noexcept;
  bool start_new_functions();
  bool has_waited_long();

  endpoint& owner_;
  std::vector<slot*> new_;     // those that have a `registrar`
  std::vector<slot*> behind_;  // those for whose successors work waits
  std::uint32_t collectives_ = 0;
  clock::time_point serving_since_;
  std::optional<alarms::entry> alarm_;
};

}  // namespace parley::detail::rpc
