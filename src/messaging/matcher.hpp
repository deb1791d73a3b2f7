#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "messaging/match_table.hpp"
#include "messaging/traffic_log.hpp"
#include "parley/component/bytes.hpp"
#include "reactor/lane.hpp"

namespace parley::detail {

class matcher;

/// A receive or a probe.
class receive_operation final : public operation {
 public:
  receive_operation(lane& owner, matcher& table, match_key wanted, writable_bytes buffer) noexcept
      : operation(&owner), key(wanted), room(buffer), matcher_(&table) {}

  bool cancel() noexcept override;
  bool plan_stop(stop_plan& plan) noexcept override;

  /// Completes it, once `room` is filled, with the failure that matching found, if any.
  void finish() noexcept { home->complete(*this, failure); }

  /// The same after `matcher::owner::fetch`.
  void finish_fetching() noexcept {
    if (trace::is_on()) record(trace::kind::fetch_end);
    finish();
  }

  match_key key;
  writable_bytes room;         ///< After matching, exactly the part that is to be filled.
  std::uint64_t group_id = 0;  ///< If `key.context` is not the world's.

 private:
  friend class matcher;
  friend class match_table<receive_operation>;

  void record(trace::kind what) const noexcept;

  matcher* matcher_;
  bool has_matched_ = false;  // with a message that it takes, so never for a probe
  // When it was posted, and once it has matched, when its message arrived. Of a probe: zero, or one
  // more than the number that it claims under.
  std::uint64_t sequence_ = 0;
  intrusive_list<receive_operation>::links in_bucket;
};

/// Pairs messages with receives, in the order of arrival and of posting. Without wildcards the cost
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
  ~matcher();

  operation* receive(match_key from, writable_bytes buffer) {
    return post(*new receive_operation(lane_, *this, from, buffer));
  }
  operation* receive(match_key from, std::unique_ptr<attachment> storage);

  /// With a `number`, it moves the message to `claimed_key`.
  operation* probe(match_key from, std::optional<int> number = {});

  static constexpr match_key claimed_key(int peer, int number) noexcept {
    return {context_count, peer, number};
  }

  /// A whole message has arrived. Returns false if a copy of it is kept for a later receive.
  bool on_eager(match_key key, bytes_view payload) {
    traffic_.note_eager(key.peer, key.tag, payload.size());
    receive_operation* const taker = take_receive(key);
    if (taker == nullptr) return !keep(key, payload.size(), payload, false);
    deliver(*taker, key, payload);
    return true;
  }

  /// The envelope of a message of `size` bytes has arrived. `ticket` is copied, for `fetch`.
  /// `lacks_credit` says that it would otherwise have come whole.
  void on_announced(match_key key, std::size_t size, bytes_view ticket, bool lacks_credit = false);

  // For the `flow_control`.

  /// Whether a message that no receive has taken waits at `peer` for want of credit.
  [[nodiscard]] bool is_stalled(int peer) const { return stalled_.contains(peer); }

  /// Fetches those of them that `pay` accepts, oldest first. They then count as eager messages.
  void fetch_stalled(const std::function<bool(int peer, std::size_t size)>& pay);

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

  /// Drops some of those, as receives with no room would.
  void discard(const std::function<bool(match_key, bool is_announced)>& is_unwanted);

 private:
  friend class receive_operation;

  struct imposed_ban {
    ban what;
    errc cause;
    std::set<int> cut_off = {};  // the senders of which a message has been discarded
  };

  class early_fetch;

  // A message that no receive has taken yet. Its payload, or its ticket, follows it in memory.
  struct unexpected {
    match_key key;
    bool announced;
    bool lacks_credit = false;
    bool is_put_back = false;  // its sender has the credit for it again
    int sent_tag;              // also once it is claimed
    std::size_t size;
    std::size_t stored_size;
    std::uint64_t sequence;
    early_fetch* fetched = nullptr;  // has the payload, in place of the ticket; owned
    intrusive_list<unexpected>::links in_bucket;
    intrusive_list<unexpected>::links in_arrivals;

    writable_bytes stored() noexcept {
      return {reinterpret_cast<std::byte*>(this + 1), stored_size};
    }
  };

  static bool has_wildcard(match_key key) noexcept { return (key.peer | key.tag) < 0; }

  operation* post(receive_operation& posted) {
    if (arrivals_.first != nullptr && take_unexpected(posted)) return &posted;
    if (has_bans_ && turn_away(posted)) [[unlikely]] {
      return &posted;
    }
    posted.sequence_ = next_sequence_++;
    receives_.insert(posted);
    wildcard_receives_ += has_wildcard(posted.key) ? 1 : 0;
    return &posted;
  }

  receive_operation* take_receive(match_key key) noexcept {
    receive_operation* const taker =
        wildcard_receives_ == 0 ? receives_.take_oldest(key) : take_with_wildcards(key);
    if (taker != nullptr) taker->sequence_ = next_sequence_++;
    return taker;
  }

  void unpost(receive_operation& posted) noexcept {
    receives_.erase(posted);
    wildcard_receives_ -= has_wildcard(posted.key) ? 1 : 0;
  }

  void bind(receive_operation& taker, match_key key, std::size_t size) noexcept {
    ++matches_;
    taker.has_matched_ = true;
    taker.received = {.source = key.peer, .tag = tag{key.tag}, .bytes = size};
    if (taker.attached || size > taker.room.size()) [[unlikely]] {
      find_room(taker);
    } else {
      taker.room = taker.room.first(size);
    }
  }

  void deliver(receive_operation& taker, match_key key, bytes_view payload) noexcept {
    bind(taker, key, payload.size());
    copy_bytes(taker.room.data(), payload.first(taker.room.size()));
    taker.finish();
  }

  static void find_room(receive_operation& taker) noexcept;
  static void destroy(unexpected* message) noexcept;
  void unlist(unexpected& message) noexcept;
  void end_stall(unexpected& message) noexcept;
  void fetch(receive_operation& taker, match_key key, std::size_t size, bytes_view ticket);
  receive_operation* take_with_wildcards(match_key key) noexcept;
  unexpected* find_unexpected(match_key wanted) noexcept;
  bool take_unexpected(receive_operation& taker);
  bool keep(match_key key, std::size_t size, bytes_view stored, bool announced,
            bool lacks_credit = false);
  void put_back(const receive_operation& undone);
  void answer(receive_operation& probing, unexpected& message) noexcept;

  [[nodiscard]] errc ban_on(match_key wanted) const noexcept;
  bool is_banned(match_key message, bool is_announced);
  bool turn_away(receive_operation& posted) noexcept;
  void withdraw_banned();
  void release_sender(match_key key, std::size_t size, bytes_view ticket);

  lane& lane_;
  owner& owner_;
  traffic_log& traffic_;
  match_table<receive_operation> receives_;  // under their keys as given, wildcards included
  std::uint64_t next_sequence_ = 0;
  std::uint64_t matches_ = 0;
  int wildcard_receives_ = 0;
  bool has_bans_ = false;
  match_table<unexpected> unexpected_;
  intrusive_list<unexpected> arrivals_;  // owns them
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
