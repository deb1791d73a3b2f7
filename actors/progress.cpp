// Drives one lane while the application does not. It looks at its mailbox between two steps.
#include "actor_base.hpp"

namespace parley::detail {
namespace {

using step_atom = caf::atom_constant<caf::atom("step")>;
using progress_inbox = progress_actor::extend<caf::reacts_to<step_atom>>;

class stepper final : public actor_base<progress_inbox> {
 public:
  stepper(caf::actor_config& config, progress* driver, control* plane)
      : actor_base(config), driver_(driver), plane_(plane) {}

  behavior_type make_behavior() override {
    send(this, step_atom::value);
    return {[this](stop_atom) {
              quit();
              return done_atom::value;
            },
            [this](step_atom) {
              try {
                driver_->take_turn();
              } catch (...) {
                plane_->abort(1, caught_finding("progress.failed"));
              }
              send(this, step_atom::value);
            }};
  }

 private:
  progress* driver_;
  control* plane_;
};

}  // namespace

progress_actor spawn_progress(caf::actor_system& system, progress& driver, control& plane) {
  return system.spawn<stepper, caf::detached>(&driver, &plane);
}

}  // namespace parley::detail
