#include "collective/shortcut.hpp"

#include <bit>

#include "collective/choice.hpp"
#include "collective/start.hpp"

namespace parley::detail {
namespace {

/// Exchanges its value with a peer at twice the distance in each round. A barrier has no value.
class short_collective final : public operation, private observer {
 public:
  short_collective(group_state& members, writable_bytes value, fold_function fold) noexcept
      : operation(members.home.get()),
        members_(members),
        value_(value),
        fold_(fold),
        tag_(next_tag(members.collectives_started)) {
    ++members.holders;
  }

  operation* run() noexcept {
    for (; distance_ < members_.size && failure != errc::closed; end_round()) {
      if (members_.loss != errc{}) [[unlikely]] {
        failure = members_.loss;
        break;
      }
      if (!start_round()) return this;
    }
    if (failure == errc::closed) members_.family->is_ending = true;
    if (failure == errc::collective_mismatch) exception = wrong_size_error();
    members_.release();
    home->complete(*this, failure);
    return this;
  }

 private:
  /// Says whether the round is over already.
  bool start_round() noexcept {
    const int rank = members_.rank;
    const int size = members_.size;
    int to = rank ^ distance_;
    int from = to;
    if (fold_ == nullptr) {
      to = rank + distance_ - (distance_ < size - rank ? 0 : size);
      from = rank - distance_ + (distance_ <= rank ? 0 : size);
    }
    messaging& engine = *members_.engine;
    const bytes_view mine = failure == errc{} ? value_ : spoilt(value_);
    follow(engine.send(members_.key_to(to, traffic::collective, tag_), mine));
    follow(engine.receive(members_.key_from(from, traffic::collective, tag_),
                          writable_bytes(theirs_).first(value_.size())));
    return pending_ == 0;
  }

  void end_round() noexcept {
    if (failure == errc{} && std::exchange(bytes_received_, 0) != value_.size()) {
      failure = errc::collective_mismatch;
    }
    if (fold_ != nullptr && failure == errc{}) {
      const bool is_left = (members_.rank & distance_) == 0;
      fold_(nullptr, is_left ? value_.data() : theirs_.data(),
            is_left ? theirs_.data() : value_.data(), value_.data(), value_.size());
    }
    distance_ *= 2;
  }

  void follow(operation* step) noexcept {
    if (step == nullptr) return;
    if (step->done()) return retire(*step);
    step->follower = this;
    ++pending_;
  }

  void retire(operation& step) noexcept {
    bytes_received_ += step.received.bytes;
    if (step.failure != errc{} && step.failure != errc::truncated) failure = step.failure;
    delete &step;
  }

  void on_complete(operation& step) noexcept override {
    retire(step);
    if (--pending_ > 0) return;
    end_round();
    run();
  }

  [[nodiscard]] const char* purpose() const noexcept override {
    return name_of(fold_ != nullptr ? collective_kind::allreduce : collective_kind::barrier);
  }

  group_state& members_;
  writable_bytes value_;
  fold_function fold_;
  int tag_;
  int distance_ = 1;
  int pending_ = 0;
  std::size_t bytes_received_ = 0;
  std::array<std::byte, small_copy_limit> theirs_;
};

}  // namespace

operation* try_short_barrier(group_state& members) {
  if (!takes_the_plain_way(members, members.tuning.barrier)) return nullptr;
  return (new short_collective(members, {}, nullptr))->run();
}

operation* try_short_allreduce(group_state& members, collective_call& call) {
  const bytes_view in = call.input.whole;
  const writable_bytes out = call.output.whole;
  if (call.combine.is_user_code || in.size() > small_copy_limit || in.size() != out.size() ||
      (in.data() != out.data() && overlap(in, out)) ||
      !std::has_single_bit(static_cast<unsigned>(members.size)) ||
      !takes_the_plain_way(members, members.tuning.allreduce)) {
    return nullptr;
  }
  if (in.data() != out.data()) copy_few_bytes(out.data(), in);
  auto* const started = new short_collective(members, out, call.combine.fold);
  started->attached = std::move(call.keeper);
  return started->run();
}

}  // namespace parley::detail
