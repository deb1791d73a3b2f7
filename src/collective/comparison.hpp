#pragma once

#include <cstdint>
#include <exception>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "collective/call_log.hpp"
#include "group/lane_context.hpp"

namespace parley::detail {

struct collective_group;

/// The collectives' service. It finds the ranks whose calls differ, and fails their group. The lane
/// is held.
///
/// Such ranks match none of each other's messages (see `call_log`). So a rank whose collective has
/// stalled sends those that it waits for a *claim*: the hash of its calls up to that one. A rank
/// that has got as far with another hash, or never will, answers with its history. The first finds
/// the two calls that differ in that, and the *mismatch* goes to all members. Calls that only send
/// may never stall, so a rank also sends a claim to the next member when it ends.
class call_comparison final : public service, private alarms::listener {
 public:
  explicit call_comparison(lane_context& context);

  /// The group has taken the turn `next_checkpoint`, which is zero while it is not watched.
  void checkpoint(collective_group& members);

  /// Looks for a stall in the group until it is idle.
  void watch(collective_group& members);

  /// A mismatch may have come before the group was made here.
  void on_group_made(group_state& made) override;
  void list_pending(pending_work& found) const override;

  /// Answers those for calls that this rank has made, or never will.
  void answer_claims(collective_group& members);

  /// This rank will call no more collectives in the group.
  void claim_all_calls(collective_group& members);

  /// Fails the group's collectives on all ranks, now and later. `difference` names both sides.
  void declare_mismatch(collective_group& members, const std::string& difference);

  /// For a collective that the program will see fail. Null if the group has no known mismatch.
  std::exception_ptr report_mismatch(const collective_group& members);

  /// Ends the job if the program's calls differed from another rank's, and no collective has told
  /// it so.
  future_base finish() override;
  void on_peer_lost(int /*rank*/) override { end_wait_if_answered(); }

  struct note;

  /// The only thread of a rank's program waits for this call, and so will begin no fence.
  struct blocked_call {
    call_signature called;
    std::uint32_t fences_begun;
  };

 private:
  struct claim {
    int peer;  // in the job, as all ranks here
    std::uint64_t number;
    std::uint64_t hash;
    std::optional<blocked_call> blocked;
  };

  struct mismatch {
    std::string difference;
    bool is_reported = false;
  };

  struct progress_seen {
    std::uint64_t count;                                     // of its calls, at the last review
    std::set<std::tuple<int, std::uint64_t, bool>> claimed;  // since then: peer, turn, is awaited
  };

  void on_alarm(errc cause) noexcept override;
  void set_alarm(duration interval) noexcept;
  void review();
  void review_steps(const std::set<const collective_group*>& stalled);
  void review_awaited_fence(collective_group& members);
  void send_claim(const collective_group& members, int peer, std::uint64_t number,
                  bool is_awaited = false);
  void send(int peer, const note& said);

  void on_message(int source, bytes_view payload);
  void compare(collective_group& members, int peer, const note& theirs);
  [[nodiscard]] bool waits_in_vain(const collective_group& members, int peer,
                                   const note& theirs) const;
  void end_job_if_unreported() const;
  void end_wait_if_answered();
  [[nodiscard]] collective_group* find(std::uint64_t id) const;

  lane_context& context_;
  std::map<std::uint64_t, progress_seen> watched_;  // these three by the group's id
  std::multimap<std::uint64_t, claim> claims_;
  std::map<std::uint64_t, mismatch> mismatches_;
  std::optional<alarms::entry> alarm_;
  duration interval_{};

  std::multiset<int> unacknowledged_;  // a peer for each note
  operation* all_acknowledged_ = nullptr;
  bool has_ended_ = false;
};

}  // namespace parley::detail
