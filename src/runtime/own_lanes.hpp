#pragma once

#include <condition_variable>
#include <list>
#include <mutex>

#include "runtime/lane_list.hpp"
#include "runtime/progress_manager.hpp"

namespace parley::detail {

/// Makes the lanes that groups ask for, with new instances of the components that the job chose.
///
/// A lane lasts until the runtime ends: its ranks could close their connections earlier only by
/// meeting, and no destructor does. So one whose groups all ranks have dropped serves again.
class own_lanes final : public lane_maker {
 public:
  /// What the job chose.
  struct recipe {
    std::shared_ptr<const decision> messaging;
    std::shared_ptr<const decision> transports;  ///< Null unless messaging uses them.
  };

  /// All references must outlive it.
  own_lanes(control_plane& plane, const rank_setup& setup, failure_service* failures, recipe chosen,
            lane_list& all, progress_manager& progress_actors);

  [[nodiscard]] const lane_context::surroundings& surroundings() const noexcept {
    return surroundings_;
  }

  operation* start_duplicate(const group& parent) override;

  /// Without a lane. Waits for the lanes that are being made, and refuses any more.
  void close();

 private:
  class making;

  struct lane_entry {
    std::uint64_t id;  ///< The same on all its ranks.
    std::shared_ptr<lane_context> context;
    std::shared_ptr<const member_list> members;
    const making* reserved_for;
  };

  control_plane& plane_;
  const rank_setup& setup_;
  lane_context::surroundings surroundings_;
  recipe recipe_;
  lane_list& lanes_;
  progress_manager& progress_;

  std::mutex mutex_;  // guards the rest; it may be taken with a lane held
  std::condition_variable all_made_;
  std::list<lane_entry> entries_;
  std::vector<lane*> bare_lanes_;  // left over from failures
  int under_way_ = 0;
  bool is_closed_ = false;
};

}  // namespace parley::detail
