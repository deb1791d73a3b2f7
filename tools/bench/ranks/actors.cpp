// The same two CAF actors, over Parley and over CAF's own networking.
#include <caf/event_based_actor.hpp>
#include <caf/io/middleman.hpp>
#include <caf/scoped_actor.hpp>

#include "parley/caf.hpp"
#include "ranks/module.hpp"

namespace parley::bench {
namespace {

constexpr int messages_per_step = 256;

/// Answers a request with its number plus one, and counts the messages that come in order.
caf::behavior server(caf::event_based_actor* self, const caf::actor& owner) {
  auto count = std::make_shared<int>(0);
  return {[=](int number) {
            if (self->current_message_id().is_request()) {
              self->make_response_promise().deliver(number + 1);
            } else if (number == *count) {
              ++*count;
            }
          },
          [=](caf::get_atom /*unused*/) { return std::exchange(*count, 0); },
          [=](caf::ok_atom /*unused*/) { self->send(owner, true); }};
}

class client final : public caf::event_based_actor {
 public:
  client(caf::actor_config& config, caf::actor remote, caf::actor owner)
      : event_based_actor(config), remote_(std::move(remote)), owner_(std::move(owner)) {}

  caf::behavior make_behavior() override {
    return {[this](bool floods, int steps) { floods ? flood(steps) : ask(steps); }};
  }

 private:
  void ask(int left) {
    if (left == 0) return finish(true);
    request(remote_, caf::infinite, left).then([this, left](int answer) {
      answer == left + 1 ? ask(left - 1) : finish(false);
    });
  }

  void flood(int steps) {
    const int count = steps * messages_per_step;
    for (int number = 0; number < count; ++number) send(remote_, number);
    request(remote_, caf::infinite, caf::get_atom::value).then([this, count](int arrived) {
      finish(arrived == count);
    });
  }

  void finish(bool is_right) {
    send(remote_, caf::ok_atom::value);
    send(owner_, is_right);
  }

  caf::actor remote_;
  caf::actor owner_;
};

/// `connect` takes this rank's server, and on rank 0 returns rank 1's.
template <class Connect>
std::vector<series> measure_actors(const std::string& name, caf::actor_system_config& config,
                                   session& pair, const order& asked, Connect connect) {
  config.set("scheduler.max-threads", 1);
  caf::actor_system system(config);
  const caf::scoped_actor self(system);
  const auto owner = caf::actor_cast<caf::actor>(self);
  const caf::actor served = system.spawn(server, owner);
  const caf::actor asking = system.spawn<client>(connect(system, served), owner);

  const auto time = [&](bool floods, double (*figure)(seconds)) {
    const auto run = [&](std::size_t steps) {
      if (pair.rank() == 0) self->send(asking, floods, static_cast<int>(steps));
      bool is_right = false;
      self->receive([&](bool outcome) { is_right = outcome; });
      if (!is_right) throw std::runtime_error("an actor got a wrong message");
    };
    return pair.time({.run = run, .figure = figure}, asked.duration / 2);
  };
  std::vector<series> results{
      {name + "-rate", "M/s", sizeof(int),
       time(true, [](seconds step) { return messages_per_step / step.count() / 1e6; })},
      {name, "ns", sizeof(int), time(false, [](seconds step) { return in_ns(step); })}};
  pair.trade(true);
  for (const caf::actor& each : {served, asking})
    self->send_exit(each, caf::exit_reason::user_shutdown);
  return results;
}

}  // namespace

extern "C" module_workload actors_over_parley;
extern "C" module_workload actors_over_caf_io;

void actors_over_parley(const group& world, session& pair, const order& asked,
                        std::vector<series>& results) {
  caf::actor_system_config config;
  actor_network::load(config, world);
  results = measure_actors("actors", config, pair, asked,
                           [&](caf::actor_system& system, const caf::actor& own) {
                             actor_network::of(system).publish("server", own);
                             return actor_network::of(system).lookup(1, "server").get();
                           });
}

// With one core for each side, it is fastest when its threads sleep rather than poll, and when the
// thread that reads a message also decodes it.
void actors_over_caf_io(const group& /*world*/, session& pair, const order& asked,
                        std::vector<series>& results) {
  caf::actor_system_config config;
  config.load<caf::io::middleman>();
  config.set("scheduler.policy", caf::atom("sharing"));
  config.set("middleman.workers", 0);
  results = measure_actors(
      "io-actors", config, pair, asked, [&](caf::actor_system& system, const caf::actor& own) {
        const auto port = system.middleman().publish(own, 0, "127.0.0.1");
        const std::uint16_t theirs = pair.trade(port ? *port : std::uint16_t{0});
        if (pair.rank() == 1) return own;
        const auto found = system.middleman().remote_actor("127.0.0.1", theirs);
        if (!found)
          throw std::runtime_error("caf::io cannot connect on loopback: " +
                                   system.render(found.error()));
        return *found;
      });
}

}  // namespace parley::bench
