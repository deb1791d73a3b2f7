#include "runtime/membership.hpp"

#include <utility>

namespace parley::detail {
namespace {

using namespace std::chrono_literals;

/// A launcher that sees a rank die knows the cause, and ends the job with a better message.
constexpr duration launchers_head_start = 300ms;

/// Long enough for a launcher to end the job at the word of the rank whose turn it was before.
constexpr duration turn_to_speak = 250ms;

/// A peer that has gone in good order has been let out of the last meeting, so this rank is about
/// to be. That time is counted in steps, since a rank may be stopped for any one of them.
constexpr int steps_for_the_last_meeting = 10;

diagnostic failed_exchange(const std::string& step) {
  finding cause = caught_finding("job.exchange_failed");
  cause.reason += " (while " + step + ')';
  return describe(severity::error, {}, {}, std::move(cause));
}

}  // namespace

void membership::part(contribution mine, bool is_last, reply<gathered> done) {
  if (is_last && phase_ == phase::running) phase_ = phase::last_meeting;
  line_up({std::move(mine), std::nullopt, std::move(done)});
}

// A bootstrap takes one collective call at a time.
void membership::line_up(step next) {
  if (!launcher_) return next.done(gathered{unseal(table_of(seal(next.mine)))});
  steps_.push_back(std::move(next));
  if (steps_.size() == 1) begin(steps_.front());
}

// A rank whose job is failing stays out, or the job could end as if nothing had happened.
void membership::begin(const step& next) {
  if (phase_ == phase::failing) return;
  const auto deadline = next.patience ? clock::now() + *next.patience : clock::time_point::max();
  host_.compute(
      [launcher = launcher_, mine = next.mine, number = ++exchanges_, deadline]() -> gathered {
        try {
          return {detail::exchange(launcher, mine, number, deadline)};
        } catch (const refusal& refused) {
          return {.refused = refused};
        } catch (...) {
          return {.refused = refusal{failed_exchange(mine.step), false}};
        }
      },
      [this](gathered all) { end_step(std::move(all)); });
}

void membership::end_step(gathered all) {
  if (phase_ == phase::last_meeting) phase_ = phase::over;
  // Addresses are looked up deep inside transports, which can do nothing without one.
  all.result.addresses = [look_up = std::move(all.result.addresses), end = ending_.end](int rank) {
    try {
      return look_up(rank);
    } catch (const failure&) {
      end(failed_exchange("looking up " + name_ranks({rank})));
      throw;
    }
  };
  steps_.front().done(std::move(all));
  steps_.pop_front();
  if (!steps_.empty()) begin(steps_.front());
}

void membership::on_lost(rank_set peers, const diagnostic& cause) {
  std::erase_if(peers, [this](int peer) { return !lost_.insert(peer).second; });
  if (peers.empty() || phase_ == phase::over) return;
  if (phase_ == phase::last_meeting) {
    if (failures() == nullptr) give_up(cause, steps_for_the_last_meeting);
  } else if (keeps_going()) {
    failures()->accuse(peers, body_text(cause));
  } else {
    if (std::exchange(phase_, phase::failing) == phase::running) {
      ending_.begin();
      host_.after(delay_for(peers.front()), [this, cause] { give_up(cause, 0); });
    }
    for (const int peer : peers) {
      if (handler_) handler_->mark_failed(peer, false);
    }
  }
}

// A peer that was stopped answers as it resumes, and may have had no time to connect since.
void membership::on_unanswered(int peer, const diagnostic& cause) {
  const auto now = host_.now();
  const ping_times last = std::exchange(pings_[peer], {.asked = now});
  if (last.answered && now - *last.answered >= *last.answered - last.asked) {
    on_lost({peer}, cause);
  } else if (handler_) {
    handler_->ping(peer);
  }
}

void membership::on_alive(int peer) {
  if (auto& answered = pings_[peer].answered; !answered) answered = host_.now();
}

void membership::on_confirmed(int peer) {
  lost_.insert(peer);
  if (!keeps_going()) {
    phase_ = phase::over;
    ending_.begin();
  }
  handler_->mark_failed(peer, true);
}

// Several ranks notice a loss, and one should tell: the rank before it, or else a lower one. Rank 0
// has a turn of its own, since it watches the last host together with another lower rank.
duration membership::delay_for(int peer) const {
  const int rank = launcher_ ? launcher_->rank() : 0;
  const int size = launcher_ ? launcher_->size() : 1;
  if (peer == rank + 1 || (peer == 0 && rank == size - 1 && size > 2)) return launchers_head_start;
  return launchers_head_start + (rank == 0 ? 1 : rank < peer ? 2 : 3) * turn_to_speak;
}

void membership::give_up(const diagnostic& cause, int steps_left) {
  if (phase_ == phase::over) return;
  if (steps_left == 0) return host_.run_blocking([end = ending_.end, cause] { end(cause); }, [] {});
  host_.after(launchers_head_start, [=, this] { give_up(cause, steps_left - 1); });
}

}  // namespace parley::detail
