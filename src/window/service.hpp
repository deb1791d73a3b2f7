#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>

#include "collective/group_negotiation.hpp"
#include "group/lane_context.hpp"
#include "platform/peer_arenas.hpp"
#include "window/device_requests.hpp"
#include "window/group_transports.hpp"
#include "window/host_memory.hpp"
#include "window/memory_broker.hpp"
#include "window/window.hpp"

namespace parley::detail {

class window_state;

/// What a group's ranks all remember of its earlier windows, so that later ones need no vote.
struct window_history {
  std::array<std::shared_ptr<const decision>, 2> decided = {};  ///< By `is_allocated`.
  transports_in_use::weak_type transports = {};
  std::optional<bool> uses_shared_memory = {};  ///< This rank, with the others of its host.
};

/// What the windows of one lane share. It may outlive the runtime, but is used only while the lane
/// is open.
class window_service final : public service {
 public:
  /// With the lane held. `transports` are those of a lane that does not use the job's.
  window_service(lane_context& context, local_selection& selectors,
                 std::shared_ptr<transport_router> transports);

  // With the lane held.

  /// Gives the window its id, and from now on its notices.
  std::uint64_t add(window_state& made);
  void unregister(std::uint64_t id) noexcept { windows_.erase(id); }

  /// Null if it has ended.
  [[nodiscard]] window_state* find(std::uint64_t id) const noexcept {
    const auto found = windows_.find(id);
    return found != windows_.end() ? found->second : nullptr;
  }

  /// Throws `std::system_error`.
  memory_broker& broker();

  peer_arenas& arenas() noexcept { return arenas_; }
  device_requests& requests_with_devices() noexcept { return device_requests_; }

  /// Making and mapping shared memory takes far longer than the rest of a window. So a rank keeps
  /// that of its last small one, and leaves in `ended` whatever it does not keep.
  void keep_as_spare(std::unique_ptr<host_memory>& ended) noexcept {
    if (ended && ended->mapping.bytes().size() <= largest_spare) spare_.swap(ended);
  }
  std::unique_ptr<host_memory> take_spare() noexcept { return std::move(spare_); }

  /// The thread that makes the group's next window may use it without the lane.
  window_history& history_of(const group_state& members) { return histories_[members.id]; }

  /// What fails a request to a window that has ended here.
  [[nodiscard]] errc cause_of_ending() const noexcept { return cause_of_ending_; }

  /// Whether some rank waits in `shrink`; see `window_state::interrupt`.
  [[nodiscard]] bool is_interrupted() const noexcept { return is_interrupted_; }

  void on_group_ended(group_state& members) noexcept override;
  void on_peer_lost(int rank) override;
  void on_interruption(errc cause) override;
  [[nodiscard]] std::set<int> awaited_peers() const override;
  void on_peer_left(int rank) override;
  void describe_waits(wait_report& report) const override;
  [[nodiscard]] bool is_sending() const override;
  void stop() override;
  void release() override;

  // Without the lane, on any thread.

  void on_peer_ended(int rank) override;

  /// Whether that has been said of a rank of the job. It may be asked with the lane held too.
  [[nodiscard]] bool has_ended(int rank) const;

  local_selection& selectors() const noexcept { return selectors_; }
  [[nodiscard]] reporter reporter_for(const std::string& origin) const;

  /// A started instance. Throws `failure`, and then always does.
  window& component(const std::string& name);

  /// A reference to the transports of messaging, which must use some.
  std::shared_ptr<transport_router> shared_transports();

  /// Prints it, unless this rank has said the same before or a lower one does. Its ranks are those
  /// of `members`.
  void say_once(diagnostic said, int level, const group_state& members);

  /// `detail::negotiate`, which then says in that way what became of each candidate.
  void negotiate(negotiation& state, negotiation::step next, group_allgather& ranks,
                 const std::function<activated(const std::string&)>& make);

 private:
  static constexpr std::size_t largest_spare = std::size_t{1} << 20U;

  struct component_entry {
    std::shared_ptr<instance> made;
    finding failed;
  };

  lane_context& context_;
  local_selection& selectors_;

  // The lane guards these.
  std::unordered_map<std::uint64_t, window_state*> windows_;
  std::unordered_map<std::uint64_t, window_history> histories_;  // by group
  std::uint64_t last_id_ = 0;
  errc cause_of_ending_ = errc::closed;
  bool is_interrupted_ = false;
  std::optional<memory_broker> broker_;
  std::unique_ptr<host_memory> spare_;
  peer_arenas arenas_;
  device_requests device_requests_{context_, *this};

  mutable std::mutex ended_mutex_;  // no other lock is taken under it
  std::set<int> ended_;

  std::mutex mutex_;  // guards the rest; it is taken before the lane
  std::map<std::string, component_entry> components_;
  std::shared_ptr<transport_router> shared_transports_;
  std::set<std::string> said_;
};

}  // namespace parley::detail
