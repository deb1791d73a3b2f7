#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "base/block_cache.hpp"
#include "messaging/device_messaging.hpp"
#include "messaging/posted_queue.hpp"
#include "messaging/traffic_log.hpp"
#include "messaging/unexpected_queue.hpp"

namespace parley::detail {

/// Pairs messages with receives, in the order of arrival and of posting. The cost
/// does not depend on how many are waiting. Every call comes with the lane held.
class matcher {
 public:
  /// The messaging component that feeds the matcher.
  class owner {
   public:
    /// An announced message has matched: fill `matched.room`, and then `finish_fetching`.
    virtual void fetch(receive_operation& matched, bytes_view ticket) = 0;

    /// An eager message that had to be kept has been received, so its credit is free.
    virtual void release(int source, std::size_t bytes) = 0;

   protected:
    ~owner() = default;
  };

  matcher(lane& home, owner& engine, traffic_log& traffic)
      : lane_(home), owner_(engine), traffic_(traffic) {}
  matcher(const matcher&) = delete;
  matcher& operator=(const matcher&) = delete;

  /// Not yet posted.
  [[gnu::always_inline]] receive_operation& make_receive(match_key from, writable_bytes buffer) {
    return *::new (block_cache::take(sizeof(receive_operation)))
        receive_operation(lane_, *this, from, buffer_view(buffer));
  }

  /// Whether `post` would only have to `enqueue`.
  [[nodiscard]] bool is_clear() const noexcept {
    return unexpected_.first() == nullptr && !has_bans_;
  }
  void enqueue(receive_operation& posted) noexcept { receives_.append(posted); }

  receive_operation* post(receive_operation& posted) {
    if (is_clear() || !(take_unexpected(posted) || (has_bans_ && turn_away(posted)))) {
      enqueue(posted);
    }
    return &posted;
  }

  receive_operation* receive(match_key from, writable_bytes buffer) {
    return post(make_receive(from, buffer));
  }
  receive_operation* receive(match_key from, const buffer_view& buffer);
  receive_operation* receive(match_key from, std::unique_ptr<attachment> storage);

  /// With a `number`, it moves the message to `claimed_key`.
  receive_operation* probe(match_key from, std::optional<int> number = {});

  /// Whether such a probe would end at once.
  [[nodiscard]] bool would_answer(match_key from) {
    return (unexpected_.first() != nullptr && unexpected_.find(from) != nullptr) ||
           (has_bans_ && ban_on(from) != errc{});
  }

  static constexpr match_key claimed_key(int peer, int number) noexcept {
    return {context_count, peer, number};
  }

  /// A whole message has arrived. Returns false if a copy of it is kept for a later receive.
  bool on_eager(match_key key, bytes_view payload) {
    traffic_.note_eager(key.peer, key.tag, payload.size());
    receive_operation* const taker = take_receive(key);
    if (taker == nullptr) return !keep_copy(key, payload);
    deliver(*taker, key, payload);
    return true;
  }

  /// The same, but the caller notes the traffic. Returns false, and does nothing, unless the oldest
  /// receive of all takes it.
  [[gnu::always_inline]] bool try_first(match_key key, bytes_view payload) noexcept {
    receive_operation* const taker = receives_.take_first(key);
    if (taker == nullptr) return false;
    taker->sequence_ = next_sequence_++;
    deliver(*taker, key, payload);
    return true;
  }

  [[nodiscard]] bool expects_any() const noexcept { return !receives_.empty(); }
  [[nodiscard]] bool is_expected(match_key message) { return receives_.find(message) != nullptr; }

  /// The start of a message that comes in parts. Returns the receive that is to be filled and
  /// finished, or else gives `kept`, which is to be filled and passed to `on_eager_end`.
  receive_operation* on_eager_start(match_key key, std::size_t size,
                                    unexpected_queue::handle& kept);

  /// Returns as `on_eager` does.
  bool on_eager_end(unexpected_queue::handle whole);

  /// Takes a message of this rank to itself, which needs no credit. Returns false, and does
  /// nothing, if it would have to be kept and `may_keep` is false.
  bool on_own(match_key key, const const_buffer_view& data, bool may_keep);

  /// Why a message waits at its sender.
  enum class delay : std::uint8_t {
    by_choice,
    lacks_credit,  ///< It would otherwise have come whole.
    on_device,     ///< Then `devices` fetches it, and not the owner.
  };

  /// The envelope of a message of `size` bytes has arrived. `ticket` is copied, for `fetch`.
  void on_announced(match_key key, std::size_t size, bytes_view ticket, delay why = {});

  /// Fetches those unreceived messages on devices that `is_due`, into host memory. They then count
  /// as eager ones that needed no credit.
  void fetch_from_devices(const std::function<bool(int peer, bytes_view ticket)>& is_due);

  device_messaging* devices = nullptr;  ///< Set before the lane is first polled.

  // For the `flow_control`.

  /// Whether a message that no receive has taken waits at `peer` for want of credit.
  [[nodiscard]] bool is_stalled(int peer) const { return stalled_.contains(peer); }

  /// Fetches those of them, oldest first, for as long as `credit` is above zero, and takes their
  /// charges from it. They then count as eager messages.
  void fetch_stalled(int peer, std::int64_t& credit);

  /// What the messages that are here whole, and have not been received, were charged.
  [[nodiscard]] std::size_t bytes_held() const noexcept { return bytes_held_; }

  /// How many receives have matched.
  [[nodiscard]] std::uint64_t matches() const noexcept { return matches_; }

  /// For a message that is put back outside the world: the job's number of its source, which the
  /// receive has as the group's. None if the group is gone.
  std::function<std::optional<int>(const receive_operation&)> on_put_back;

  /// Fails every unmatched receive and probe with `errc::closed`.
  void close();

  // What a missing rank makes pointless.

  /// Each includes those before it.
  enum class ban : std::uint8_t {
    wildcards,  ///< A receive from `any_rank` fails rather than wait.
    waiting,    ///< So does every receive, and a sender's messages are discarded from its first
                ///< announced one on.
    all,        ///< So are the others.
  };

  /// For good, and also for the receives and messages that are there.
  void impose(std::uint32_t context, ban what, errc cause);

  /// Until the next call, receives on these contexts fail rather than wait.
  void interrupt(std::set<std::uint32_t> contexts, errc cause);

  /// Receives from `peer` fail rather than wait.
  void lose(int peer);

  /// The receives and probes that have not matched.
  [[nodiscard]] std::vector<receive_operation*> waiting() const;
  void withdraw(receive_operation& waiting, errc cause) noexcept;

  /// The messages that no receive has taken, oldest first.
  [[nodiscard]] std::vector<match_key> unreceived() const;

  /// How many those are, and the most that they have been.
  [[nodiscard]] std::size_t depth() const noexcept { return depth_; }
  [[nodiscard]] std::size_t greatest_depth() const noexcept { return greatest_depth_; }

  /// Drops that announced message as `discard` would, and says whether it was still there. Its
  /// `name` is the number in the first four bytes of its ticket, which no other open send has.
  bool retract(match_key key, std::uint64_t name);
  static constexpr std::uint64_t name_on_device(std::uint64_t number) noexcept {
    return std::uint64_t{1} << 32U | static_cast<std::uint32_t>(number);
  }

  /// Drops some of the unreceived messages, as receives with no room would.
  void discard(const std::function<bool(match_key, bool is_announced)>& is_unwanted);

 private:
  friend class receive_operation;

  struct imposed_ban {
    ban what;
    errc cause;
    std::set<int> cut_off = {};  // the senders of which a message has been discarded
  };

  receive_operation* take_receive(match_key key) {
    receive_operation* const taker = receives_.find(key);
    if (taker == nullptr) return nullptr;
    receives_.erase(*taker);
    taker->sequence_ = next_sequence_++;
    return taker;
  }

  void bind(receive_operation& taker, match_key key, std::size_t size) noexcept {
    ++matches_;
    taker.has_matched_ = true;
    taker.received = {.source = key.peer, .tag = tag{key.tag}, .bytes = size};
    if (taker.attached || size > taker.room.size) [[unlikely]] {
      find_room(taker);
    } else {
      taker.room.size = size;
    }
  }

  [[gnu::always_inline]] void deliver(receive_operation& taker, match_key key,
                                      bytes_view payload) noexcept {
    bind(taker, key, payload.size());
    payload = payload.first(taker.room.size);
    if (taker.room.is_one_run()) [[likely]] {
      copy_bytes(taker.room.origin, payload);
    } else {
      taker.room.unpack(0, payload);
    }
    taker.finish();
  }

  static void find_room(receive_operation& taker) noexcept;
  unexpected_queue::handle unlist(unexpected_message& message) noexcept;
  void end_stall(unexpected_message& message) noexcept;
  void fetch(receive_operation& taker, match_key key, std::size_t size, bytes_view ticket,
             bool is_on_device);
  void fetch_early(unexpected_message& message);
  bool keep_copy(match_key key, bytes_view payload);
  bool take_unexpected(receive_operation& taker);
  unexpected_queue::handle copy_of(match_key key, const const_buffer_view& data);
  bool keep(unexpected_queue::handle made, std::optional<std::uint64_t> arrival = {});
  void answer_probes(unexpected_message& message);
  void put_back(const receive_operation& undone);
  void answer(receive_operation& probing, unexpected_message& message);

  [[nodiscard]] errc ban_on(match_key wanted) const noexcept;
  bool is_banned(match_key message, bool is_announced);
  bool turn_away(receive_operation& posted) noexcept;
  void withdraw_banned();
  void release_sender(match_key key, std::size_t size, bytes_view ticket, bool is_on_device);

  lane& lane_;
  owner& owner_;
  traffic_log& traffic_;
  posted_queue receives_;
  std::uint64_t next_sequence_ = 0;
  std::uint64_t matches_ = 0;
  bool has_bans_ = false;
  unexpected_queue unexpected_;
  std::size_t depth_ = 0;
  std::size_t greatest_depth_ = 0;
  std::size_t bytes_held_ = 0;
  std::map<int, std::size_t> stalled_;  // the messages that lack credit, by sender
  std::vector<receive_operation*> probes_;
  std::map<std::uint32_t, imposed_ban> bans_;  // by context
  std::set<int> lost_;
  std::set<std::uint32_t> interrupted_;
  errc interruption_{};
  std::uint64_t ban_visits_ = 0;
};

}  // namespace parley::detail
