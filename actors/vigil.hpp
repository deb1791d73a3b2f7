#pragma once

#include <memory>
#include <thread>

#include "control_plane.hpp"
#include "membership/introduction.hpp"
#include "membership/lookout.hpp"
#include "outfit.hpp"

namespace parley::detail {

/// Joins what hears of the other ranks (the launcher and the lookout, each on a thread that sleeps)
/// to what acts on it: the membership actor, and the operations that wait.
class vigil final : private overseer::audience {
 public:
  /// Every rank makes its own before any starts.
  vigil(control_plane& plane, const roster& everyone, const rank_setup& setup);
  vigil(const vigil&) = delete;
  vigil& operator=(const vigil&) = delete;

  /// Only once the launcher has been left.
  ~vigil();

  /// For the ranks of other hosts.
  [[nodiscard]] std::string address() const { return lookout_ ? lookout_->address() : ""; }

  /// `has_progress_actors` says whether those look after every lane now. Any thread calls it.
  void start(std::shared_ptr<const outfits> lanes, std::shared_ptr<bootstrap> launcher,
             address_book addresses, std::function<bool()> has_progress_actors);

 private:
  void on_lost(int rank) override;
  void on_shrinking(std::uint64_t group, int lost) override;
  void on_survivors(std::uint64_t group, tally proposals) override;
  void on_report_wanted() override;

  /// Whether a thread of the program drives a lane, and so all that have no actor. It takes a
  /// moment to see.
  [[nodiscard]] bool is_polling() const;

  control_plane& plane_;
  job ranks_;
  std::shared_ptr<lookout> lookout_;  // null in a job of one that has no use for it
  std::shared_ptr<const outfits> lanes_;
  std::thread listener_;
};

}  // namespace parley::detail
