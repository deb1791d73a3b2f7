#include <optional>

#include "actor_base.hpp"

namespace parley::detail {
namespace {

class membership_shell final : public actor_base<membership_actor> {
 public:
  membership_shell(caf::actor_config& config, std::shared_ptr<blocking_pool> pool,
                   duration patience, job_ending ending)
      : actor_base(config, std::move(pool)),
        state_(std::in_place, *this, patience, std::move(ending)) {}

  behavior_type make_behavior() override {
    return {[this](join_atom, std::shared_ptr<bootstrap>& launcher) {
              state_->join(std::move(launcher));
            },
            [this](exchange_atom, contribution& mine) {
              return reply_later<gathered>(
                  [&](auto respond) { state_->exchange(std::move(mine), respond); });
            },
            [this](live_atom, std::shared_ptr<loss_handler>& handler) {
              state_->go_live(std::move(handler));
            },
            [this](part_atom, contribution& mine, bool is_last, reply<gathered>& respond) {
              state_->part(std::move(mine), is_last, std::move(respond));
            },
            [this](lost_atom, const rank_set& peers, const diagnostic& cause) {
              state_->on_lost(peers, cause);
            },
            [this](unanswered_atom, int peer, const diagnostic& cause) {
              state_->on_unanswered(peer, cause);
            },
            [this](alive_atom, int peer) { state_->on_alive(peer); },
            [this](confirmed_atom, int peer) { state_->on_confirmed(peer); },
            [this](shrinking_atom, std::uint64_t group, int lost) {
              state_->on_shrinking(group, lost);
            },
            [this](survivors_atom, std::uint64_t group, const rank_values& proposals) {
              state_->on_survivors(group, proposals);
            },
            run_deferred()};
  }

  void on_exit() override { state_.reset(); }

 private:
  std::optional<membership> state_;
};

}  // namespace

membership_actor spawn_membership(caf::actor_system& system, std::shared_ptr<blocking_pool> pool,
                                  duration patience, job_ending ending) {
  return system.spawn<membership_shell>(std::move(pool), patience, std::move(ending));
}

}  // namespace parley::detail
