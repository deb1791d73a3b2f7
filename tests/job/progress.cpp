// Changing the progress policy of a running job, and what the counters say.
#include <atomic>
#include <thread>

#include "group/group_state.hpp"
#include "job/job.hpp"

namespace parley::test {
namespace {

using namespace std::chrono_literals;

/// Puts back the job's own policy.
struct own_policy : circle {
  ~own_policy() {
    job.set_progress(before);
    job.resume_progress();
  }

  /// Whether a post reaches a rank that never calls Parley meanwhile, within `patience`.
  [[nodiscard]] bool advances_unattended(std::chrono::milliseconds patience) const {
    const group own = world.duplicate(own_lane).get();
    std::atomic<bool> has_run = false;
    const auto mark = own.function(
        "mark", [&] { has_run = true; }, on(background));
    own.barrier().get();
    std::this_thread::sleep_for(20ms);  // so that the background's own thread sleeps
    auto called = mark.call(next);
    for (auto left = patience; !has_run && left > 0ms; left -= 1ms)
      std::this_thread::sleep_for(1ms);
    const bool has_advanced = has_run;
    called.get();
    own.quiesce().get();
    return has_advanced;
  }

  runtime& job = this_runtime();
  const std::string before = job.counters().progress;
};

TEST_CASE_METHOD(own_policy, "every policy but manual advances a lane while the program is away",
                 "[progress]") {
  for (const std::string policy : {"spin", "manual", "event", "adaptive"}) {
    CAPTURE(policy);
    job.set_progress(policy);
    REQUIRE(job.counters().progress == policy);
    if (policy != "manual") REQUIRE(advances_unattended(60s));
  }
}

TEST_CASE_METHOD(own_policy, "nobody polls while progress is paused or manual", "[progress]") {
  const auto polls = [&] { return job.counters().lanes[0].polls; };
  const auto stays_still = [&] {
    std::this_thread::sleep_for(20ms);  // likewise
    const std::uint64_t seen = polls();
    std::this_thread::sleep_for(10ms);
    return polls() == seen;
  };
  job.set_progress("Manual ");
  REQUIRE(stays_still());
  job.pause_progress();
  job.pause_progress();
  job.set_progress("spin");
  job.set_progress("event");
  REQUIRE(stays_still());
  REQUIRE(world.allreduce(1, op::sum).get() == world.size());
  job.resume_progress();
  REQUIRE(advances_unattended(60s));
}

TEST_CASE_METHOD(own_policy, "an unknown policy is refused, and the old one stays", "[progress]") {
  REQUIRE_THROWS_WITH(job.set_progress("eager"),
                      mentions("no progress component 'eager', but only adaptive"));
  REQUIRE(job.counters().progress == before);
}

TEST_CASE_METHOD(own_policy, "the policy changes under traffic, and nothing is lost",
                 "[progress]") {
  const group own = world.duplicate(own_lane).get();
  std::atomic<bool> is_done = false;
  std::thread changer([&] {
    for (int turn = world.rank(); !is_done; ++turn) {
      job.set_progress(std::array{"spin", "manual", "event", "adaptive"}[turn % 4]);
      turn % 3 == 0 ? job.pause_progress() : job.resume_progress();
      std::this_thread::sleep_for(1ms);
    }
  });
  int wrong = 0;
  for (std::uint64_t round = 0; round < scaled(200, 10); ++round) {
    auto sent = own.send(next, pattern(round, 100'000));
    auto got = own.receive<std::vector<std::byte>>(previous).share();
    world.barrier().get();
    wrong += is_pattern(round, got.get().data) ? 0 : 1;
    sent.get();
  }
  is_done = true;
  changer.join();
  REQUIRE(wrong == 0);
}

TEST_CASE("the counters list each lane that an actor drives, also while one is made",
          "[progress]") {
  const circle ranks;
  auto made = ranks.world.duplicate(own_lane);
  do {
    const counters counted = this_runtime().counters();
    for (const auto& actor : counted.progress_actors) {
      for (const int number : actor.lanes) REQUIRE(number < std::ssize(counted.lanes));
    }
  } while (!made.ready());
}

/// What a lane has counted, with its traffic to and from the neighbours.
struct reading {
  reading(const circle& ranks, const group& own) {
    const auto number = static_cast<std::size_t>(detail::group_state::of(own).home->number());
    lane = this_runtime().counters().lanes.at(number);
    for (const counters::peer& each : lane.peers) {
      if (each.rank == ranks.next) to_next = each;
      if (each.rank == ranks.previous) from_previous = each;
    }
  }

  counters::lane lane;
  counters::peer to_next;
  counters::peer from_previous;
};

/// Earlier groups of a lane retire by messages. They are done when all that was sent has arrived,
/// and nothing more has been sent since.
void await_silence(const circle& ranks, const group& own) {
  for (std::uint64_t arrived = UINT64_MAX;;) {
    std::uint64_t sent = 0;
    std::uint64_t received = 0;
    this_runtime().progress();
    for (const counters::peer& each : reading(ranks, own).lane.peers) {
      sent += each.sent.messages;
      received += each.received.messages;
    }
    if (ranks.world.allreduce(sent, op::sum).get() == arrived) return;
    arrived = ranks.world.allreduce(received, op::sum).get();
  }
}

TEST_CASE("the counters tell messages, bytes, protocols and the unexpected queue", "[progress]") {
  const circle ranks;
  const group own = ranks.world.duplicate(own_lane).get();
  await_silence(ranks, own);
  const reading before(ranks, own);
  ranks.world.barrier().get();
  constexpr std::size_t large = 4U << 20U;
  std::vector<future<void>> sent(5);
  for (future<void>& each : sent) each = own.send(ranks.next, word{7});
  sent.push_back(own.send(ranks.next, pattern(1, large), tag{1}));
  own.probe(ranks.previous, tag{1}).get();

  const reading after(ranks, own);
  CHECK(after.to_next.sent.messages - before.to_next.sent.messages == 6);
  CHECK(after.to_next.sent.bytes - before.to_next.sent.bytes == 5 * sizeof(word) + large);
  CHECK(after.to_next.path.component == this_runtime().path_to(ranks.next).component);
  const counters::peer& from = after.from_previous;
  CHECK(from.received.bytes - before.from_previous.received.bytes == 5 * sizeof(word) + large);
  CHECK(from.received_eagerly - before.from_previous.received_eagerly == 5);
  CHECK(from.received_by_rendezvous - before.from_previous.received_by_rendezvous == 1);
  CHECK(after.lane.unexpected == before.lane.unexpected + 6);
  CHECK(after.lane.most_unexpected >= 6);
  CHECK(after.lane.polls - after.lane.empty_polls > before.lane.polls - before.lane.empty_polls);

  for (int each = 0; each < 6; ++each) own.receive<std::string>(ranks.previous, any_tag).get();
  CHECK(reading(ranks, own).lane.unexpected == before.lane.unexpected);
  when_all(std::move(sent)).get();
  ranks.world.barrier().get();
}

TEST_CASE_METHOD(own_policy, "a poll that follows a wake-up by a message is not empty",
                 "[progress]") {
  job.set_progress("event");
  const group own = world.duplicate(own_lane).get();
  const auto busy_polls = [&] {
    const counters::lane counted = reading(*this, own).lane;
    return counted.polls - counted.empty_polls;
  };
  for (int round = 0; round < 3; ++round) {  // the first may connect
    const std::uint64_t seen = busy_polls();
    world.barrier().get();
    auto got = own.receive<word>(previous);
    std::this_thread::sleep_for(5ms);  // so that the neighbour's lane sleeps
    own.send(next, word{7}).get();
    got.get();
    CHECK((world.size() == 1 || busy_polls() > seen));
  }
}

TEST_CASE("the counters tell stalls, hand-overs and waits", "[progress]") {
  const circle ranks;
  const group& world = ranks.world;
  const reading before(ranks, world);
  const std::vector<std::byte> piece(2000);
  std::vector<future<void>> sent(1000);
  for (auto& each : sent) each = world.send(ranks.next, piece);
  std::thread([&] { world.barrier().get(); }).join();
  for (std::size_t each = 0; each < sent.size(); ++each)
    world.receive<std::string>(ranks.previous).get();
  when_all(std::move(sent)).get();
  for (int each = 0; each < 200; ++each) after(100us).get();

  const reading later(ranks, world);
  CHECK(later.lane.credit_stalls > before.lane.credit_stalls);
  CHECK(later.lane.hand_overs >= before.lane.hand_overs + 2);
  CHECK(later.lane.wake_ups <= later.lane.sleeps);
  // The timers are on the main lane, and one wait in 61 is timed.
  std::uint64_t long_waits = 0;
  const counters all = this_runtime().counters();
  for (const counters::bucket& each : all.lanes[0].latencies)
    long_waits += each.limit > 50us ? each.waits : 0;
  CHECK(long_waits > 0);
}

}  // namespace
}  // namespace parley::test
