#include "collective/shortcut.hpp"

#include <bit>

#include "collective/choice.hpp"
#include "collective/parts.hpp"
#include "collective/start.hpp"

namespace parley::detail {
namespace {

// Larger groups may relay their parts, which sends other messages.
constexpr int most_ranks_in_short_alltoall = 4;

/// What the short collectives share: they hold their group, and count their steps.
class short_collective : public operation, public group_observer {
 protected:
  short_collective(group_state& group, turn taken) noexcept
      : operation(group.home.get()), members(group), turn_(taken) {
    members.turns.enter(turn_.number);
    ++members.holders;
  }

  void exchange(int to, bytes_view mine, int from, writable_bytes theirs) noexcept {
    messaging& engine = *members.engine;
    follow(engine.send(members.key_to(to, traffic::collective, turn_.tag),
                       failure == errc{} ? mine : spoilt(mine)));
    follow(engine.receive(members.key_from(from, traffic::collective, turn_.tag), theirs));
  }

  /// Runs `start`, and says whether the steps that it began are over already. Beginning one step
  /// may end another, which must not pass for the last.
  template <class Start>
  bool take_steps(Start start) noexcept {
    ++pending_;
    start();
    return --pending_ == 0;
  }

  /// Takes over a step that has ended, and says whether it was the last.
  bool end_step(operation& step) noexcept {
    retire(step);
    return --pending_ == 0;
  }

  void require_received(std::size_t bytes) noexcept {
    if (failure == errc{} && std::exchange(bytes_received_, 0) != bytes) {
      failure = errc::collective_mismatch;
    }
  }

  operation* finish() noexcept {
    if (failure == errc{}) [[likely]] {
      members.calls.confirm(turn_.number);
    } else {
      note_failure();
    }
    members.turns.leave(turn_.number, members.calls, failure);
    members.release();
    home->complete(*this, failure);
    return this;
  }

  group_state& members;

 private:
  [[nodiscard]] const group_state& group_of_steps() const noexcept override { return members; }

  [[gnu::cold]] void note_failure() noexcept {
    members.calls_at_last_failure = members.calls.count();
    if (failure == errc::closed) members.family->is_ending = true;
    exception = departure_error(members, turn_.number, failure);
    if (failure != errc::collective_mismatch) return;
    exception = members.family->comparison.report_mismatch(members);
    if (!exception) exception = wrong_size_error();
  }

  void follow(operation* step) noexcept {
    if (step == nullptr) return;
    if (step->done()) return retire(*step);
    step->follower = this;
    ++pending_;
  }

  void retire(operation& step) noexcept {
    bytes_received_ += step.received.bytes;
    if (step.failure != errc{} && (failure == errc{} || step.failure == errc::closed)) {
      failure = step.failure == errc::truncated ? errc::collective_mismatch : step.failure;
    }
    delete &step;
  }

  turn turn_;
  int pending_ = 0;
  std::size_t bytes_received_ = 0;
};

/// Exchanges its value with a peer at twice the distance in each round. A barrier has no value.
class short_doubling final : public short_collective {
 public:
  short_doubling(group_state& group, turn taken, writable_bytes value, fold_function fold) noexcept
      : short_collective(group, taken), value_(value), fold_(fold) {}

  operation* run() noexcept {
    for (; distance_ < members.size && failure != errc::closed; end_round()) {
      if (members.loss != errc{}) [[unlikely]] {
        failure = members.loss;
        break;
      }
      if (!take_steps([this] { start_round(); })) return this;
    }
    return finish();
  }

 private:
  void start_round() noexcept {
    const team all = whole_team(members, nullptr);
    const int to = fold_ != nullptr ? all.rank ^ distance_ : all.after(all.rank, distance_);
    const int from = fold_ != nullptr ? to : all.before(all.rank, distance_);
    exchange(to, value_, from, writable_bytes(theirs_).first(value_.size()));
  }

  void end_round() noexcept {
    require_received(value_.size());
    if (fold_ != nullptr && failure == errc{}) {
      const bool is_left = (members.rank & distance_) == 0;
      fold_(nullptr, is_left ? value_.data() : theirs_.data(),
            is_left ? theirs_.data() : value_.data(), value_.data(), value_.size());
    }
    distance_ *= 2;
  }

  void on_complete(operation& step) noexcept override {
    if (!end_step(step)) return;
    end_round();
    run();
  }

  [[nodiscard]] const char* purpose() const noexcept override {
    return name_of(fold_ != nullptr ? collective_kind::allreduce : collective_kind::barrier);
  }

  writable_bytes value_;
  fold_function fold_;
  int distance_ = 1;
  std::array<std::byte, small_copy_limit> theirs_;
};

/// Trades parts with all other ranks at once.
class short_alltoall final : public short_collective {
 public:
  short_alltoall(group_state& group, turn taken) noexcept : short_collective(group, taken) {}

  operation* run(const input_parts& in, const output_parts& out) noexcept {
    const team all = whole_team(members, nullptr);
    bytes_due_ = out.total_size() - out[all.rank].size();
    const bool is_over = take_steps([&] {
      for (int distance = 1; distance < all.size; ++distance) {
        const int to = all.after(all.rank, distance);
        const int from = all.before(all.rank, distance);
        exchange(to, in[to], from, out[from]);
      }
    });
    copy_few_bytes(out[all.rank].data(), in[all.rank]);
    return is_over ? end() : this;
  }

 private:
  operation* end() noexcept {
    require_received(bytes_due_);
    return finish();
  }

  void on_complete(operation& step) noexcept override {
    if (end_step(step)) end();
  }

  [[nodiscard]] const char* purpose() const noexcept override {
    return name_of(collective_kind::alltoall);
  }

  std::size_t bytes_due_ = 0;
};

}  // namespace

short_ways short_ways_of(const group_state& members) noexcept {
  return {.barrier = takes_the_plain_way(members, members.tuning.barrier),
          .allreduce = std::has_single_bit(static_cast<unsigned>(members.size)) &&
                       takes_the_plain_way(members, members.tuning.allreduce),
          .alltoall = members.size <= most_ranks_in_short_alltoall &&
                      takes_the_plain_way(members, members.tuning.alltoall)};
}

operation* try_short_barrier(group_state& members) {
  if (!members.shortcuts.barrier || members.turns.is_full()) return nullptr;
  const turn taken = take_turn(members, call_signature::of_kind(collective_kind::barrier));
  return (new short_doubling(members, taken, {}, nullptr))->run();
}

operation* try_short_allreduce(group_state& members, collective_call& call) {
  const bytes_view in = call.input.whole;
  const writable_bytes out = call.output.whole;
  if (call.combine.is_user_code || in.size() > small_copy_limit || in.size() != out.size() ||
      (in.data() != out.data() && overlap(in, out)) || !members.shortcuts.allreduce ||
      members.turns.is_full()) {
    return nullptr;
  }
  if (in.data() != out.data()) copy_few_bytes(out.data(), in);
  const turn taken = take_turn(members, call_signature::of_plain(call, in.size()));
  auto* const started = new short_doubling(members, taken, out, call.combine.fold);
  started->attached = std::move(call.keeper);
  return started->run();
}

operation* try_short_alltoall(group_state& members, collective_call& call) {
  const bytes_view in = call.input.whole;
  const writable_bytes out = call.output.whole;
  if (!members.shortcuts.alltoall || members.loss != errc{} || call.input.is_list ||
      call.output.is_list || in.size() != out.size() ||
      in.size() > small_copy_limit * static_cast<std::size_t>(members.size) || overlap(in, out) ||
      members.turns.is_full()) {
    return nullptr;
  }
  if (in.size() % (static_cast<std::size_t>(members.size) * call.element_size) != 0) return nullptr;
  const turn taken = take_turn(members, call_signature::of_plain(call, in.size()));
  auto* const started = new short_alltoall(members, taken);
  started->attached = std::move(call.keeper);
  return started->run({in, members.size}, {out, members.size});
}

}  // namespace parley::detail
