#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>

#include "core/started_instances.hpp"
#include "messaging/messaging.hpp"
#include "selection/decision.hpp"
#include "selection/local_selection.hpp"
#include "window/host_memory.hpp"
#include "window/memory_broker.hpp"
#include "window/window.hpp"

namespace parley::detail {

/// What the windows of one lane share. It may outlive the runtime, but is used only while the lane
/// is open.
class window_service {
 public:
  /// With the lane held. `transports` are those of a lane that does not use the job's.
  window_service(std::shared_ptr<lane> home, messaging& engine, local_selection& selectors,
                 std::shared_ptr<started_instances> started, settings config, job ranks,
                 std::shared_ptr<fabric> transports);

  // With the lane held.

  /// Gives the window its id, and from now on its notices.
  std::uint64_t enrol(window_state& made);
  void strike_off(std::uint64_t id) noexcept { windows_.erase(id); }

  /// Null if it has ended.
  [[nodiscard]] window_state* find(std::uint64_t id) const noexcept {
    const auto found = windows_.find(id);
    return found != windows_.end() ? found->second : nullptr;
  }

  /// Throws `std::system_error`.
  memory_broker& broker();

  /// Making and mapping shared memory takes far longer than the rest of a window. So a rank keeps
  /// that of its last small one, and leaves in `ended` whatever it does not keep.
  void keep_as_spare(std::unique_ptr<host_memory>& ended) noexcept {
    if (ended && ended->mapping.bytes().size() <= largest_spare) spare_.swap(ended);
  }
  std::unique_ptr<host_memory> take_spare() noexcept { return std::move(spare_); }

  started_instances& started() const noexcept { return *started_; }

  // Missing ranks; see `losses` and `departures`. Ranks are the job's.

  void lose(int rank);

  /// What fails a request to a window that has ended here.
  [[nodiscard]] errc cause_of_ending() const noexcept { return cause_of_ending_; }

  /// Whether some rank waits in `shrink`; see `window_state::interrupt`.
  void interrupt(bool is_on);
  [[nodiscard]] bool is_interrupted() const noexcept { return is_interrupted_; }

  [[nodiscard]] std::set<int> awaited_notifiers() const;
  void note_departure(int rank);
  [[nodiscard]] bool are_flushed() const;
  [[nodiscard]] std::vector<std::string> describe_waits() const;

  /// The runtime is ending, and has stopped all instances.
  void stop();

  // Without the lane, on any thread.

  local_selection& selectors() const noexcept { return selectors_; }
  [[nodiscard]] reporter reporter_for(const std::string& origin) const;

  /// A started instance. Throws `failure`, and then always does.
  window& component(const std::string& name);

  /// A reference to the transports of messaging, which must use some.
  std::shared_ptr<fabric> shared_transports();

  /// Says what became of each candidate, unless this rank has said the same before or a lower one
  /// does. `job_ranks` are those of the election's.
  void announce(const decision& made, const std::vector<int>& job_ranks);
  void say_once(diagnostic said, int level, const std::vector<int>& job_ranks);

  /// After the lane has closed.
  void release_components();

 private:
  static constexpr std::size_t largest_spare = std::size_t{1} << 20U;

  struct activated {
    std::shared_ptr<instance> made;
    finding failed;
  };

  std::shared_ptr<lane> home_;
  local_selection& selectors_;
  std::shared_ptr<started_instances> started_;
  settings config_;
  job ranks_;

  // The lane guards these.
  std::unordered_map<std::uint64_t, window_state*> windows_;
  std::uint64_t last_id_ = 0;
  errc cause_of_ending_ = errc::closed;
  bool is_interrupted_ = false;
  std::optional<memory_broker> broker_;
  std::unique_ptr<host_memory> spare_;

  std::mutex mutex_;  // guards the rest; it is taken before the lane
  std::map<std::string, activated> components_;
  std::shared_ptr<fabric> shared_transports_;
  std::set<std::string> said_;
};

}  // namespace parley::detail
