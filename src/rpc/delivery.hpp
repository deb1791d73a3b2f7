#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <vector>

#include "base/intrusive_list.hpp"
#include "parley/detail/runnable.hpp"
#include "rpc/slot.hpp"
#include "rpc/wire.hpp"

namespace parley::detail::rpc {

/// A copy of a batch of requests, whose records follow it in memory. The lane guards it.
struct arrival {
  static arrival& copy(int rank, const batch_header& head, bytes_view records) {
    auto* const made = new (pooled::operator new(sizeof(arrival) + records.size()))
        arrival{.head = head, .size = records.size(), .rank = rank};
    copy_bytes(reinterpret_cast<std::byte*>(made + 1), records);
    return *made;
  }

  void destroy() noexcept { pooled::operator delete(this, sizeof(arrival) + size); }

  [[nodiscard]] bytes_view rest() const noexcept {
    return {reinterpret_cast<const std::byte*>(this + 1) + taken, size - taken};
  }

  batch_header head;
  std::size_t size;
  std::size_t taken = 0;
  arrival* next = nullptr;
  int rank;
  int users = 1;  ///< Its deliveries, and its place among those that have records left.
};

/// The function that a record is for, as its sender has defined it.
struct request_target {
  slot* function = nullptr;
  const std::string* signature = nullptr;
  succession sender;
};

/// A call, a task or some posts, on their way to their function. The lane guards it, except during
/// its turn.
class delivery final : public runnable, public pooled, private observer {
 public:
  delivery(arrival& from, const record& made, const request_target& wanted, stream_id thread,
           bool is_last) noexcept
      : batch(&from),
        request(made),
        target(wanted),
        stream(thread),
        rank(from.rank),
        is_last_(is_last),
        bound_(*wanted.function) {
    ++from.users;
  }

  [[nodiscard]] bool is_call() const noexcept { return request.head.kind == record_kind::call; }
  [[nodiscard]] responder reply() const noexcept {
    return {target.function, rank, is_call() ? request.number : 0, is_last_};
  }

  /// Starts receiving its pieces, unless it has. It calls `batch_receiver::on_fetched` if they take
  /// time.
  void fetch();
  [[nodiscard]] bool is_fetching() const noexcept { return pieces_ && pieces_->missing > 0; }

  /// Discards the pieces that it has not asked for.
  void discard_pieces();

  /// Gives it a turn, with the function that is registered now.
  void submit() noexcept;
  [[nodiscard]] bool is_for_current_function() const noexcept { return bound_.is_current(); }

  /// Whether the caller gets to answer a call: its turn, or its withdrawal. It orders nothing.
  [[nodiscard]] bool claim() noexcept {
    return !is_claimed_.exchange(true, std::memory_order_relaxed);
  }
  void unclaim() noexcept { is_claimed_.store(false, std::memory_order_relaxed); }

  void run() noexcept override;
  void discard() noexcept override;

  arrival* batch;  ///< Null once it has been withdrawn, and then `request` has no body.
  record request;
  request_target target;
  stream_id stream;
  int rank;
  bool is_returned = false;  ///< It counts among its slot's `overdue`.
  intrusive_list<delivery>::links among_calls;

 private:
  struct fetched {
    int missing = 0;
    std::vector<std::unique_ptr<operation>> transfers;
  };

  [[nodiscard]] endpoint& owner() const noexcept { return target.function->owner; }
  [[gnu::noinline]] bool take_turn() noexcept;
  bool take_turn_on_application() noexcept;
  void end_turn(bool has_run) noexcept;
  void on_complete(operation& transfer) noexcept override;

  bool is_last_;
  bool is_on_application_ = false;
  std::atomic<bool> is_claimed_{false};
  binding bound_;
  std::unique_ptr<fetched> pieces_;  // of plain values, so destroying them runs no user code
};

}  // namespace parley::detail::rpc
