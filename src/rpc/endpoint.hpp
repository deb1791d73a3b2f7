#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <utility>

#include "base/fork.hpp"
#include "collective/collective_group.hpp"
#include "reactor/activity.hpp"
#include "rpc/admission.hpp"
#include "rpc/lifelines.hpp"
#include "rpc/pending_calls.hpp"
#include "rpc/quiescence.hpp"
#include "rpc/receiver.hpp"
#include "rpc/sender.hpp"

namespace parley::detail::rpc {

class function_service;

/// One group's remote functions on this rank. It lives as long as the group's state. Unless a
/// function says otherwise, the lane is held. Ranks are the group's.
class endpoint {
 public:
  endpoint(function_service& whole, collective_group& members);

  // These need no lane.

  [[nodiscard]] collective_group& members() const noexcept { return members_; }
  [[nodiscard]] lane& home() const noexcept { return home_; }
  [[nodiscard]] std::uint64_t id() const noexcept { return members_.id; }
  [[nodiscard]] activity& tasks() const noexcept { return *tasks_; }
  batch_sender& sending() noexcept { return sending_; }
  batch_receiver& receiving() noexcept { return receiving_; }
  admission& admitting() noexcept { return admitting_; }
  pending_calls& pending() noexcept { return pending_; }
  quiescence& quiescing() noexcept { return quiescing_; }
  lifelines& sharing() noexcept { return sharing_; }

  /// Throws `errc::too_large`. `what` is "arguments" or "result".
  void require_within_limit(const slot& function, const char* what, const encoded& made) const {
    if (made.bytes.size() > limit_) throw_too_large(function, what, made.bytes.size());
  }

  /// Ends the job. `text` follows the function's name and this rank.
  [[noreturn]] void fail_post(const responder& post, errc code, const std::string& text) const;

  // Names.

  /// Throws `errc::invalid_argument` if there are too many.
  slot& slot_named(const std::string& name);

  /// Null if there is none.
  [[nodiscard]] slot* slot_numbered(std::size_t number) const noexcept {
    return number < numbered_.size() ? numbered_[number] : nullptr;
  }

  /// How many this rank has begun in the group.
  [[nodiscard]] std::uint32_t collectives() const noexcept {
    return static_cast<std::uint32_t>(members_.calls.count());
  }

  // Traffic.

  void on_batch(int rank, batch_header head, bytes_view records);

  void send(int rank, bytes_view batch) {
    if (is_stopped_) return;
    if (rank == members_.rank) return loop_back(batch);
    members_.engine->send_active(members_.is_world() ? rank : members_.job_rank(rank),
                                 active_channel::function, batch);
    if (members_.loss != errc{}) [[unlikely]] {
      query_after(rank, batch);
    }
  }

  void signal(int rank, batch_kind kind, std::uint32_t value = 0);

  [[nodiscard]] match_key pieces_to(int rank, stream_id stream) const noexcept {
    return members_.key_to(rank, traffic::function, piece_tag(id(), stream));
  }
  [[nodiscard]] match_key pieces_from(int rank, stream_id stream) const noexcept {
    return members_.key_from(rank, traffic::function, piece_tag(id(), stream));
  }
  void send_piece(int rank, stream_id stream, owned_bytes piece);
  void discard_piece(int rank, stream_id stream);

  /// `rank` has sent nonsense, and so is lost.
  [[gnu::noinline]] void reject(int rank) const;

  /// Calls to `rank` fail, and posts to it are dropped.
  void lose(int rank);
  /// Why no request to `rank` can run; or zero.
  [[nodiscard]] errc loss_at(int rank) const {
    return members_.loss != errc{} ? find_loss(rank) : errc{};
  }

  /// `losses::during` if there is one, and else `code`.
  [[nodiscard]] errc after_loss(errc code) const;

  void describe_waits(std::vector<std::string>& lines) const;

  // Answers.

  /// Fails a call. A post ends the job, unless a loss is the cause.
  void refuse(const responder& to, errc code, const std::string& text);

  void note_deferred(const responder& to);

  /// False if this rank's end has answered for it.
  [[nodiscard]] bool may_answer(const responder& to) {
    return !is_stopped() && (!to.is_deferred || end_deferred(to));
  }

  // Progress, and the end.

  /// Has the service `poll` this.
  [[gnu::noinline]] void attend();

  void note_progress() {
    if (quiescing_.is_under_way() || is_closing_) attend();
  }

  int poll();
  [[nodiscard]] bool is_idle() const noexcept { return receiving_.is_idle() && tasks_->is_idle(); }
  [[nodiscard]] std::uint64_t batches_run() const noexcept {
    return receiving_.finished() + replies_run_;
  }

  /// The program is done with the group, so all that arrives from now on is refused.
  void begin_closing();
  [[nodiscard]] bool is_closing() const noexcept { return is_closing_; }

  /// Whether it has no more use for the group's state.
  [[nodiscard]] bool is_drained() const noexcept;

  /// Messaging is about to stop.
  void stop() noexcept;
  [[nodiscard]] bool is_stopped() const noexcept { return is_stopped_ || is_forked_child; }

  bool is_attended = false;               ///< For the service.
  bool holds_group = false;               ///< Likewise.
  bool may_lose_posts = false;            ///< Its users expect that of a function that has gone.
  std::function<void(int rank)> on_loss;  ///< If set, `lose` calls it.
  std::function<void(std::vector<std::string>& lines)> on_report;  ///< And `describe_waits` this.

 private:
  [[noreturn, gnu::noinline]] void throw_too_large(const slot& function, const char* what,
                                                   std::size_t size) const;
  [[gnu::noinline]] void on_other_batch(int rank, batch_header head, bytes_view records);
  [[gnu::noinline]] bool end_deferred(const responder& to);
  [[gnu::noinline]] void loop_back(bytes_view batch);
  [[gnu::noinline]] void query_after(int rank, bytes_view batch);
  void give_up_on(int rank, errc cause);
  [[nodiscard, gnu::noinline]] errc find_loss(int rank) const;
  [[nodiscard]] std::string subject(const slot& function) const;

  function_service& service_;
  collective_group& members_;
  lane& home_;
  std::size_t limit_;
  bool is_closing_ = false;
  bool is_stopped_ = false;
  std::uint64_t replies_run_ = 0;
  std::set<int> without_group_;
  activity::handle tasks_;
  std::map<std::string, std::unique_ptr<slot>> slots_;
  std::vector<slot*> numbered_;
  std::map<std::pair<int, std::uint32_t>, slot*> deferred_;  // by caller and token
  batch_sender sending_;
  admission admitting_{*this};
  batch_receiver receiving_;
  pending_calls pending_{*this};
  quiescence quiescing_{*this};
  lifelines sharing_{*this};
};

}  // namespace parley::detail::rpc
