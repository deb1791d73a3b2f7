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
#include "messaging/messaging.hpp"
#include "parley/component/alarms.hpp"

namespace parley::detail {

struct group_family;
struct group_state;

/// Finds the ranks whose collectives differ, and fails their group. There is one for each lane,
/// which is held unless a function says otherwise.
///
/// Such ranks match none of each other's messages (see `call_log`). So a rank whose collective has
/// stalled sends those that it waits for a *claim*: the hash of its calls up to that one. A rank
/// that has got as far with another hash, or never will, answers with its history. The first finds
/// the two calls that differ in that, and the *mismatch* goes to all members. Calls that only send
/// may never stall, so a rank also sends a claim to the next member when it ends.
class call_comparison final : private alarms::listener {
 public:
  explicit call_comparison(group_family& family);
  call_comparison(const call_comparison&) = delete;
  call_comparison& operator=(const call_comparison&) = delete;
  ~call_comparison() = default;

  /// The group has taken the turn `next_checkpoint`, which is zero while it is not watched.
  void checkpoint(group_state& members);

  /// Looks for a stall in the group until it is idle.
  void watch(group_state& members);

  /// A mismatch may have come before the group was made here.
  void take_over(group_state& made);

  /// Answers those for calls that this rank has made, or never will.
  void answer_claims(group_state& members);

  /// This rank will call no more collectives in the group.
  void claim_all_calls(group_state& members);

  /// Fails the group's collectives on all ranks, now and later. `difference` names both sides.
  void declare_mismatch(group_state& members, const std::string& difference);

  /// For a collective that the program will see fail. Null if the group has no known mismatch.
  std::exception_ptr report_mismatch(const group_state& members);

  /// The program has ended. Ends the job if its calls differed from another rank's, and no
  /// collective has told it so. Call it without the lane, and before the ranks stop polling.
  void finish();

  struct note;

  /// The only thread of a rank's program waits for this call, and so will begin no fence.
  struct blocked_call {
    call_signature called;
    std::uint32_t fences_begun = 0;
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
  void review_steps(const std::set<const group_state*>& stalled);
  void review_awaited_fence(group_state& members);
  void send_claim(const group_state& members, int peer, std::uint64_t number,
                  bool is_awaited = false);
  void send(int peer, const note& said);

  void on_message(int source, bytes_view payload);
  void compare(group_state& members, int peer, const note& theirs);
  [[nodiscard]] bool waits_in_vain(const group_state& members, int peer, const note& theirs) const;
  void end_job_if_unreported() const;
  [[nodiscard]] bool is_answered() const;

  group_family& family_;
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
