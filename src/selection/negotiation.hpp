#pragma once

#include <map>
#include <memory>
#include <variant>

#include "selection/activation_round.hpp"
#include "selection/decision.hpp"

namespace parley::detail {

using instances_by_name = std::map<std::string, std::shared_ptr<instance>>;

/// What came of activating one component on this rank.
struct activated {
  std::shared_ptr<instance> made = {};  ///< Null if it failed, or the caller keeps what it made.
  std::string address = {};
  std::optional<finding> failed = {};
  std::optional<refusal> beneath = {};  ///< Set too if a framework that it needs did not open.
};

/// One rank's side of bringing up a framework: for the job, for a window or for a further lane.
///
/// The ranks exchange ballots, decide, activate the winners and exchange what came of that. They
/// decide again without the offers that failed, until all succeed or none is left. It does no input
/// or output: each call returns the next step, and the caller reports how that went.
class negotiation {
 public:
  /// An allgather among the ranks, followed by `on_gathered`.
  struct gather {
    std::string step;  ///< What the ranks are doing, in words.
    std::string payload;
    std::string address = {};  ///< For the few ranks that will look it up.
  };

  /// Followed by `on_activated`. Some of the winners may be `active` from an earlier round.
  struct activate {
    std::vector<std::string> winners;
  };
  struct agreed {};
  using step = std::variant<gather, activate, agreed, refusal>;

  struct options {
    int voter;                        ///< This rank's number in the election.
    bool opens = true;                ///< Otherwise it ends once the ballots are counted.
    bool falls_back = true;           ///< Otherwise it ends with the first failure.
    bool looks_up_addresses = false;  ///< The allgather can keep a `gather::address` apart.
  };

  explicit negotiation(options chosen) : options_(chosen) {}

  // It begins with one of these.

  /// `empty` has no ballots yet.
  step vote(election empty, const ballot& mine);

  /// For ranks that have voted before,
  step choose(election votes);

  /// or even decided.
  step resume(std::shared_ptr<const decision> made);

  step on_gathered(const rank_values& payloads, address_book apart = {});
  step on_activated(std::vector<activated> outcomes);

  /// The latest; null until the ballots are counted.
  [[nodiscard]] const std::shared_ptr<const decision>& outcome() const noexcept { return made_; }

  /// Those that it has made itself, oldest first.
  [[nodiscard]] const std::vector<std::shared_ptr<const decision>>& new_decisions() const noexcept {
    return decisions_;
  }
  [[nodiscard]] const instances_by_name& active() const noexcept { return active_; }

  /// Once `agreed`. Its ranks are those of the allgather, and it may outlive the negotiation.
  [[nodiscard]] address_book addresses_of(std::string component) const;

 private:
  [[nodiscard]] refusal with_other_ways(refusal refused) const;

  options options_;
  election votes_;
  std::shared_ptr<const decision> made_;
  std::vector<std::shared_ptr<const decision>> decisions_;
  std::shared_ptr<const activation_round> round_;
  std::optional<refusal> beneath_;
  instances_by_name active_;
};

}  // namespace parley::detail
