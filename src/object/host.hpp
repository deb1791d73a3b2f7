#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "object/service.hpp"
#include "object/strand.hpp"
#include "parley/detail/keyed_core.hpp"
#include "rpc/endpoint.hpp"

namespace parley::detail {

/// Gives what arrives for a collection or a container to its shards, each of which is a strand.
///
/// With one shard, a batch usually runs where it lies. On a pool, one more strand takes the batches
/// in order, and copies each frame to the queue of its shard.
class object_host {
 public:
  /// A sampled post or call between two objects.
  struct talk {
    std::uint64_t from;
    std::uint64_t to;
    int rank;
    float messages;
  };

  struct shard_state {
    std::shared_ptr<strand> order;
    std::vector<talk> talks = {};  ///< The latest. The strand guards these two.
    std::size_t next_talk = 0;
  };

  object_host(keyed_core& owner, placement its_place);

  /// Returns the function's body, and sets `placed` to its placement.
  std::shared_ptr<function_body> open(const action* const& actions, placement& placed);
  void close() noexcept;

  /// Runs `work` as a piece of the shard's work, or else calls `refuse` if it has closed by then.
  void queue(unsigned shard, std::size_t bytes, std::function<void()> work, const responder& reply);

  /// While a walk lasts, its own posts may need the credit of what arrives.
  void note_walks(int change);

  [[nodiscard]] bool is_closed() const noexcept {
    return is_closed_.load(std::memory_order_relaxed);
  }

  rpc::endpoint& functions;
  object_service& objects;
  const placement where;
  std::vector<shard_state> shards;

 private:
  class body;
  class queued_work;

  void accept(bytes_view frames, const responder& reply);
  void spread(bytes_view frames, const responder& reply);
  void queue_frames(unsigned shard, std::vector<std::byte> frames, responder reply);
  void run(unsigned shard, bytes_view frames, const responder& reply);
  void refuse(const responder& reply) const noexcept;
  void regulate();

  /// Of the first frame. If there is none, it refuses that frame, takes it away and returns null.
  const action* action_of(bytes_view& frames, const responder& reply) const;

  keyed_core& owner_;
  const action* const* actions_ = nullptr;
  std::shared_ptr<strand> spreader_;
  std::vector<std::vector<std::byte>> spread_;  // by shard; the spreader guards it
  std::atomic<bool> is_closed_{false};          // a strand orders it for those who need that
  std::atomic<bool> was_unwound_{false};
  std::atomic<std::size_t> queued_bytes_{0};
  std::mutex pressure_mutex_;  // guards the rest; taken before the lane
  int walks_ = 0;
};

}  // namespace parley::detail
