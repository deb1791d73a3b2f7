// Drives lanes while the application does not. It looks at its mailbox between two steps.
#include "actor_base.hpp"
#include "core/thread_census.hpp"

namespace parley::detail {
namespace {

using step_atom = caf::atom_constant<caf::atom("step")>;
using progress_inbox = progress_actor::extend<caf::reacts_to<step_atom>>;

class stepper final : public actor_base<progress_inbox> {
 public:
  stepper(caf::actor_config& config, rota* duties, control* plane)
      : actor_base(config), duties_(duties), plane_(plane) {}

  behavior_type make_behavior() override {
    note_own_thread();
    duties_->begin_shift();
    send(this, step_atom::value);
    return {[this](stop_atom) {
              duties_->end_shift();
              quit();
              return done_atom::value;
            },
            [this](step_atom) {
              try {
                duties_->work();
              } catch (...) {
                plane_->abort(1, caught_finding("progress.failed"));
              }
              send(this, step_atom::value);
            }};
  }

 private:
  rota* duties_;
  control* plane_;
};

}  // namespace

progress_actor spawn_progress(caf::actor_system& system, rota& duties, control& plane) {
  return system.spawn<stepper, caf::detached>(&duties, &plane);
}

}  // namespace parley::detail
