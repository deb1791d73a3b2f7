// Each rank serves an actor and uses that of the next rank. Then all shut down, in a safe order.
#include <caf/event_based_actor.hpp>
#include <caf/scoped_actor.hpp>
#include <iostream>
#include <parley/caf.hpp>
#include <parley/runtime.hpp>

namespace {

caf::behavior squarer() {
  return {[](int number) { return number * number; }};
}

/// Returns the reply, or -1 if the request fails.
int ask(caf::actor_system& system, const caf::actor& server, int number) {
  int result = -1;
  const caf::scoped_actor self(system);
  self->request(server, caf::infinite, number)
      .receive([&](int reply) { result = reply; }, [](const caf::error& /*cause*/) {});
  return result;
}

}  // namespace

int main() {
  const parley::runtime runtime;  // made first, so destroyed last
  const parley::group world = runtime.world();
  const int next = (world.rank() + 1) % world.size();

  caf::actor_system_config config;
  config.set(std::string(CAF_MAJOR_VERSION >= 1 ? "caf." : "") + "scheduler.max-threads", 1);
  parley::actor_network::load(config, world);
  caf::actor_system system(config);
  parley::actor_network& network = parley::actor_network::of(system);

  const caf::actor mine = system.spawn(squarer);
  network.publish("squarer", mine);
  const caf::actor theirs = network.lookup(next, "squarer").get();
  const int square = ask(system, theirs, 7);  // 1. wait for this rank's replies

  world.barrier().get();                                       // 2. now all ranks have theirs
  caf::anon_send_exit(mine, caf::exit_reason::user_shutdown);  // 3. stop the published actor

  if (world.rank() == 0) std::cout << "the square is " << square << '\n';
  return square == 49 ? 0 : 1;
}
