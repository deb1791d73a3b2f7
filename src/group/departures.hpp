#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "group/member_list.hpp"
#include "messaging/matcher.hpp"

namespace parley::detail {

class lane_context;

/// Ends the waits for ranks that have ended their runtime. Ranks are the job's, and the lane is
/// held.
///
/// Telling all ranks of each departure would take the square of the job. So a rank that has waited
/// long asks those that it waits for, and each answers once it leaves. The farewell travels behind
/// its last message, so a receive that has not matched by then never will.
class departures {
 public:
  explicit departures(lane_context& context);

  /// This rank's program has ended.
  void begin_leaving();

  [[nodiscard]] bool is_leaving() const noexcept { return is_leaving_; }

  /// All have.
  void stop();

 private:
  /// A collective, by its traffic and its tag.
  using turns = std::vector<std::int64_t>;

  void on_message(int source, bytes_view payload);
  void ask_receivers();
  void review(const operation* awaited);
  bool review_receive(receive_operation& waiting, bool is_awaited);
  [[nodiscard]] bool is_sending() const;
  bool is_at_rest();
  void look_for_senders(const operation& awaited);
  void give_up(const operation& awaited);
  [[nodiscard]] errc cause_for(match_key awaited, int leaver) const;
  void ask(int peer);
  std::optional<int> ask_next_member();
  void answer_askers();

  lane_context& context_;
  bool is_leaving_ = false;
  bool is_stopped_ = false;
  std::optional<int> last_to_leave_;  // set by a review if only this rank could end the wait
  std::set<int> askers_;
  std::set<int> asked_;
  std::map<int, turns> departed_;  // with the collectives in which each still takes part

  // For a receive from any rank, these are asked one after the other.
  std::shared_ptr<const member_list> sought_;
};

}  // namespace parley::detail
