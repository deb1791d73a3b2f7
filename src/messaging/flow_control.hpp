#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "reactor/alarms.hpp"
#include "reactor/lane.hpp"

namespace parley::detail {

class matcher;

/// The parameters that each messaging component declares.
parameter<byte_count> declare_credit(std::size_t minimum);
parameter<byte_count> declare_credit_limit();

/// The receiver's side of credit, which bounds the messages that wait here for a receive. The lane
/// is held.
///
/// It also lends more to a sender that has run out, while this rank waits in Parley and receives
/// none of that sender's messages. The sender may be what it waits for, as when two ranks both send
/// before they receive. A loan doubles for as long as that lasts, and ends with the first credit
/// that goes back.
class flow_control final : private alarms::listener {
 public:
  /// The messaging component.
  class owner {
   public:
    /// Adds to what `peer` may send, or takes from it. That may go below zero.
    virtual void adjust_credit(int peer, std::int32_t amount) = 0;

   protected:
    ~owner() = default;
  };

  struct terms {
    std::size_t window;     ///< The credit that a sender starts with.
    std::size_t limit;      ///< Nothing is lent once the matcher holds this much.
    std::string parameter;  ///< The name of the limit.
  };

  flow_control(lane& home, matcher& messages, owner& engine, terms given, int ranks)
      : accounts_(static_cast<std::size_t>(ranks)),
        terms_(std::move(given)),
        lane_(home),
        matcher_(messages),
        owner_(engine) {}

  [[nodiscard]] std::size_t window() const noexcept { return terms_.window; }
  [[nodiscard]] std::size_t limit() const noexcept { return terms_.limit; }

  /// A message that was charged so much has been received. Credit goes back in batches, so three
  /// quarters of the window are always the sender's to use.
  void release(int peer, std::size_t charge) {
    std::size_t& owed = accounts_[static_cast<std::size_t>(peer)].owed;
    owed += charge;
    if (owed >= terms_.window / 4) [[unlikely]] {
      return_credit(peer);
    }
  }

  /// `peer` has announced a message for want of credit.
  void note_stall(int peer);

  /// Nothing is lent or returned from now on.
  void stop() noexcept;

 private:
  struct account {
    std::size_t owed = 0;
    std::size_t returned = 0;  // it may wrap
  };

  struct borrower {
    std::size_t loan = 0;
    std::size_t last_step = 0;         // of the loan; it outlasts that
    std::size_t released_at_step = 0;  // `released_by`, then
    int relapses = 0;                  // loans in a row that began before the last was worked off

    // Since this rank last received one of its messages, or lent to it.
    bool is_stalled = false;
    std::size_t released = 0;
    int reviews_in_wait = 0;
    duration time_in_wait{};
    duration time_in_vain{};  // of that, since this rank last received any message at all
  };

  void return_credit(int peer);
  [[nodiscard]] std::size_t released_by(int peer) const noexcept;
  void on_alarm(errc cause) noexcept override;
  void set_alarm(duration interval) noexcept;
  [[nodiscard]] bool has_application_polled();
  [[nodiscard]] static bool is_relapse(const borrower& sender) noexcept;
  [[nodiscard]] static bool is_stuck(const borrower& sender) noexcept;
  std::size_t enlarge_loan(int peer, borrower& sender, std::size_t room);
  void grant(int peer, std::int64_t amount);

  std::vector<account> accounts_;
  terms terms_;
  lane& lane_;
  matcher& matcher_;
  owner& owner_;
  std::map<int, borrower> borrowers_;
  std::optional<alarms::entry> alarm_;
  duration interval_{};
  std::uint64_t polls_ = 0;  // these two at the last review
  std::uint64_t matches_ = 0;
  bool is_stopped_ = false;
};

}  // namespace parley::detail
