// CAF actors across the ranks of a real job.
#include <caf/actor_registry.hpp>
#include <caf/event_based_actor.hpp>
#include <caf/scoped_actor.hpp>
#include <caf/typed_event_based_actor.hpp>
#include <csignal>
#include <mutex>
#include <parley/caf.hpp>
#include <thread>

#include "job/job.hpp"

#if CAF_MAJOR_VERSION >= 1
#include <caf/init_global_meta_objects.hpp>
using adder = caf::typed_actor<caf::result<int>(int, int)>;
CAF_BEGIN_TYPE_ID_BLOCK(tests, caf::first_custom_type_id)
CAF_ADD_TYPE_ID(tests, (adder))
CAF_END_TYPE_ID_BLOCK(tests)
#else
using adder = caf::typed_actor<caf::replies_to<int, int>::with<int>>;
#endif

namespace parley::test {
namespace {

/// The actors of this rank, which must exit before their system can end.
std::vector<caf::strong_actor_ptr> residents;
std::mutex residents_mutex;

void settle(caf::local_actor* self) {
  const std::scoped_lock lock(residents_mutex);
  residents.emplace_back(self->ctrl());
}

adder::behavior_type add(adder::pointer self, int bias) {
  settle(self);
  return {[=](int left, int right) { return left + right + bias; }};
}

/// An `int` is counted if it is the next, and a `double` is the reason to quit with.
caf::behavior servant(caf::event_based_actor* self) {
  settle(self);
  auto count = std::make_shared<int>(0);
  auto unanswered = std::make_shared<caf::response_promise>();
  return {[=](int number) { *count += number == *count ? 1 : 0; },
          [=](caf::get_atom) { return *count; },
          [=](double /*unused*/) { self->quit(caf::sec::invalid_argument); },
          [=](const std::string& text) { return text; },
          [=](caf::join_atom) { *unanswered = self->make_response_promise(); },
          [=](const adder& other, int number) { return self->delegate(other, number, number); },
          [=](caf::unlink_atom, const caf::actor& other) { self->unlink_from(other); }};
}

/// One system on each rank. They end together, unless one is ended early.
struct stage {
  stage() {
#if CAF_MAJOR_VERSION >= 1
    config.set("caf.scheduler.max-threads", 2);
    caf::init_global_meta_objects<caf::id_block::tests>();
#else
    config.set("scheduler.max-threads", 2);
    config.add_message_type<adder>("adder");
#endif
    config.add_actor_type("adder", add).add_actor_type("servant", servant);
    actor_network::load(config, ranks.world);
    system.emplace(config);
    self.emplace(*system);
  }
  stage(const stage&) = delete;
  stage& operator=(const stage&) = delete;

  ~stage() {
    ranks.world.barrier().get();
    end();
  }

  void end() {
    self.reset();
    while (system && system->registry().running() > 0) {
      std::this_thread::yield();
      const std::scoped_lock lock(residents_mutex);
      for (const auto& each : std::exchange(residents, {})) {
        caf::anon_send_exit(caf::actor_cast<caf::actor>(each), caf::exit_reason::kill);
      }
    }
    system.reset();
  }

  actor_network& network() { return actor_network::of(*system); }

  template <class Result, class Handle, class... Values>
  caf::expected<Result> ask(const Handle& target, Values... values) {
    caf::expected<Result> answer = caf::error(caf::sec::runtime_error);
    (*self)
        ->request(target, caf::infinite, values...)
        .receive([&](Result got) { answer = std::move(got); },
                 [&](const caf::error& failed) { answer = failed; });
    return answer;
  }

  caf::error await_down(const caf::actor& watched) {
    caf::error reason;
    (*self)->receive([&](const caf::down_msg& down) {
      if (down.source == watched) reason = down.reason;
    });
    return reason;
  }

  circle ranks;
  caf::actor_system_config config;
  std::optional<caf::actor_system> system;
  std::optional<caf::scoped_actor> self;
};

TEST_CASE_METHOD(stage, "a typed actor is found by name, also before it is published") {
  auto early = network().lookup<adder>(ranks.next, "adder");
  ranks.world.barrier().get();
  network().publish("adder", system->spawn(add, ranks.world.rank()));
  network().publish("servant", system->spawn(servant));
  REQUIRE(*ask<int>(early.get(), 1, 2) == 3 + ranks.next);
  REQUIRE_THROWS_WITH(network().lookup<adder>(ranks.next, "servant").get(),
                      mentions("another interface"));
  REQUIRE(failure_of(network().lookup(ranks.next, "nobody").within(std::chrono::milliseconds(2))) ==
          errc::timed_out);
  REQUIRE(failure_of(network().lookup(-2, "adder")) == errc::invalid_rank);
}

TEST_CASE_METHOD(stage, "messages arrive in order, at any size, and a request can be delegated") {
  const caf::actor remote = network().spawn(ranks.next, "servant").get();
  for (int number = 0; number < 5000; ++number) (*self)->send(remote, number);
  REQUIRE(*ask<int>(remote, caf::get_atom_v) == 5000);
  const std::string text(300'000, 'x');
  REQUIRE((*ask<std::string>(remote, text) == text));

  const adder third = network().spawn<adder>(ranks.previous, "adder", caf::make_message(100)).get();
  REQUIRE(*ask<int>(remote, third, 4) == 108);
  REQUIRE(*ask<int>(remote, system->spawn(add, 200), 4) == 208);

#if CAF_MAJOR_VERSION == 0
  // The remote actor's result goes on to the next stage.
  const auto measuring = [] {
    return caf::behavior{[](const std::string& got) { return got.size(); }};
  };
  const caf::actor last = system->spawn(measuring);
  REQUIRE(*ask<std::size_t>(last * remote, std::string("four")) == 4);
  (*self)->send_exit(last, caf::exit_reason::kill);
#endif
}

TEST_CASE_METHOD(stage, "a bad spawn names its cause") {
  REQUIRE_THROWS_WITH(network().spawn(ranks.next, "unknown").get(),
                      mentions("'unknown' cannot be spawned"));
  REQUIRE_THROWS_WITH(network().spawn<adder>(ranks.next, "adder", caf::make_message("text")).get(),
                      mentions("arguments"));
  REQUIRE_THROWS_WITH(network().spawn<adder>(ranks.next, "servant").get(), mentions("interface"));
  REQUIRE_THROWS_AS(network().spawner(ranks.world.size()), error);
}

TEST_CASE_METHOD(stage, "a monitor gets the reason, and a request to the dead fails") {
  const caf::actor remote = network().spawn(ranks.next, "servant").get();
  (*self)->monitor(remote);
  (*self)->send(remote, 1.0);
  REQUIRE_FALSE(ask<int>(remote, caf::get_atom_v));
  REQUIRE((await_down(remote) == caf::sec::invalid_argument));
  REQUIRE_FALSE(ask<int>(remote, caf::get_atom_v));
}

TEST_CASE_METHOD(stage, "a link takes down either side, unless the other has undone it") {
  const bool remote_fails = GENERATE(true, false);
  const caf::actor remote = network().spawn(ranks.next, "servant").get();
  const auto linked_servant = [](caf::event_based_actor* me, const caf::actor& other) {
    me->link_to(other);
    return servant(me);
  };
  const caf::actor local = system->spawn(linked_servant, remote);
  const caf::actor freed = system->spawn(linked_servant, remote);
  REQUIRE(ask<int>(local, caf::get_atom_v));
  REQUIRE(ask<int>(freed, caf::get_atom_v));
  (*self)->send(remote, caf::unlink_atom_v, freed);
  REQUIRE(ask<int>(remote, caf::get_atom_v));

  const caf::actor& follower = remote_fails ? local : remote;
  (*self)->monitor(follower);
  (*self)->send(remote_fails ? remote : local, 1.0);
  REQUIRE((await_down(follower) == caf::sec::invalid_argument));
  REQUIRE(ask<int>(freed, caf::get_atom_v));
}

TEST_CASE_METHOD(stage,
                 "when a system ends, its actors are unreachable and its rank refuses spawns",
                 "[two-ranks]") {
  if (ranks.world.size() == 1) skip("it needs two ranks");
  const bool stays = ranks.world.rank() == 0;
  const caf::actor remote = stays ? network().spawner(1) : caf::actor{};
  if (stays) (*self)->monitor(remote);
  if (stays) REQUIRE(network().spawn(1, "servant").get());
  ranks.world.barrier().get();
  if (!stays) return end();
  REQUIRE((await_down(remote) == caf::exit_reason::remote_link_unreachable));
  REQUIRE(failure_of(network().spawn(1, "servant")) == errc::no_such_function);
  const caf::actor spawner = network().spawner(1);
  (*self)->monitor(spawner);
  REQUIRE((await_down(spawner) == caf::exit_reason::remote_link_unreachable));
}

TEST_CASE("the monitors of a lost rank's actors fire, and requests to them fail", "[.losses]") {
  stage on;
  const int victim = on.ranks.world.size() - 1;
  const caf::actor remote = on.network().spawn(victim, "servant").get();
  (*on.self)->monitor(remote);
  REQUIRE(on.ask<int>(remote, caf::get_atom_v) == 0);
  on.ranks.world.barrier().get();
  if (on.ranks.world.rank() == victim) {
    for (int rank = 0; rank < victim; ++rank) on.ranks.world.receive<int>(rank).get();
    std::raise(SIGKILL);
  }
  auto request = (*on.self)->request(remote, caf::infinite, caf::join_atom_v);
  on.ranks.world.send(victim, 0).get();
  caf::error failure;
  request.receive([](int /*unused*/) {}, [&](const caf::error& cause) { failure = cause; });
  REQUIRE((failure == caf::sec::request_receiver_down));
  REQUIRE((on.await_down(remote) == caf::exit_reason::remote_link_unreachable));
  REQUIRE(!on.ask<int>(remote, caf::get_atom_v));
  REQUIRE(failure_of(on.network().spawn(victim, "servant")) == errc::rank_lost);
  on.ranks.world = experimental::shrink(on.ranks.world).get();
}

}  // namespace
}  // namespace parley::test
