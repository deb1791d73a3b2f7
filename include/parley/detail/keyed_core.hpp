#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "parley/detail/function_core.hpp"
#include "parley/detail/saved_part.hpp"

// The parts of a collection or a container that do not depend on its types.
//
// It is one remote function. Each of its frames holds the number of an *action*, a key unless the
// action is for all, and arguments. A rank's keys lie in *shards*: one, or many on a pool. The work
// of one shard runs in order, one piece at a time, and only that touches the shard.
namespace parley {

struct balance_result;

namespace detail {

class object_host;
class strand_executor;

struct action {
  /// Runs the leading frames that are its own, and returns the rest.
  bytes_view (*run)(keyed_core& owner, unsigned shard, bytes_view frames, const responder& reply);

  /// Of the key with which the bytes begin. Null if it is for all.
  std::uint64_t (*hash_of)(bytes_view bytes);

  std::uint32_t number = 0;  ///< The same on all ranks.
  unsigned place = 0;        ///< In its list.
  const action* next = nullptr;
};

/// Numbers an action after its type, and puts it first in `list`. Static initialisers call it.
std::uint32_t enlist(const action*& list, action& added, const std::type_info& type) noexcept;

/// Decides which runs of one method are timed. Long ones always are.
struct method_meter {
  int countdown = 1;
  int interval = 1;
  float mean_seconds = 1;
};

class keyed_core : public saved_part, public std::enable_shared_from_this<keyed_core> {
 public:
  /// `title` is such as `collection 'accounts'`.
  keyed_core(const group& all, std::string its_title, std::string its_placing, placement where);
  ~keyed_core() override;

  /// Registers its function, once a `shared_ptr` owns it.
  void open(const action* const& actions);

  /// Unregisters it, and waits for other threads that run its work.
  void close() noexcept;

  [[nodiscard]] keyed_core* as_keyed() noexcept final { return this; }
  [[nodiscard]] object_host& host() const noexcept { return *host_; }

  [[nodiscard]] unsigned shard_of(std::uint64_t hash) const noexcept {
    return static_cast<unsigned>(hash) & (shard_count - 1);
  }

  // Sending.

  /// Whether `note_sending` has anything to do. It is only a hint.
  [[nodiscard]] bool is_watchful() const noexcept {
    return attention_.load(std::memory_order_relaxed) != 0;
  }

  /// Throws if this thread may not send now. Otherwise notes who talks to whom.
  void note_sending(std::uint64_t hash, int rank, bool is_call) const;

  /// Runs `work` on the application, as part of the group's own work.
  void run_later(std::function<void()> work) const;

  // For actions.

  /// Runs `step` as the work of each shard. On a pool that happens later, and defers `reply`.
  void on_each_shard(responder& reply, const std::function<void(unsigned shard)>& step);

  [[nodiscard]] method_meter& meter(unsigned shard, unsigned place) const {
    std::vector<method_meter>& own = meters_[shard];
    if (place >= own.size()) own.resize(place + 1);
    return own[place];
  }

  /// Adds its own lifetime to `load`, times the runs that were not timed.
  class timing {
   public:
    timing(const keyed_core& owner, unsigned shard, std::uint64_t hash, method_meter* meter,
           float& load) noexcept;
    timing(const timing&) = delete;
    timing& operator=(const timing&) = delete;
    ~timing();

   private:
    friend class keyed_core;

    void charge() noexcept;

    const keyed_core& owner_;
    unsigned shard_;
    std::uint64_t hash_;
    method_meter* meter_;
    float* load_;  // null once it is charged
    timing* outer_;
    std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  };

  /// A method that is a coroutine, until its end. All its steps are timed work of its shard.
  class suspension {
   public:
    /// `describe` names the method and the key, on any thread.
    suspension(std::shared_ptr<keyed_core> owner, unsigned shard, std::uint64_t hash, float& load,
               std::function<std::string()> describe);
    suspension(const suspension&) = delete;
    suspension& operator=(const suspension&) = delete;
    ~suspension();

   private:
    std::shared_ptr<keyed_core> owner_;
    strand_executor* executor_;
  };

  /// Restores the placement that a `suspension` changes for its first step.
  class placement_keeper {
   public:
    placement_keeper() noexcept;
    placement_keeper(const placement_keeper&) = delete;
    placement_keeper& operator=(const placement_keeper&) = delete;
    ~placement_keeper();

   private:
    placement before_;
  };

  /// While it lives, the thread has all shards to itself, and their work waits.
  class walk {
   public:
    explicit walk(const keyed_core& owner);
    walk(const walk&) = delete;
    walk& operator=(const walk&) = delete;
    ~walk();

    /// On the calling thread.
    static bool is_under_way(const keyed_core& owner) noexcept;

   private:
    const keyed_core& owner_;
    const walk* outer_;
    bool has_entered_ = false;
  };

  /// Throws a `refused_request` for the exception that is being handled.
  [[noreturn]] static void refuse_for_exception(const std::string& what_threw);

  // For `balance`. Objects are numbered in the order of a walk.

  /// Adds the load of each, and its hash if `hashes` is not null.
  virtual void survey(std::vector<float>& loads, std::vector<std::uint64_t>* hashes) = 0;

  /// Adds the record of each that leaves to its destination's encoder.
  virtual void pack_leavers(const std::vector<int>& destinations, std::vector<encoder>& out) = 0;

  [[nodiscard]] virtual std::string key_of_record(bytes_view record) const = 0;

  /// Decodes the record of one that comes, and keeps it aside until `end_staging`.
  virtual void take_arrival(bytes_view record) = 0;

  /// Drops those that leave, takes in the others, and adds each key that is away from its home to
  /// `away`.
  virtual void finish_moves(const std::vector<int>& destinations, encoder& away) = 0;

  /// By rank: what its `finish_moves` has written.
  virtual void learn_locations(const std::vector<std::string>& away) = 0;

  [[nodiscard]] future<balance_result> balance();

  const group members;
  const std::string title;
  const std::string placing;   ///< Such as `by hash`. Ranks that differ in it refuse each other.
  const unsigned shard_count;  ///< A power of two.

 protected:
  virtual void before_closing() {}

  function_core function_;

 private:
  friend class quiet_point;

  mutable std::atomic<unsigned> attention_{0};  // counts timings, walks and quiet points
  std::atomic<bool> is_quiet_{false};
  mutable std::vector<std::vector<method_meter>> meters_;
  std::unique_ptr<object_host> host_;
};

/// Owns a collection's or a container's part on this rank.
struct keyed_closer {
  void operator()(keyed_core* open) noexcept {
    open->close();
    kept.reset();
  }

  std::shared_ptr<keyed_core> kept;  // its work may hold it for longer
};

}  // namespace detail
}  // namespace parley
