#include <optional>

#include "actor_base.hpp"

namespace parley::detail {
namespace {

class component_shell final : public actor_base<component_actor> {
 public:
  component_shell(caf::actor_config& config, any_component hosted, const shared_setup& setup)
      : actor_base(config, setup->pool), state_(std::in_place, *this, std::move(hosted), setup) {}

  behavior_type make_behavior() override {
    return {[this](prepare_atom) {
              return reply_later<done_atom>([&](auto respond) { state_->prepare(respond); });
            },
            [this](query_atom) {
              return reply_later<named_answer>([&](auto respond) { state_->query(respond); });
            },
            [this](activate_atom) {
              return reply_later<activated>([&](auto respond) { state_->activate(respond); });
            },
            [this](make_atom, instance_request& wanted) {
              return reply_later<activated>(
                  [&](auto respond) { state_->make(std::move(wanted), respond); });
            },
            [this](release_atom) {
              state_->release();
              return done_atom::value;
            },
            run_deferred()};
  }

  void on_exit() override { state_.reset(); }

 private:
  std::optional<component_host> state_;
};

}  // namespace

component_actor spawn_component(caf::actor_system& system, any_component hosted,
                                shared_setup setup) {
  return system.spawn<component_shell>(std::move(hosted), std::move(setup));
}

}  // namespace parley::detail
