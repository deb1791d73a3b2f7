#pragma once

#include <condition_variable>
#include <list>
#include <mutex>

#include "outfit.hpp"
#include "progress_crew.hpp"

namespace parley::detail {

/// Makes the lanes that groups ask for, with new instances of the components that the job chose.
///
/// A lane lasts until the runtime ends: its ranks could close their connections earlier only by
/// meeting, and no destructor does. So one whose groups all ranks have dropped serves again.
class own_lanes final : public lane_maker {
 public:
  /// What the job chose.
  struct recipe {
    std::string messaging;
    std::shared_ptr<const decision> transports;  ///< Null unless messaging uses them.
  };

  /// All references must outlive it.
  own_lanes(control_plane& plane, const rank_setup& setup, overseer* judge, recipe chosen,
            outfits& all, progress_crew& crew);

  [[nodiscard]] const outfit::surroundings& surroundings() const noexcept { return surroundings_; }

  operation* start_duplicate(const group& parent) override;

  /// Without a lane. Waits for the lanes that are being made, and refuses any more.
  void close();

 private:
  class making;

  struct berth {
    std::uint64_t id;  ///< The same on all its ranks.
    outfit* fitted;
    std::shared_ptr<const member_list> members;
    const making* reserved_for;
  };

  control_plane& plane_;
  const rank_setup& setup_;
  outfit::surroundings surroundings_;
  recipe recipe_;
  outfits& outfits_;
  progress_crew& crew_;

  std::mutex mutex_;  // guards the rest; it may be taken with a lane held
  std::condition_variable all_made_;
  std::list<berth> berths_;
  std::vector<lane*> bare_lanes_;  // left over from failures
  int under_way_ = 0;
  bool is_closed_ = false;
};

}  // namespace parley::detail
