#include "actor_base.hpp"

namespace parley::detail {
namespace {

class logger_shell final : public actor_base<logger_actor> {
 public:
  logger_shell(caf::actor_config& config, settings chosen, std::shared_ptr<const log_sink> sink)
      : actor_base(config), state_(*this, std::move(chosen), std::move(sink)) {}

  behavior_type make_behavior() override {
    return {
        [this](join_atom, int rank) { state_.join(rank); },
        [this](say_atom, diagnostic& said, int level) { state_.say(std::move(said), level); },
        [this](fatal_atom, diagnostic& said) {
          state_.say_last(std::move(said));
          return done_atom::value;
        },
        [this](verdict_atom, const decisions& all) { state_.announce(all); },
        [this](report_atom, diagnostic& found) { state_.report(std::move(found)); },
        [this](used_atom, const std::string& carrier, int peer) { state_.note_use(carrier, peer); },
        [this](link_atom, log_forwarder& way) { state_.link(std::move(way)); },
        [this](heard_atom, int source, const std::string& bytes) { state_.hear(source, bytes); },
        [this](hand_over_atom) { return state_.hand_over(); },
        [this](settle_atom, const exchanged& all) {
          state_.settle(all);
          return done_atom::value;
        },
        [this](flush_atom) {
          state_.flush();
          return done_atom::value;
        },
        run_deferred()};
  }

 private:
  logger state_;
};

}  // namespace

logger_actor spawn_logger(caf::actor_system& system, settings config,
                          std::shared_ptr<const log_sink> sink, thread_choice where) {
  if (where == thread_choice::shared)
    return system.spawn<logger_shell>(std::move(config), std::move(sink));
  return system.spawn<logger_shell, caf::detached>(std::move(config), std::move(sink));
}

}  // namespace parley::detail
