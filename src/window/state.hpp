#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "base/intrusive_list.hpp"
#include "base/shuffle.hpp"
#include "collective/collective_group.hpp"
#include "parley/window.hpp"
#include "selection/decision.hpp"
#include "window/device_accesses.hpp"
#include "window/group_transports.hpp"
#include "window/host_memory.hpp"
#include "window/lock_queue.hpp"
#include "window/shuffled_accesses.hpp"
#include "window/window.hpp"

namespace parley::detail {

class routine;
class window_service;
struct team;

/// What ranks tell each other about a window, as an active message.
struct window_notice {
  enum class kind : std::uint32_t {
    lock_shared,  ///< `count` is its ticket, and `offset` what the sender calls the window.
    lock_exclusive,
    lock_overtaking,
    lock_given_back,  ///< The sender has left a `lock_word` that was closed.
    lock_answered,    ///< `count` is its ticket. It is granted unless there is a `failure`.
    lock_withdrawn,   ///< Likewise, and it may have been granted since.
    unlock,
    forget_locks,
    put_is_complete,
    revoke,   ///< The sender's part is going away. `offset` is what it calls the window, and
              ///< `failure` the loss that is the reason, if any.
    revoked,  ///< The sender will not touch it again.
  };

  std::uint64_t window_id = 0;  ///< What the receiver calls it.
  kind what;
  std::int32_t tag = 0;  ///< Or a `lock_kind`.
  std::uint64_t offset = 0;
  std::uint64_t count = 0;
  std::int64_t failure = 0;  ///< An `errc`.
};

/// One rank's side of a window. Ranks are the group's. The caller has checked all arguments.
///
/// It is made and destroyed without the lane, and its public fields are set in between by `making`.
/// Its functions need the lane held and open; an operation is null if it has succeeded at once.
class window_state final : public attachment {
 public:
  struct part {
    std::byte* mapped = nullptr;  ///< Null if operations take the route.
    std::size_t count = 0;
    std::byte* direct = nullptr;
    std::uint64_t id = 0;
    errc revocation{};       ///< Why it has gone, if it has. The lane guards it.
    int place = -1;          ///< In `control`, if this rank may use that for it.
    std::uint64_t note = 0;  ///< See `window_memory`.
    memory_kind memory = memory_kind::host;

    // The lane guards these too.
    bool may_be_in_arena = false;
    std::shared_ptr<std::byte> in_arena = {};
  };

  /// One of the locks of one part.
  struct lock_name {
    int rank;
    lock_kind which;

    // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 misreads the generated comparison
    friend auto operator<=>(lock_name, lock_name) = default;
  };

  window_state(group ranks, std::size_t element_bytes);
  window_state(const window_state&) = delete;
  window_state& operator=(const window_state&) = delete;
  ~window_state() override;

  [[nodiscard]] const part& part_of(int rank) const noexcept {
    return parts[static_cast<std::size_t>(rank)];
  }
  [[nodiscard]] std::uint64_t id() const noexcept { return id_; }

  /// What atomics on a part that is in reach go through. Needs no lane.
  [[nodiscard]] exclusion guard_of(int rank) const noexcept {
    return {has_exclusion ? &control : nullptr, part_of(rank).place};
  }

  /// Borrows the controls of this host's ranks, in place of one of its own.
  void share_control(part_control* all);

  /// In `control`; negative if it has none.
  [[nodiscard]] int place_of(int rank) const noexcept;

  /// Before any other rank can use the window.
  void start_locks();
  void start_route(const address_book& addresses);

  /// For an access that needs the lane.
  operation* begin(int rank, access wanted);

  /// Tells `rank` of a put, once `put`, which may be null, and all before it are complete there.
  operation* notify_after(operation* put, int rank, const access& wanted, tag label);
  operation* receive_notification(int source, tag label);

  /// False if all accesses so far have been complete at once. Needs no lane: the program orders a
  /// flush after the accesses that it is to cover.
  [[nodiscard]] bool may_need_flush() const noexcept {
    return has_route || is_shuffled || has_device_accesses_.load(std::memory_order_relaxed);
  }

  /// Call it before a flush, a fence or an unlock, without the lane.
  void await_shuffled() const {
    if (is_shuffled) [[unlikely]] {
      shuffled_->await_due();
    }
  }

  operation* flush(int rank, completion wanted);
  operation* flush_all(completion wanted);
  operation* fence();
  operation* lock(lock_name wanted, lock_mode mode);
  operation* unlock(lock_name held);

  // A lock that is taken and given back with these leaves no claim. They need no lane, but for
  // `pass_on`, which says whether the step has succeeded.

  [[nodiscard]] lock_word::outcome take_word(lock_name wanted, lock_mode mode) noexcept;
  [[nodiscard]] lock_word::outcome give_back_word(lock_name held) const noexcept;
  bool pass_on(lock_name name, lock_word::outcome found) const;  // NOLINT(modernize-use-nodiscard)

  /// See `attached_memory`.
  bool attach(writable_bytes added);
  bool detach(const std::byte* start);

  /// Completes when no other rank can touch this one's part any more.
  operation* revoke();

  /// The operation owns `ending`.
  static operation* close(std::unique_ptr<window_state> ending);

  void on_notice(int job_rank, const window_notice& said);

  /// Fails what waits for that rank, and frees the locks that it holds.
  void lose(int rank);

  /// Some rank waits in `shrink`, so after a loss nothing waits for a lock or a notification.
  void interrupt();

  /// The sources for which notifications are awaited, `any_rank` among them.
  [[nodiscard]] std::vector<int> awaited_notifiers() const;

  /// Those that wait for exactly that source, or all.
  void fail_notifications(std::optional<int> source, errc cause);

  /// Whether no access is under way.
  [[nodiscard]] bool is_idle() const;
  void describe_waits(std::vector<std::string>& lines) const;

  /// Fails what waits with `errc::closed`, and stops the route.
  void stop();

  /// After `stop`, and without the lane.
  void release_route() noexcept;

  std::vector<part> parts;
  const std::size_t element_size;
  bool has_route = false;
  const bool is_shuffled = shuffle::is_on();  ///< Then every access takes the lane.
  bool limits_atomics = false;                ///< To those that a device can do.
  bool has_device_atomics = false;
  bool has_exclusion = false;
  unsigned accesses_queued = 0;  ///< Those that did not end at once. It wraps.
  bool is_allocated = false;
  bool is_dynamic = false;
  collective_group& members;
  window_service& all_windows;
  int own_tag = 0;  ///< Of its fences.
  std::shared_ptr<const decision> choice;
  std::unique_ptr<host_memory> memory;
  host_control control;
  attached_memory attached;
  transports_in_use transports;
  std::unique_ptr<window_route> route;

 private:
  using notice = window_notice::kind;

  class notification_wait;
  class lock_wait;

  enum intent : std::uint8_t { fencing = 1, closing = 2 };

  /// This rank's claims on one lock.
  struct claims {
    int held = 0;
    std::uint64_t releases = 0;
    std::map<std::uint64_t, lock_wait*> awaited;  // by ticket
  };

  void tell(int rank, window_notice said) const;
  void on_notification(const notification& arrived, std::uint64_t number);
  void on_lock_answered(lock_name wanted, std::uint64_t ticket, errc failure);
  void on_revoke(int rank, errc loss);
  void on_revoked(int rank);
  void answer_locks();
  void answer_lock(std::size_t which, lock_queue::answer given) const;
  void give_up_lock(lock_name held);
  void give_up_all_locks();
  void forget_locks_of(int rank);
  void fail_lock_waits(errc cause);
  void lose_locks(int rank, errc cause);
  [[nodiscard]] lock_word word_of(lock_name name) const noexcept;
  [[nodiscard]] lock_word word_at(int place, lock_kind which) const noexcept;

  operation* flush_route(completion wanted);

  // These two take an offset in bytes.
  operation* begin_on_host(int rank, const access& wanted);
  operation* begin_with_device(int rank, const access& wanted);

  /// Where the offset of `wanted` lies in this process, or null.
  std::byte* reach_with_lane(int rank, const access& wanted);

  /// Zero unless `rank` is lost; or any rank is, for `any_rank`.
  [[nodiscard]] errc loss_at(int rank) const;

  /// Null unless `rank` is lost, or has destroyed its window.
  [[nodiscard]] operation* refuse_if_gone(int rank) const;

  /// Why nothing may wait for a lock or a notification now; or zero.
  [[nodiscard]] errc interruption() const;
  void fail_waiting();
  operation* start_meeting(intent wanted, std::unique_ptr<attachment> owned);
  static routine meet(team all, window_state& self, intent wanted);

  const group group_;  // keeps `members` alive
  std::uint64_t id_;
  bool is_routing_ = false;
  bool is_stopped_ = false;
  std::atomic<bool> has_device_accesses_ = false;
  std::shared_ptr<device_accesses> device_accesses_;  // from the first on
  std::optional<shuffled_accesses> shuffled_;

  std::array<lock_queue, 2> own_locks_;  // by `lock_kind`
  std::map<lock_name, claims> claims_;
  std::vector<int> locked_ranks_;  // when it began to close
  std::uint64_t last_ticket_ = 0;
  std::atomic<bool> has_taken_words_ = false;
  std::deque<std::pair<std::uint64_t, notification>>
      notifications_;  // by the number of their arrival
  std::uint64_t last_notification_ = 0;
  intrusive_list<notification_wait> notification_waits_;
  operation* revoking_ = nullptr;
  std::set<int> answers_due_;

  // All meetings have one tag, so each waits for the end of the one before.
  bool is_meeting_ = false;
  std::list<operation*> next_meetings_;
};

}  // namespace parley::detail
