#pragma once

#include <cstdint>
#include <memory>

#include "base/intrusive_list.hpp"
#include "base/trace/recorder.hpp"
#include "messaging/match_key.hpp"
#include "parley/layout.hpp"
#include "reactor/lane.hpp"

namespace parley::detail {

class matcher;
class receive_operation;

/// A group other than the world, as the receives that wait in it see it. The lane is held.
class receive_scope {
 public:
  /// Completes `ended` in the group's terms, and lets go of the group.
  virtual void complete(receive_operation& ended) noexcept = 0;

 protected:
  ~receive_scope() = default;
};

/// A receive or a probe. Only its own functions complete it.
class receive_operation : public operation {
 public:
  receive_operation(lane& owner, matcher& table, match_key wanted,
                    const buffer_view& buffer) noexcept
      : operation(&owner), key(wanted), room(buffer), matcher_(&table) {}

  /// Makes one that has succeeded, with one run and no attachment, as good as new.
  void renew(lane& owner, matcher& table, match_key wanted, std::span<std::byte> buffer) noexcept {
    finished.store(false, std::memory_order_relaxed);  // no other thread knows of it
    awaited = has_matched_ = false;
    home = &owner;
    follower = nullptr;
    key = wanted;
    room.origin = buffer.data();
    room.size = buffer.size();
    scope = nullptr;
    matcher_ = &table;
  }

  bool cancel() noexcept final;
  bool plan_stop(stop_plan& plan) noexcept final;
  [[nodiscard]] wait_cause describe(int depth) const noexcept final;

  // One whose buffer is on a device begins with an empty `room`, so that no host message is
  // copied there.

  /// Where a message of `bytes` goes, if `room` is smaller. May throw `bad_alloc`.
  virtual buffer_view larger_room(std::size_t /*bytes*/) { return room; }

  /// The message that is about to match is on a device.
  virtual void expect_device() noexcept {}

  /// Completes it, once `room` is filled, with the failure that matching found, if any.
  void finish() noexcept {
    scope == nullptr ? home->complete(*this, failure) : scope->complete(*this);
  }

  /// The same after `matcher::owner::fetch`.
  void finish_fetching() noexcept {
    if (trace::is_on()) record(trace::kind::fetch_end);
    home->counts().unfinished_received -= received.bytes;
    finish();
  }

  void fail(errc cause) noexcept {
    failure = cause;
    finish();
  }

  match_key key;
  buffer_view room;  ///< After matching, exactly the part that is to be filled.
  receive_scope* scope = nullptr;
  std::uint64_t group_id = 0;       ///< If `key.context` is not the world's.
  bool counts_as_received = false;  ///< For the `scope`.

 private:
  friend class matcher;
  friend class posted_queue;
  template <class Node>
  friend class match_table;

  void record(trace::kind what) const noexcept;

  bool has_matched_ = false;  // with a message that it takes, so never for a probe
  bool is_hashed_ = false;
  matcher* matcher_;
  // Its place among those that are hashed, and once it has matched, when its message arrived. Of a
  // probe: zero, or one more than the number that it claims under.
  std::uint64_t sequence_ = 0;
  intrusive_list<receive_operation>::links in_bucket;
};

/// One that keeps the layout of its room.
class strided_receive final : public receive_operation {
 public:
  using receive_operation::receive_operation;

 private:
  std::shared_ptr<const layout> shape_ = room.keep_shape();
};

}  // namespace parley::detail
