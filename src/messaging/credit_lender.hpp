#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "parley/component/alarms.hpp"
#include "parley/component/lane.hpp"

namespace parley::detail {

class matcher;

/// Lends more credit to a sender that has run out, while this rank waits in Parley and receives
/// none of that sender's messages. The sender may be what it waits for, as when two ranks both send
/// before they receive. The lane is held.
///
/// A loan doubles for as long as that lasts, and ends with the first credit that goes back.
class credit_lender final : private alarms::listener {
 public:
  /// The messaging component.
  class owner {
   public:
    /// Adds to what `peer` may send, or takes from it. That may go below zero.
    virtual void adjust_credit(int peer, std::int32_t amount) = 0;

    /// The charges of all of its messages that have been received. It may wrap.
    [[nodiscard]] virtual std::size_t released_by(int peer) const = 0;

   protected:
    ~owner() = default;
  };

  struct terms {
    std::size_t window;     ///< The credit that a sender starts with.
    std::size_t limit;      ///< Nothing is lent once the matcher holds this much.
    std::string parameter;  ///< The name of the limit.
  };

  credit_lender(lane& home, matcher& messages, owner& engine, terms given)
      : lane_(home), matcher_(messages), owner_(engine), terms_(std::move(given)) {}

  /// `peer` has announced a message for want of credit.
  void note_stall(int peer);

  /// Gives back the credit for messages that have been received, less what is on loan.
  void return_credit(int peer, std::size_t amount);

  /// Nothing is lent or returned from now on.
  void stop() noexcept;

 private:
  struct borrower {
    std::size_t loan = 0;
    std::size_t last_step = 0;         // of the loan; it outlasts that
    std::size_t released_at_step = 0;  // `owner::released_by`, then
    int relapses = 0;                  // loans in a row that began before the last was worked off

    // Since this rank last received one of its messages, or lent to it.
    bool is_stalled = false;
    std::size_t released = 0;
    int reviews_in_wait = 0;
    duration time_in_wait{};
    duration time_in_vain{};  // of that, since this rank last received any message at all
  };

  void on_alarm(errc cause) noexcept override;
  void set_alarm(duration interval) noexcept;
  [[nodiscard]] bool has_application_polled();
  [[nodiscard]] static bool is_relapse(const borrower& sender) noexcept;
  [[nodiscard]] static bool is_stuck(const borrower& sender) noexcept;
  std::size_t enlarge_loan(int peer, borrower& sender, std::size_t room);
  void adjust(int peer, std::int64_t amount);

  lane& lane_;
  matcher& matcher_;
  owner& owner_;
  terms terms_;
  std::map<int, borrower> borrowers_;
  std::optional<alarms::entry> alarm_;
  duration interval_{};
  std::uint64_t polls_ = 0;  // these two at the last review
  std::uint64_t matches_ = 0;
  bool is_stopped_ = false;
};

}  // namespace parley::detail
