#pragma once

#include <memory>
#include <vector>

#include "base/intrusive_list.hpp"
#include "collective/shared_area.hpp"
#include "group/lane_context.hpp"

// A group's collectives use its `shared_area` one after the other, in the order of their turns. The
// lane is held.
namespace parley::detail {

class collective_base;
class shared_queue;
struct collective_group;

/// A collective's place in the queue.
class shared_place {
 public:
  shared_place(shared_queue& queue, collective_base& owner, int tag) noexcept;
  shared_place(const shared_place&) = delete;
  shared_place& operator=(const shared_place&) = delete;
  ~shared_place() { leave(); }

  [[nodiscard]] bool is_first() const noexcept { return in_queue_.previous == nullptr; }

  /// A later poll calls the owner's `end_shared_wait`, once it is first and has ended `round`, if
  /// that is not null.
  void wait_for(shared_round* round) noexcept {
    round_ = round;
    is_waiting_ = true;
  }

  /// It must do so while it still holds its group.
  void leave() noexcept;

 private:
  friend class shared_queue;

  shared_queue* queue_;  // null once it has left
  collective_base& owner_;
  shared_round* round_ = nullptr;
  int tag_;
  bool is_waiting_ = false;
  intrusive_list<shared_place>::links in_queue_;
};

/// The service that polls the queues in which something waits.
class shared_collectives final : public service, private event_source {
 public:
  explicit shared_collectives(lane_context& context) : context_(context) { wants_poll = false; }

  void list_unmatched_turns(std::vector<match_key>& keys) const override;
  void stop() override;

 private:
  friend class shared_place;
  friend class shared_queue;

  void make_room_for_queue();
  void add_busy(shared_queue& queue) noexcept;
  void remove_busy(shared_queue& queue) noexcept;

  int poll() override;
  void slow_poll() override;
  duration arm() override;
  void disarm() override;

  lane_context& context_;
  std::vector<shared_queue*> busy_;  // has the capacity for all
  std::size_t queues_ = 0;
  bool is_polled_ = false;
  bool is_armed_ = false;
};

/// A wait that lasts posts a receive from the awaited rank, the *watch*, which no message matches.
/// So whatever finds a loss, a departure or a mismatch by the waiting receives finds this wait too.
class shared_queue final : public observer {
 public:
  /// Not from inside a poll.
  explicit shared_queue(collective_group& members);
  shared_queue(const shared_queue&) = delete;
  shared_queue& operator=(const shared_queue&) = delete;
  ~shared_queue() { --service_.queues_; }

  [[nodiscard]] bool is_empty() const noexcept { return places_.first == nullptr; }
  [[nodiscard]] collective_base& first() const noexcept { return places_.first->owner_; }

  /// For the first in the queue, or for any while it is empty. Says whether the round has ended.
  [[nodiscard]] bool advance(shared_round& round) noexcept;

  /// Its two halves, around `shared_area::advance`. The first gives the failure that ends the round
  /// at once, if any.
  [[nodiscard]] errc obstacle() const noexcept;
  [[gnu::always_inline]] void end_attempt(bool has_ended) noexcept {
    if (const std::uint64_t sleepers = area->take_sleepers(); sleepers != 0) wake(sleepers);
    if (const int rank = has_ended ? nobody : area->awaited(); rank != awaited_) await(rank);
  }

  /// After an attempt in vain, for a thread that has nothing else to do while the queue is empty.
  /// Returns true when another is worth it, or false once an ordinary wait is as cheap. `spent`
  /// starts at zero for each round.
  [[nodiscard]] bool busy_poll(int& spent);

  std::unique_ptr<shared_area> area;  ///< Null until the ranks have agreed on one.
  bool is_refused = false;            ///< They have agreed to do without.

 private:
  friend class shared_place;
  friend class shared_collectives;

  static constexpr int nobody = -1;

  bool spin(int& spent, int limit);
  int poll() noexcept;
  bool arm() noexcept;
  void disarm() noexcept;
  void close() noexcept;
  void list_turns(std::vector<match_key>& keys) const;
  void post_watch() noexcept;

  void await(int rank) noexcept {
    if (watch_ != nullptr || wants_wake_up_) end_long_wait();
    awaited_ = rank;
    slow_polls_ = 0;
    watch_failure_ = {};
  }
  [[gnu::noinline]] void end_long_wait() noexcept;
  [[gnu::noinline]] void wake(std::uint64_t sleepers) noexcept;

  void on_complete(operation& watch) noexcept override;
  [[nodiscard]] const char* purpose() const noexcept override;

  collective_group& members_;
  shared_collectives& service_;
  bool has_whole_host_;
  intrusive_list<shared_place> places_;
  errc closed_for_{};

  // The wait of the first place.
  int awaited_ = nobody;
  int slow_polls_ = 0;
  bool wants_wake_up_ = false;
  errc watch_failure_{};
  operation* watch_ = nullptr;  // owned
};

}  // namespace parley::detail
