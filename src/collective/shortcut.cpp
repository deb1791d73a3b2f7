#include "collective/shortcut.hpp"

#include <bit>

#include "collective/choice.hpp"
#include "collective/parts.hpp"
#include "collective/start.hpp"

namespace parley::detail {
namespace {

// Larger groups may relay their parts, which sends other messages.
constexpr int most_ranks_in_short_alltoall = 4;

/// A collective without a coroutine.
class short_collective : public collective_base {
 protected:
  short_collective(collective_group& group, turn taken) noexcept
      : collective_base(group), tag_(taken.tag) {
    turn_ = taken.number;
    group.turns.enter(taken.number);
  }

  void exchange(int to, bytes_view mine, int from, writable_bytes theirs) noexcept {
    messaging& engine = *members_.engine;
    bytes_due_ += theirs.size();
    track(engine.send(members_.key_to(to, traffic::collective, tag_),
                      steps_.has_failed() ? poisoned(mine) : mine));
    track(engine.receive(members_.key_from(from, traffic::collective, tag_), theirs));
  }

  operation* finish() noexcept {
    if (steps_.has_failed()) explain_failure(true);
    leave_turn(true);
    members_.release();
    home->complete(*this, steps_.failure());
    return this;
  }

 private:
  void track(operation* step) noexcept {
    if (step != nullptr && !steps_.follow(*step, *this)) retire(*step);
  }

  int tag_;
};

/// Exchanges its value with a peer at twice the distance in each round. A barrier has no value.
class short_doubling final : public short_collective {
 public:
  short_doubling(collective_group& group, turn taken, writable_bytes value,
                 fold_function fold) noexcept
      : short_collective(group, taken), value_(value), fold_(fold) {}

  operation* run() noexcept {
    for (; distance_ < members_.size && steps_.failure() != errc::closed; end_round()) {
      if (members_.loss != errc{}) [[unlikely]] {
        steps_.fail(members_.loss);
        break;
      }
      start_round();
      if (!steps_.end_one()) return this;
    }
    return finish();
  }

 private:
  void start_round() noexcept {
    const team all = whole_team(members_, nullptr);
    const int to = fold_ != nullptr ? all.rank ^ distance_ : all.after(all.rank, distance_);
    const int from = fold_ != nullptr ? to : all.before(all.rank, distance_);
    exchange(to, value_, from, writable_bytes(theirs_).first(value_.size()));
  }

  void end_round() noexcept {
    steps_.add();
    require_all_bytes();
    if (fold_ != nullptr && !steps_.has_failed()) {
      const bool is_left = (members_.rank & distance_) == 0;
      fold_(nullptr, is_left ? value_.data() : theirs_.data(),
            is_left ? theirs_.data() : value_.data(), value_.data(), value_.size());
    }
    distance_ *= 2;
  }

  void on_complete(operation& step) noexcept override {
    retire(step);
    if (!steps_.end_one()) return;
    end_round();
    run();
  }

  [[nodiscard]] collective_kind which() const noexcept override {
    return fold_ != nullptr ? collective_kind::allreduce : collective_kind::barrier;
  }

  writable_bytes value_;
  fold_function fold_;
  int distance_ = 1;
  std::array<std::byte, small_copy_limit> theirs_;
};

/// Trades parts with all other ranks at once.
class short_alltoall final : public short_collective {
 public:
  short_alltoall(collective_group& group, turn taken) noexcept : short_collective(group, taken) {}

  operation* run(const input_parts& in, const output_parts& out) noexcept {
    const team all = whole_team(members_, nullptr);
    for (int distance = 1; distance < all.size; ++distance) {
      const int to = all.after(all.rank, distance);
      const int from = all.before(all.rank, distance);
      exchange(to, in[to], from, out[from]);
    }
    copy_few_bytes(out[all.rank].data(), in[all.rank]);
    return steps_.end_one() ? end() : this;
  }

 private:
  operation* end() noexcept {
    require_all_bytes();
    return finish();
  }

  void on_complete(operation& step) noexcept override {
    retire(step);
    if (steps_.end_one()) end();
  }

  [[nodiscard]] collective_kind which() const noexcept override {
    return collective_kind::alltoall;
  }
};

operation* try_short_barrier(collective_group& members, const call_signature& called) {
  if (!members.shortcuts.barrier) return nullptr;
  const turn taken = take_turn(members, called);
  return (new short_doubling(members, taken, {}, nullptr))->run();
}

operation* try_short_allreduce(collective_group& members, collective_call& call,
                               const call_signature& called) {
  const bytes_view in = call.input.whole;
  const writable_bytes out = call.output.whole;
  if (call.combine.is_user_code || in.size() > small_copy_limit || in.size() != out.size() ||
      (in.data() != out.data() && overlap(in, out)) || !members.shortcuts.allreduce) {
    return nullptr;
  }
  if (in.data() != out.data()) copy_few_bytes(out.data(), in);
  const turn taken = take_turn(members, called);
  auto* const started = new short_doubling(members, taken, out, call.combine.fold);
  started->attached = std::move(call.keeper);
  return started->run();
}

operation* try_short_alltoall(collective_group& members, collective_call& call,
                              const call_signature& called) {
  const bytes_view in = call.input.whole;
  const writable_bytes out = call.output.whole;
  if (!members.shortcuts.alltoall || members.loss != errc{} || call.input.is_list ||
      call.output.is_list || in.size() != out.size() ||
      in.size() > small_copy_limit * static_cast<std::size_t>(members.size) || overlap(in, out)) {
    return nullptr;
  }
  if (in.size() % (static_cast<std::size_t>(members.size) * call.element_size) != 0) return nullptr;
  const turn taken = take_turn(members, called);
  auto* const started = new short_alltoall(members, taken);
  started->attached = std::move(call.keeper);
  return started->run({in, members.size}, {out, members.size});
}

}  // namespace

short_ways short_ways_of(const collective_group& members) noexcept {
  return {.barrier = takes_the_plain_way(members, members.tuning.barrier),
          .allreduce = std::has_single_bit(static_cast<unsigned>(members.size)) &&
                       takes_the_plain_way(members, members.tuning.allreduce),
          .alltoall = members.size <= most_ranks_in_short_alltoall &&
                      takes_the_plain_way(members, members.tuning.alltoall)};
}

operation* try_shortcut(collective_group& members, collective_call& call,
                        const call_signature& called) {
  if (members.turns.is_full() || call.input.is_strided() || call.output.is_strided())
    return nullptr;
  switch (call.kind) {
    case collective_kind::barrier: return try_short_barrier(members, called);
    case collective_kind::allreduce: return try_short_allreduce(members, call, called);
    case collective_kind::alltoall: return try_short_alltoall(members, call, called);
    default: return nullptr;
  }
}

}  // namespace parley::detail
