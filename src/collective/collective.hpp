#pragma once

#include <array>
#include <coroutine>
#include <cstddef>
#include <cstring>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "collective/collective_group.hpp"
#include "collective/device_steps.hpp"
#include "collective/parts.hpp"
#include "parley/component/routine.hpp"
#include "reactor/completion_counter.hpp"

// The engine of all collectives. An algorithm is a `routine` whose first parameter is its `team`.
// It starts steps, and ends with them settled. Everything here is used with the lane held.
namespace parley::detail {

/// Whether each rank's result depends on every other rank's call.
constexpr bool hears_all(collective_kind kind) noexcept {
  return kind == collective_kind::barrier || kind == collective_kind::allreduce ||
         kind == collective_kind::allgather || kind == collective_kind::alltoall;
}

/// What a collective that has failed sends in place of `data`: something of another size.
inline bytes_view poisoned(bytes_view data) noexcept {
  static constexpr std::byte stray{};
  return {&stray, data.empty() ? 1U : 0U};
}

/// What the general engine below shares with the short collectives of shortcut.cpp and
/// shared_calls.cpp. A collective holds its group until it completes.
class collective_base : public operation, public observer {
 public:
  [[nodiscard]] collective_group& members() const noexcept { return members_; }

  [[nodiscard]] virtual collective_kind which() const noexcept = 0;
  [[nodiscard]] const char* purpose() const noexcept final { return name_of(which()); }
  [[nodiscard]] wait_cause describe(int /*depth*/) const noexcept final {
    return {label_of(which())};
  }

  /// Only the first failure counts.
  [[gnu::cold]] void fail(errc code, const std::string& cause) noexcept;

  /// See `shared_place::wait_for`. `cause` is zero unless the lane is closing.
  virtual void end_shared_wait(const shared_round* /*ended*/, errc /*cause*/) noexcept {}

  /// Fails as a round has, which may be null, or for `cause`.
  void take_outcome(const shared_round* ended, errc cause, collective_kind kind) noexcept {
    if (cause != errc{} || (ended != nullptr && ended->has_failed())) [[unlikely]] {
      note_failed_round(ended, cause, kind);
    }
  }

  bool is_outside = false;  ///< A component's algorithm runs it.

 protected:
  explicit collective_base(collective_group& group) noexcept
      : operation(group.home.get()), members_(group) {
    ++group.holders;
  }

  /// Deletes a step that has ended.
  void retire(operation& step) noexcept {
    bytes_due_ -= step.received.bytes;
    if (step.failure != errc{}) note_failure(step);
    delete &step;
  }

  /// Once the steps so far have ended.
  void require_all_bytes() noexcept {
    if (bytes_due_ != 0) note_wrong_size();
  }

  /// Gives up its turn, if it has one. `has_heard_all` if it depends on a message of every rank.
  void leave_turn(bool has_heard_all) noexcept {
    if (!turn_) return;
    if (has_heard_all && !steps_.has_failed()) members_.calls.confirm(*turn_);
    members_.end_turn(*turn_, steps_.failure());
  }

  [[gnu::cold]] void explain_failure(bool may_be_mismatch) noexcept;
  [[gnu::cold]] void declare_odd_part(collective_kind kind, int sender, std::size_t given,
                                      std::size_t expected) noexcept;

  collective_group& members_;
  completion_counter steps_;
  std::optional<std::uint64_t> turn_;
  std::size_t bytes_due_ = 0;

 private:
  [[gnu::cold]] void note_failure(operation& step) noexcept;
  [[gnu::cold]] void note_wrong_size() noexcept;
  [[gnu::cold]] void note_failed_round(const shared_round* ended, errc cause,
                                       collective_kind kind) noexcept;
};

/// Awaits all steps that have been started.
struct [[nodiscard]] settling {
  [[nodiscard]] bool await_ready() const noexcept;
  void await_suspend(std::coroutine_handle<> waiting) const noexcept;
  void await_resume() const noexcept;

  collective* run;
};

/// The ranks that run an algorithm, numbered from 0: a whole group, or some of it.
///
/// All steps of a collective have one tag, so two ranks must start the steps between them in the
/// same order. A buffer stays untouched until its step has settled.
struct team {
  collective* run;
  const int* ranks;  ///< In the group; null if they are the same.
  int rank;
  int size;
  bool is_crowded;  ///< They take turns on the CPUs of one host.

  /// Around the circle of ranks. `distance` is at most `size`.
  [[nodiscard]] int after(int start, int distance) const noexcept {
    return distance < size - start ? start + distance : distance - (size - start);
  }
  [[nodiscard]] int before(int start, int distance) const noexcept {
    return after(start, size - distance);
  }

  void send(int to, bytes_view data) const { send(to, const_buffer_view(data)); }
  void send(int to, const const_buffer_view& data) const;

  /// The message must fill `room` exactly.
  void receive(int from, writable_bytes room) const { receive(from, buffer_view(room)); }
  void receive(int from, const buffer_view& room) const;

  settling settle() const noexcept { return {run}; }

  settling exchange(int to, bytes_view data, int from, writable_bytes room) const {
    send(to, data);
    receive(from, room);
    return settle();
  }

  /// Applies the call's reduction. `left` stands for the lower ranks; `out` may be either input.
  settling fold(bytes_view left, bytes_view right, writable_bytes out) const;

  /// `to` may overlap `from`, and is at least as large.
  void copy(writable_bytes to, bytes_view from) const noexcept;
  void copy(const buffer_view& to, const const_buffer_view& from) const noexcept;

  /// Memory that lives as long as the collective.
  [[nodiscard]] writable_bytes scratch(std::size_t bytes) const;

  [[nodiscard]] collective* whole_run() const noexcept { return run; }
  [[nodiscard]] bool has_failed() const noexcept;
  [[nodiscard]] bool commutes() const noexcept;
  [[nodiscard]] std::size_t element_size() const noexcept;
  [[nodiscard]] int in_group(int member) const noexcept {
    return ranks != nullptr ? ranks[member] : member;
  }
};

inline team whole_team(const collective_group& members, collective* run) noexcept {
  return {run, nullptr, members.rank, members.size,
          members.tuning.is_crowded && members.members->leaders().size() == 1};
}

/// One collective in flight.
///
/// After a failure it goes through its remaining steps, so that no rank waits for it, but sends
/// messages of a wrong size, so that no rank takes what it has for a result. In a group that has
/// lost a rank, or whose ranks' calls differ, it takes no more steps, since there every rank fails
/// its own.
class collective final : public collective_base {
 public:
  collective(collective_group& members, collective_call&& call, int label) noexcept
      : collective_base(members), tag_(label), call_(std::move(call)) {
    attached = std::move(call_.keeper);
    needs_user_code = call_.combine.is_user_code;
  }
  ~collective() override {
    if (is_abandoned_) see_through();
  }

  /// Takes over the routine that does all the work. The collective may be complete afterwards.
  void begin(routine body) noexcept {
    body_ = std::move(body);
    if (steps_.end_one()) finish();
  }

  /// It has this turn in its group. Returns what it must wait for before its first step, or null.
  operation* enter(std::uint64_t number, bool is_held);

  /// It is a fence, or one wave of `quiesce`.
  void enter_aside() noexcept;

  [[nodiscard]] team everyone() noexcept { return whole_team(members_, this); }

  [[nodiscard]] collective_call& call() noexcept { return call_; }
  [[nodiscard]] int tag() const noexcept { return tag_; }
  [[nodiscard]] bool is_fence() const noexcept { return call_.kind == collective_kind::fence; }

  [[gnu::cold]] void run_out_of_memory() noexcept;

  /// Later steps travel this way.
  void switch_to(traffic kind, int label) noexcept {
    traffic_ = kind;
    tag_ = label;
  }

  /// Takes over a step, which may be null or done.
  void track(operation* step) noexcept {
    if (step != nullptr && !steps_.follow(*step, *this)) end_step(*step);
  }

  // The steps that exchange a message with a rank of the group.

  void send_step(int to, const const_buffer_view& data);
  void receive_step(int from, const buffer_view& room);

  /// Makes them at the first call.
  device_steps& use_devices();

  /// A step that `end_shared_wait` ends.
  void begin_shared_wait() noexcept { steps_.add(); }
  void end_shared_wait(const shared_round* ended, errc cause) noexcept override;

  bool abandon() noexcept override;

  /// For the thread that has started a call that `is_blocking`, without the lane. Waits for the
  /// end, and meanwhile runs each step of the user's operation as soon as it is due.
  void drive();

  bool has_pairwise_sizes = false;  ///< Which only two ranks know, so no signature has them.
  bool hears_nobody = false;
  bool has_device_steps = false;  ///< So a `team` leaves its steps to `use_devices`.

 private:
  friend struct settling;
  friend struct team;
  class user_fold;

  struct operands {
    const std::byte* left;
    const std::byte* right;
    writable_bytes out;
  };

  void on_complete(operation& step) noexcept override;
  [[nodiscard]] collective_kind which() const noexcept override { return call_.kind; }
  void end_step(operation& step) noexcept;
  void resume_if_settled() noexcept;
  void compare_part(const envelope& sent) noexcept;

  /// Whether the group's loss has failed it. Those who make a subgroup need no other rank.
  [[nodiscard]] bool meets_loss() noexcept {
    if (members_.loss == errc{} || traffic_ == traffic::subgroup_request ||
        traffic_ == traffic::subgroup_reply) [[likely]] {
      return false;
    }
    fail(members_.loss, {});
    return true;
  }
  void start_user_fold(bytes_view left, bytes_view right, writable_bytes out);
  writable_bytes allocate(std::size_t bytes);
  void finish() noexcept;
  void end_pause() noexcept;
  void see_through() noexcept;

  traffic traffic_ = traffic::collective;
  int tag_;
  std::uint32_t fence_number_ = 0;
  bool is_aside_ = false;
  std::coroutine_handle<> waiting_;
  routine body_;
  collective_call call_;

  continuation* user_fold_ = nullptr;  // the one that is among the steps
  operation* pause_ = nullptr;         // what `see_through` waits for
  std::optional<operands> due_fold_;   // for `drive`
  bool is_abandoned_ = false;
  bool is_fold_withheld_ = false;  // from the queue, for `see_through`
  bool has_ended_ = false;

  bool is_small_scratch_taken_ = false;
  alignas(std::max_align_t) std::array<std::byte, 128> small_scratch_;
  std::vector<std::unique_ptr<std::byte[]>> scratch_;
  std::unique_ptr<device_steps> devices_;
};

static_assert(sizeof(collective) <= 640, "it would outgrow the blocks of `pooled`");

inline bool settling::await_ready() const noexcept {
  return run->steps_.has_only_one() && run->steps_.failure() != errc::closed;
}

inline void settling::await_suspend(std::coroutine_handle<> waiting) const noexcept {
  run->waiting_ = waiting;
}

inline void settling::await_resume() const noexcept { run->require_all_bytes(); }

inline void collective::send_step(int to, const const_buffer_view& data) {
  if (meets_loss()) return;
  const match_key key = members_.key_to(to, traffic_, tag_);
  messaging& engine = *members_.engine;
  track(steps_.has_failed()   ? engine.send(key, poisoned(data.run()))
        : data.is_on_device() ? engine.devices().send(key, data, false)
                              : engine.send(key, data));
}

inline void collective::receive_step(int from, const buffer_view& room) {
  const match_key key = members_.key_from(from, traffic_, tag_);
  messaging& engine = *members_.engine;
  bytes_due_ += room.size;
  track(room.is_on_device() ? engine.devices().receive(key, room, nullptr)
        : room.is_one_run() ? engine.receive(key, room.run())
                            : engine.receive(key, room));
}

inline void team::send(int to, const const_buffer_view& data) const {
  if (run->has_device_steps) [[unlikely]] {
    return run->devices_->send(*this, to, data);
  }
  run->send_step(in_group(to), data);
}

inline void team::receive(int from, const buffer_view& room) const {
  if (run->has_device_steps) [[unlikely]] {
    return run->devices_->receive(*this, from, room);
  }
  run->receive_step(in_group(from), room);
}

inline settling team::fold(bytes_view left, bytes_view right, writable_bytes out) const {
  if (out.empty() || has_failed()) return settle();
  const reduction& combine = run->call_.combine;
  if (combine.is_user_code) {
    run->start_user_fold(left, right, out);
  } else if (run->has_device_steps) [[unlikely]] {
    run->devices_->fold(left, right, out);
  } else {
    combine.fold(combine.state.get(), left.data(), right.data(), out.data(), out.size());
  }
  return settle();
}

inline void team::copy(writable_bytes to, bytes_view from) const noexcept {
  if (to.data() == from.data() || from.empty() || has_failed()) return;
  if (run->has_device_steps) [[unlikely]] {
    run->devices_->copy(buffer_view(to), const_buffer_view(from));
  } else if (overlap(to.first(from.size()), from)) {
    std::memmove(to.data(), from.data(), from.size());
  } else {
    copy_bytes(to.data(), from);
  }
}

inline void team::copy(const buffer_view& to, const const_buffer_view& from) const noexcept {
  if (to.is_one_run() && from.is_one_run()) return copy(to.run(), from.run());
  if (!is_same(to, from) && !has_failed()) copy_between(to, from);
}

inline writable_bytes team::scratch(std::size_t bytes) const {
  if (bytes == 0) return {};
  if (run->has_device_steps) [[unlikely]] {
    return run->devices_->scratch(run->devices_->context, bytes);
  }
  if (bytes > run->small_scratch_.size() || std::exchange(run->is_small_scratch_taken_, true)) {
    return run->allocate(bytes);
  }
  return {run->small_scratch_.data(), bytes};
}

inline bool team::has_failed() const noexcept { return run->steps_.has_failed(); }
inline bool team::commutes() const noexcept { return run->call_.combine.commutes; }
inline std::size_t team::element_size() const noexcept { return run->call_.element_size; }

}  // namespace parley::detail
