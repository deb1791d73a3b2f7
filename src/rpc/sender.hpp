#pragma once

#include <atomic>
#include <cstdint>
#include <list>
#include <memory>
#include <vector>

#include "parley/component/settings.hpp"
#include "rpc/pending_calls.hpp"
#include "rpc/slot.hpp"
#include "rpc/wire.hpp"

namespace parley::detail::rpc {

/// What one group's functions send: it fills batches, and lets them go as credit allows. Unless a
/// function says otherwise, the lane is held.
///
/// Each target has an equal share of the budget as its credit, which bounds the sender's memory and
/// the receiver's with no count that they share.
class batch_sender {
 public:
  batch_sender(endpoint& owner, const settings& config, int ranks);

  /// By rank. They never move.
  open_run* runs() noexcept { return runs_.data(); }

  /// Returns whether a batch was closed.
  bool post(int rank, slot& function, const encoded& arguments);

  /// The shortest way for a small call. If it returns false, use `call`.
  bool try_call_alone(int rank, slot& function, const encoded& arguments, std::uint32_t token);
  [[gnu::noinline]] void call(int rank, slot& function, const encoded& arguments,
                              pending_call& started);
  void give_task(int rank, const slot& function, int spawner, bytes_view arguments);
  void return_task(int rank, const record& task);
  bool try_reply_alone(const responder& to, const encoded& result);
  [[gnu::noinline]] void reply(const responder& to, const encoded& result);
  void reply_failure(const responder& to, errc code, const std::string& text);

  [[nodiscard]] bool is_held_back(int rank) const noexcept;

  /// Completes `waiter` when nothing for `rank` is held back any more.
  void await_credit(int rank, operation& waiter);
  void on_credit(int rank, std::uint32_t amount);

  /// Ends the job if too much is held back. Without the lane.
  void require_room(const slot& function) const {
    if (held_back_.load(std::memory_order_relaxed) > spill_limit_) overflow(function);
  }

  /// The slot is about to mean another function.
  void end_runs_of(const slot& function) noexcept;

  /// Sends the open batches if nothing was added since the last call, or if they are old. Returns
  /// how many.
  int flush_if_due();
  int flush();

  [[nodiscard]] bool has_open_batches() const noexcept { return !open_.empty(); }
  [[nodiscard]] bool empty() const noexcept { return open_.empty() && held_back_ == 0; }

  /// The batches that have been begun.
  [[nodiscard]] std::uint64_t begun() const noexcept { return begun_; }

  /// Drops all that has not left.
  void close() noexcept;

  /// The same for one target. A post that waits for its credit just returns.
  void lose(int rank, errc cause) noexcept;
  [[nodiscard]] bool has_sent_to(int rank) const noexcept {
    return destinations_[static_cast<std::size_t>(rank)] != nullptr;
  }

  void describe_waits(std::vector<std::string>& lines) const;

 private:
  struct batch {
    [[nodiscard]] std::size_t memory() const noexcept;

    std::unique_ptr<std::byte[]> bytes;
    std::size_t capacity = 0;
    std::size_t size = 0;  ///< Without what `open_run` has added.
    std::vector<owned_bytes> pieces;
    stream_id stream = 0;            ///< That of the pieces.
    pending_call* lender = nullptr;  ///< Whose views are among the pieces.
  };

  struct destination {
    batch requests;
    batch replies;
    std::size_t run_start = 0;  ///< Where the header of the open run is.
    std::int64_t credit = 0;
    bool is_listed = false;
    std::list<batch> held_back;
    std::vector<operation*> waiters;
    stream_id stream = 0;                ///< That of the last request.
    std::vector<std::uint32_t> defined;  ///< The registration that it knows, by function.
  };

  destination& destination_for(int rank);
  static bool may_send(const destination& to) noexcept {
    return to.credit > 0 && to.held_back.empty();
  }
  [[nodiscard]] batch_header request_header(batch_kind kind) const noexcept;
  [[gnu::cold, gnu::noinline]] void add_destination(int rank);
  [[gnu::noinline]] void switch_stream(int rank, destination& to, stream_id own);
  [[gnu::cold, gnu::noinline]] void send_definition(int rank, destination& to,
                                                    const slot& function);
  void end_run(int rank, destination& to) noexcept;
  void introduce(int rank, destination& to, const slot& function);
  bool append_request(int rank, destination& to, const record& made);
  void append_reply(const responder& to, const record& made);
  void append(batch& to, const record& made);
  void attach_pieces(destination& to, const encoded& arguments, pending_call* lender);
  void leave_open(int rank, destination& to);
  void close_requests(int rank, destination& to);
  void close_replies(int rank, destination& to);
  void send_requests(int rank, destination& to, batch& leaving);
  void recycle(batch& sent) noexcept;
  void drop(destination& to, errc cause) noexcept;
  [[noreturn, gnu::noinline]] void overflow(const slot& function) const;

  endpoint& owner_;
  std::size_t credit_;
  std::size_t batch_size_;
  std::size_t spill_limit_;
  duration age_limit_;

  std::vector<open_run> runs_;
  std::vector<std::unique_ptr<destination>> destinations_;
  std::vector<std::unique_ptr<std::byte[]>> spare_buffers_;
  std::uint64_t begun_ = 0;
  std::atomic<std::size_t> held_back_{0};  // bytes; written with the lane held

  std::vector<int> open_;  // ranks that may have an open batch
  clock::time_point opened_at_;
  std::uint64_t records_ = 0;
  std::uint64_t fill_at_last_look_ = 0;
  std::uint64_t polls_at_last_call_ = UINT64_MAX;
  bool is_burst_ = false;  // whether the last call followed another with no poll between them
};

}  // namespace parley::detail::rpc
