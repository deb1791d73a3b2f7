// A supervisor on rank 0 has a worker on the last rank, and restarts it whenever it fails.
#include <caf/event_based_actor.hpp>
#include <caf/scoped_actor.hpp>
#include <iostream>
#include <parley/caf.hpp>
#include <parley/runtime.hpp>

namespace {

constexpr int last_number = 20;

/// Squares numbers, and crashes once it has done `lifetime` of them.
caf::behavior worker(caf::event_based_actor* self, int lifetime) {
  return {[=, done = 0](int number) mutable {
    if (done++ == lifetime) return self->quit(caf::sec::runtime_error);
    self->send(caf::actor_cast<caf::actor>(self->current_sender()), number * number);
  }};
}

class supervisor final : public caf::event_based_actor {
 public:
  supervisor(caf::actor_config& config, caf::actor spawner, caf::actor client)
      : event_based_actor(config), spawner_(std::move(spawner)), client_(std::move(client)) {}

  caf::behavior make_behavior() override {
    set_down_handler([this](const caf::down_msg& /*down*/) {
      ++restarts_;
      start_worker();
    });
    start_worker();
    return {[this](int square) {
      sum_ += square;
      if (++next_ <= last_number) return send(worker_, next_);
      send(client_, sum_, restarts_);
      send_exit(worker_, caf::exit_reason::user_shutdown);
      quit();
    }};
  }

 private:
  void start_worker() {
    request(spawner_, caf::infinite, caf::spawn_atom_v, "worker", caf::make_message(6),
            system().message_types<caf::actor>())
        .then([this](const caf::strong_actor_ptr& started) {
          worker_ = caf::actor_cast<caf::actor>(started);
          monitor(worker_);
          send(worker_, next_);
        });
  }

  caf::actor spawner_;
  caf::actor client_;
  caf::actor worker_;
  int next_ = 1;
  int sum_ = 0;
  int restarts_ = 0;
};

}  // namespace

int main() {
  const parley::runtime runtime;
  const parley::group world = runtime.world();

  caf::actor_system_config config;
  // As many workers as the rank has cores.
  config.set(std::string(CAF_MAJOR_VERSION >= 1 ? "caf." : "") + "scheduler.max-threads", 1);
  config.add_actor_type("worker", worker);
  parley::actor_network::load(config, world);
  caf::actor_system system(config);
  parley::actor_network& network = parley::actor_network::of(system);

  bool is_right = true;
  if (world.rank() == 0) {
    const caf::scoped_actor self(system);
    // An actor lives only while something refers to it, and a monitor does not.
    const caf::actor kept = system.spawn<supervisor>(network.spawner(world.size() - 1),
                                                     caf::actor_cast<caf::actor>(self));
    self->receive([&](int sum, int restarts) {
      std::cout << "the sum is " << sum << ", after " << restarts << " restarts\n";
      is_right = sum == last_number * (last_number + 1) * (2 * last_number + 1) / 6;
    });
  }
  world.barrier().get();  // a system with no actors would end at once
  return is_right ? 0 : 1;
}
