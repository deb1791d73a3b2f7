#pragma once

#include <forward_list>
#include <functional>
#include <vector>

#include "reactor/lane.hpp"

namespace parley::detail {

enum class stop_cause : unsigned char {
  cancel,
  time_limit,
  loser,  ///< A future that has lost in `when_any` is being dropped.
};

enum class stop_outcome : unsigned char {
  stopped,    ///< It ends with `errc::cancelled`, though maybe only after user code has passed that
              ///< on.
  requested,  ///< Another rank decides whether it does.
  refused,    ///< Nothing has changed.
  soon,       ///< Nor here, but it can be undone once its transfer has ended.
  contended,  ///< Nor here, since another thread has something that the plan needs.
};

/// Stops a future and all that it waits for, or else nothing. So whoever gives up on an operation
/// either gets its result, or finds things as if it had never started.
///
/// It first asks each operation what that would take, and holds their lanes from then on. It keeps
/// a list and never recurses, since a chain of futures may be longer than the stack allows.
class stop_plan {
 public:
  using action = std::function<void()>;

  /// With the lane `held`. Nobody may delete the operation of `whole` meanwhile.
  static stop_outcome carry_out(const future_base& whole, stop_cause cause, lane& held) noexcept;

  /// The same without a lane. It tries again for as long as it is `contended`.
  static stop_outcome carry_out(const future_base& whole, stop_cause cause) noexcept;

  // For `operation::plan_stop`.

  [[nodiscard]] stop_cause cause() const noexcept { return cause_; }

  /// Whether a future may stop waiting for work that goes on, such as that behind a promise.
  [[nodiscard]] bool may_stop_waiting() const noexcept {
    return cause_ == stop_cause::time_limit || (cause_ == stop_cause::cancel && is_joint_);
  }

  /// It stops only if `source` does.
  void require(const future_base& source) { unvisited_.push_back(&source); }

  /// The same for several.
  void require_all(std::span<const future_base* const> sources);

  /// It stops in any case, and `source` does if it can.
  void drop_as_loser(const future_base& source) { losers_.push_back(&source); }

  // The steps, in the order in which they are taken. What is put back must not match a receive that
  // is about to be cancelled, so undoing comes last.

  void prepare(action step) { preparations_.push_back(std::move(step)); }
  void cancel(action step) { cancellations_.push_back(std::move(step)); }
  void undo(action step) { undoings_.push_back(std::move(step)); }

  /// For one that `operation::cancel` stops. Returns true.
  bool cancel_if_pending(operation& waiting);

  /// Runs at the end, whatever the outcome.
  void finally(action step) { cleanups_.push_back(std::move(step)); }

  // These return false.

  /// Only another rank can stop it. Since that may fail, it is asked only if nothing else is at
  /// stake.
  bool request(action step);
  bool refuse(stop_outcome why) noexcept;

 private:
  stop_plan(stop_cause cause, lane& held) : cause_(cause), held_{&held} {}

  stop_outcome attempt(const future_base& whole);
  bool visit_all(const future_base& whole);
  bool visit(const future_base& next);
  bool take(lane& wanted);
  void commit();

  stop_cause cause_;
  stop_outcome refusal_ = stop_outcome::refused;
  bool is_joint_ = false;
  std::vector<const lane*> held_;
  std::forward_list<lane::guard> guards_;
  std::vector<const future_base*> unvisited_;
  std::vector<const future_base*> losers_;
  std::vector<operation*> ended_;  // those that have ended, and now count as cancelled
  std::vector<action> preparations_;
  std::vector<action> cancellations_;
  std::vector<action> undoings_;
  std::vector<action> cleanups_;
  action request_;
};

}  // namespace parley::detail
