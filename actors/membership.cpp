// Talks to the launcher, and decides what the loss of a peer means.
#include <deque>

#include "actor_base.hpp"

namespace parley::detail {
namespace {

using namespace std::chrono_literals;

/// A launcher that sees a rank die knows the cause, and ends the job with a better message.
constexpr duration launchers_head_start = 300ms;

using gathered_atom = caf::atom_constant<caf::atom("gathered")>;
using give_up_atom = caf::atom_constant<caf::atom("give_up")>;

using membership_inbox = membership_actor::extend<caf::reacts_to<gathered_atom, gathered>,
                                                  caf::reacts_to<give_up_atom, diagnostic>>;

gathered gather(bootstrap& launcher, const contribution& mine, bootstrap::time_point deadline) {
  try {
    return {.payloads = exchange(launcher, mine, deadline)};
  } catch (const refusal& refused) {
    return {.refused = refused};
  } catch (...) {
    finding cause = caught_finding("job.exchange_failed");
    cause.reason += " (while " + mine.step + ')';
    return {.refused = refusal{describe(severity::error, {}, {}, std::move(cause)), false}};
  }
}

class membership final : public actor_base<membership_inbox> {
 public:
  membership(caf::actor_config& config, std::shared_ptr<errands> helpers, duration patience,
             std::function<void(diagnostic)> end_job)
      : actor_base(config),
        helpers_(std::move(helpers)),
        patience_(patience),
        end_job_(std::move(end_job)) {}

  behavior_type make_behavior() override {
    return {
        [this](join_atom, std::shared_ptr<bootstrap>& way_in) { launcher_ = std::move(way_in); },
        [this](exchange_atom, contribution& mine) { return line_up(std::move(mine), false); },
        [this](part_atom, contribution& mine) { return line_up(std::move(mine), true); },
        [this](lost_atom, int peer, diagnostic& cause) {
          if (std::exchange(has_lost_a_peer_, true)) return;
          // Both ends notice a broken connection. The lower goes first, for one message.
          const int turn = launcher_ && launcher_->rank() > peer ? 2 : 1;
          delayed_send(this, turn * launchers_head_start, give_up_atom::value, std::move(cause));
        },
        [this](gathered_atom, gathered& all) {
          all_are_parting_ = all_are_parting_ || steps_.front().is_parting;
          steps_.front().reply.deliver(std::move(all));
          steps_.pop_front();
          if (!steps_.empty()) begin(steps_.front());
        },
        [this](give_up_atom, const diagnostic& cause) {
          if (!all_are_parting_) helpers_->run([end = end_job_, cause] { end(cause); }, [] {});
        }};
  }

  // A promise holds its actor.
  void on_exit() override { steps_.clear(); }

 private:
  struct step {
    contribution mine;
    bool is_parting;
    caf::typed_response_promise<gathered> reply;
  };

  /// A bootstrap takes one collective call at a time.
  caf::typed_response_promise<gathered> line_up(contribution mine, bool is_parting) {
    auto reply = make_response_promise<gathered>();
    if (!launcher_) return reply.deliver(gathered{.payloads = {std::move(mine.payload)}});
    steps_.push_back({std::move(mine), is_parting, reply});
    if (steps_.size() == 1) begin(steps_.front());
    return reply;
  }

  void begin(const step& next) {
    const auto deadline = next.is_parting ? bootstrap::time_point::max()
                                          : std::chrono::steady_clock::now() + patience_;
    run_errand<gathered_atom>(*helpers_, [launcher = launcher_, mine = next.mine, deadline] {
      return gather(*launcher, mine, deadline);
    });
  }

  std::shared_ptr<errands> helpers_;
  duration patience_;
  std::function<void(diagnostic)> end_job_;
  std::shared_ptr<bootstrap> launcher_;
  std::deque<step> steps_;
  bool has_lost_a_peer_ = false;
  bool all_are_parting_ = false;
};

}  // namespace

membership_actor spawn_membership(caf::actor_system& system, std::shared_ptr<errands> helpers,
                                  duration patience, std::function<void(diagnostic)> end_job) {
  return system.spawn<membership>(std::move(helpers), patience, std::move(end_job));
}

}  // namespace parley::detail
