#pragma once

#include <caf/typed_event_based_actor.hpp>
#include <caf/typed_response_promise.hpp>

#include "spawn.hpp"

namespace parley::detail {

/// What all of Parley's actors have in common. `Interface` includes what an actor sends itself.
template <class Interface>
class actor_base : public Interface::base {
 protected:
  explicit actor_base(caf::actor_config& config) : Interface::base(config) { silence(*this); }

  /// Runs `work` as an errand, and mails this actor `Atom` with the result.
  template <class Atom, class Work>
  void run_errand(errands& helpers, Work work) {
    const auto result = std::make_shared<decltype(work())>();
    helpers.run([result, work] { *result = work(); },
                [result, self = Interface{this}] {
                  caf::anon_send(self, Atom::value, std::move(*result));
                });
  }
};

}  // namespace parley::detail
