// Talks to the launcher, and decides what the loss of a peer means.
#include <deque>
#include <map>
#include <set>

#include "actor_base.hpp"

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

using gathered_atom = caf::atom_constant<caf::atom("gathered")>;
using give_up_atom = caf::atom_constant<caf::atom("give_up")>;

using membership_inbox = membership_actor::extend<caf::reacts_to<gathered_atom, gathered>,
                                                  caf::reacts_to<give_up_atom, diagnostic, int>>;

diagnostic failed_exchange(const std::string& step) {
  finding cause = caught_finding("job.exchange_failed");
  cause.reason += " (while " + step + ')';
  return describe(severity::error, {}, {}, std::move(cause));
}

class membership final : public actor_base<membership_inbox> {
 public:
  membership(caf::actor_config& config, std::shared_ptr<errands> helpers, duration patience,
             job_ending ending)
      : actor_base(config),
        helpers_(std::move(helpers)),
        patience_(patience),
        ending_(std::move(ending)) {}

  behavior_type make_behavior() override {
    return {
        [this](join_atom, std::shared_ptr<bootstrap>& way_in) { launcher_ = std::move(way_in); },
        [this](exchange_atom, contribution& mine) { return line_up(std::move(mine), patience_); },
        [this](live_atom, loss_handling& given) { handling_ = std::move(given); },
        [this](part_atom, contribution& mine, bool is_last) {
          if (is_last && phase_ == phase::running) phase_ = phase::last_meeting;
          return line_up(std::move(mine), std::nullopt);
        },
        [this](lost_atom, const rank_set& peers, diagnostic& cause) { lose(peers, cause); },
        [this](confirmed_atom, int peer) {
          lost_.insert(peer);
          if (!keeps_going()) phase_ = phase::over;
        },
        [this](unanswered_atom, int peer, diagnostic& cause) {
          has_had_its_chance(peer) ? lose({peer}, cause) : handling_.sound(peer);
        },
        [this](no_excuse_atom, int peer) {
          if (auto& answered = soundings_[peer].answered; !answered) answered = clock().now();
        },
        [this](gathered_atom, gathered& all) { end_step(std::move(all)); },
        [this](give_up_atom, diagnostic& cause, int steps_left) { give_up(cause, steps_left); }};
  }

  // A promise holds its actor.
  void on_exit() override { steps_.clear(); }

 private:
  struct sounding {
    caf::actor_clock::time_point asked;
    std::optional<caf::actor_clock::time_point> answered;
  };

  // A peer that was stopped answers as it resumes, and may have had no time to connect since.
  bool has_had_its_chance(int peer) {
    const auto now = clock().now();
    const sounding last = std::exchange(soundings_[peer], {.asked = now});
    return last.answered && now - *last.answered >= *last.answered - last.asked;
  }

  enum class phase { running, doomed, last_meeting, over };

  struct step {
    contribution mine;
    std::optional<duration> patience;
    caf::typed_response_promise<gathered> reply;
  };

  // Exchanges.

  /// A bootstrap takes one collective call at a time.
  caf::typed_response_promise<gathered> line_up(contribution mine,
                                                std::optional<duration> patience) {
    auto reply = make_response_promise<gathered>();
    if (!launcher_) return reply.deliver(gathered{unseal(census_of(seal(mine)))});
    steps_.push_back({std::move(mine), patience, reply});
    if (steps_.size() == 1) begin(steps_.front());
    return reply;
  }

  // A rank whose job is failing stays out, or the job could end as if nothing had happened.
  void begin(const step& next) {
    if (phase_ == phase::doomed) return;
    const auto deadline = next.patience ? std::chrono::steady_clock::now() + *next.patience
                                        : bootstrap::time_point::max();
    run_errand<gathered_atom>(
        *helpers_,
        [launcher = launcher_, mine = next.mine, number = ++exchanges_, deadline]() -> gathered {
          try {
            return {exchange(launcher, mine, number, deadline)};
          } catch (const refusal& refused) {
            return {.refused = refused};
          } catch (...) {
            return {.refused = refusal{failed_exchange(mine.step), false}};
          }
        });
  }

  void end_step(gathered all) {
    if (phase_ == phase::last_meeting) phase_ = phase::over;
    // Addresses are looked up deep inside transports, which can do nothing without one.
    all.result.addresses = [look_up = std::move(all.result.addresses),
                            end = ending_.end](int rank) {
      try {
        return look_up(rank);
      } catch (const failure&) {
        end(failed_exchange("looking up " + name_ranks({rank})));
        throw;
      }
    };
    steps_.front().reply.deliver(std::move(all));
    steps_.pop_front();
    if (!steps_.empty()) begin(steps_.front());
  }

  // Losses.

  [[nodiscard]] overseer* judge() const { return launcher_ ? launcher_->overseen_by() : nullptr; }
  [[nodiscard]] bool keeps_going() const { return judge() != nullptr && judge()->keeps_going(); }

  void lose(rank_set peers, const diagnostic& cause) {
    std::erase_if(peers, [this](int peer) { return !lost_.insert(peer).second; });
    if (peers.empty() || phase_ == phase::over) return;
    if (phase_ == phase::last_meeting) {
      if (judge() == nullptr) give_up(cause, steps_for_the_last_meeting);
    } else if (keeps_going()) {
      judge()->accuse(peers, body_text(cause));
    } else {
      if (std::exchange(phase_, phase::doomed) == phase::running) {
        ending_.doom();
        delayed_send(this, delay_for(peers.front()), give_up_atom::value, cause, 0);
      }
      helpers_->run([write_off = handling_.write_off, peers] { write_off(peers); }, [] {});
    }
  }

  /// Several ranks notice a loss, and one should tell: the rank before it, or else a lower one.
  [[nodiscard]] duration delay_for(int peer) const {
    const int rank = launcher_ ? launcher_->rank() : 0;
    const int size = launcher_ ? launcher_->size() : 1;
    if (peer == rank + 1 || (peer == 0 && rank == size - 1 && size > 2))
      return launchers_head_start;
    return launchers_head_start + (rank < peer ? 1 : 2) * turn_to_speak;
  }

  void give_up(const diagnostic& cause, int steps_left) {
    if (phase_ == phase::over) return;
    if (steps_left > 0) {
      return delayed_send(this, launchers_head_start, give_up_atom::value, cause, steps_left - 1);
    }
    helpers_->run([end = ending_.end, cause] { end(cause); }, [] {});
  }

  std::shared_ptr<errands> helpers_;
  duration patience_;
  job_ending ending_;
  loss_handling handling_;
  std::shared_ptr<bootstrap> launcher_;
  std::deque<step> steps_;
  unsigned exchanges_ = 0;
  phase phase_ = phase::running;
  std::set<int> lost_;  ///< Or reported as such.
  std::map<int, sounding> soundings_;
};

}  // namespace

membership_actor spawn_membership(caf::actor_system& system, std::shared_ptr<errands> helpers,
                                  duration patience, job_ending ending) {
  return system.spawn<membership>(std::move(helpers), patience, std::move(ending));
}

}  // namespace parley::detail
