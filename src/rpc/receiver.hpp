#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "rpc/delivery.hpp"

namespace parley::detail::rpc {

/// The requests that one group's functions receive. It hands them to where their functions are
/// placed, in the order of each sending thread, and gives credit back as they have run. The lane is
/// held.
///
/// A thread's stream stalls at a record that its function cannot take yet, or whose pieces are on
/// their way. All of a rank's stall at a batch from beyond a `quiesce` that the program has not
/// seen.
class batch_receiver {
 public:
  batch_receiver(endpoint& owner, int ranks);
  batch_receiver(const batch_receiver&) = delete;
  batch_receiver& operator=(const batch_receiver&) = delete;
  ~batch_receiver();

  void accept(int rank, const batch_header& head, bytes_view records);

  /// The same, shorter, for a lone call that has nothing to wait for. False for any other batch.
  [[nodiscard]] bool try_accept_call(int rank, const batch_header& head, bytes_view records);

  /// Something that a stream may be stalled on has changed.
  void resume();

  /// Refuses that call with `errc::cancelled`, if it is here and has not started.
  void withdraw(int rank, std::uint32_t token);

  void describe_waits(std::vector<std::string>& lines) const;

  /// Whether all that could run has.
  [[nodiscard]] bool is_idle() const noexcept { return busy_ == 0; }

  /// The batches that have run.
  [[nodiscard]] std::uint64_t finished() const noexcept { return finished_; }

  // For deliveries.

  void on_fetched(delivery& whole);

  /// It has had its turn. If it has not run in full, that is because its function has gone.
  [[gnu::noinline]] void on_turn_over(delivery& ended, bool has_run) noexcept;

 private:
  /// What a sender means by one of its numbers.
  struct remote_name {
    request_target target;
    std::uint32_t admitted_generation = 0;  ///< That of the registration which takes its records.
  };

  struct source {
    arrival* first = nullptr;  ///< Those that have records left to hand out.
    arrival* last = nullptr;
    stream_id stream = 0;  ///< That of the next record.
    std::size_t credit_owed = 0;
    std::vector<remote_name> names;
    std::map<stream_id, std::deque<delivery*>> stalled;
    intrusive_list<delivery> calls;  ///< Those that have not had their turn.
    bool is_listed = false;          ///< Among `waiting_`.
  };

  enum class verdict : unsigned char { admitted, refused, stalled };

  source& source_of(const delivery& made) const noexcept;
  [[nodiscard]] bool is_admitted(const remote_name& known) const noexcept;
  void note_waiting(source& from);
  void read_batches(source& from);
  bool take(source& from, arrival& batch, const record& next);
  bool learn_name(source& from, const record& definition);
  void resume_streams(source& from);
  bool hand_on(delivery& next, remote_name* known = nullptr);
  verdict judge(delivery& next);
  verdict refuse(delivery& next, errc code, const std::string& text);
  bool submit(delivery& admitted);
  void give_turn(delivery& due) noexcept;
  void submit_each_post(delivery& run);
  void end(delivery& ended) noexcept;
  void release(delivery& ended) noexcept;
  void release(arrival& batch) noexcept;

  endpoint& owner_;
  std::vector<std::unique_ptr<source>> sources_;
  std::vector<source*> waiting_;  // those that may have stalled, so that `resume` visits no other
  std::vector<delivery*> returned_;  // by functions that were destroyed before they ran them
  int busy_ = 0;                     // the deliveries that are fetching, or submitted
  std::uint64_t finished_ = 0;
};

}  // namespace parley::detail::rpc
