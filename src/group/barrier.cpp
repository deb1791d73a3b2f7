#include "group/barrier.hpp"

#include <climits>

namespace parley::detail {
namespace {

// Dissemination: in round k a rank signals the one 2^k after it, and hears from the one 2^k before.
// Each round starts where the last one completes, so it also advances in the background.
class barrier final : public operation, private observer {
 public:
  barrier(const group_state& members, int label)
      : operation(members.home.get()),
        engine_(*members.engine),
        context_(members.collective_context),
        rank_(members.rank),
        size_(members.size),
        tag_(label) {}

  void advance() {
    while (pending_ == 0) {
      if (distance_ >= size_ || outcome_ != errc{}) return home->complete(*this, outcome_);
      const std::int64_t distance = std::exchange(distance_, distance_ * 2);
      ++pending_;  // a step that completes while the other is being started must not advance
      track(engine_.send(rank_at(distance), {}));
      track(engine_.receive(rank_at(size_ - distance), writable_bytes{}));
      --pending_;
    }
  }

 private:
  [[nodiscard]] match_key rank_at(std::int64_t distance) const {
    return {context_, static_cast<int>((rank_ + distance) % size_), tag_};
  }

  void track(operation* step) {
    if (step == nullptr) return;
    if (step->done()) return retire(*step);
    step->follower = this;
    ++pending_;
  }

  void retire(operation& step) {
    if (step.failure != errc{}) outcome_ = step.failure;
    delete &step;
  }

  void on_complete(operation& step) noexcept override {
    retire(step);
    --pending_;
    advance();
  }

  messaging& engine_;
  std::uint32_t context_;
  int rank_;
  int size_;
  int tag_;
  std::int64_t distance_ = 1;
  int pending_ = 0;
  errc outcome_{};
};

}  // namespace

operation* start_barrier(group_state& members) {
  const int label = members.collectives_started;
  members.collectives_started = label == INT_MAX ? 0 : label + 1;
  auto* const started = new barrier(members, label);
  started->advance();
  return started;
}

}  // namespace parley::detail
