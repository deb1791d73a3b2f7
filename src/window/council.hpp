#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "group/group_state.hpp"
#include "selection/activation_round.hpp"
#include "selection/decision.hpp"

namespace parley::detail {

/// The ranks of a group while they make one window. Every call is collective, and blocks; none
/// comes with the lane held.
///
/// It takes one turn among the group's collectives, whose tag then marks all of the window's own
/// messages. So continuations that run meanwhile cannot get between its steps.
class council {
 public:
  explicit council(group_state& members) noexcept : members_(members) {}

  [[nodiscard]] group_state& members() const noexcept { return members_; }

  /// Known after the first `gather`.
  [[nodiscard]] int tag() const { return tag_.value(); }

  /// What each rank gave. Throws `parley::error`.
  std::vector<std::string> gather(const std::string& mine);

  election vote_on(std::string_view framework);

  /// Decides, and says what became of each candidate.
  std::shared_ptr<const decision> decide_on(election votes) const;

  struct result {
    std::shared_ptr<const decision> made;
    std::shared_ptr<const activation_round> round;
  };

  /// Lets every rank `try_winners`, and decides anew until all succeed. Throws `refusal`, on all
  /// ranks, if no offer is left.
  result activate(std::shared_ptr<const decision> made,
                  const std::function<std::vector<attempt>(const decision&)>& try_winners);

 private:
  group_state& members_;
  std::optional<int> tag_;
};

}  // namespace parley::detail
