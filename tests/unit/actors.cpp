// The actors' protocols under CAF's test scheduler: no threads, no real time, and an order of
// messages and blocking jobs that a seed decides.
#include <algorithm>
#include <caf/actor_system.hpp>
#include <caf/actor_system_config.hpp>
#include <caf/after.hpp>
#include <caf/event_based_actor.hpp>
#include <caf/scoped_actor.hpp>
#include <caf/send.hpp>
#include <random>
#include <set>

#include "config/settings_sources.hpp"
#include "reactor/lane_set.hpp"
#include "spawn.hpp"
#include "support/caf_scheduler.hpp"
#include "support/catch.hpp"
#include "support/loss_record.hpp"

namespace parley::detail {
namespace {

using namespace std::chrono_literals;
using history = std::vector<std::string>;

/// An actor system whose messages and blocking jobs run only when the test says so.
class stage final : public blocking_pool {
 public:
  explicit stage(unsigned seed = 0) : dice_(seed) {}
  stage(const stage&) = delete;
  stage& operator=(const stage&) = delete;

  ~stage() {
    held_.clear();
    for (const caf::actor& each : cast_) caf::anon_send_exit(each, caf::exit_reason::user_shutdown);
    play();
  }

  void run(std::function<void()> work, std::function<void()> then) override {
    (jobs_hang ? held_ : due_).emplace_back([work, then] {
      work();
      then();
    });
  }

  /// Runs all that can run.
  void play() {
    auto& jobs = test::jobs_of(system);
    while (!jobs.empty() || !due_.empty()) {
      const std::size_t pick = dice_() % (jobs.size() + due_.size());
      if (pick < jobs.size()) {
        std::swap(jobs.front(), jobs[pick]);
        test::run_first_job(system);
      } else {
        std::swap(due_.back(), due_[pick - jobs.size()]);
        const auto blocking_job = std::move(due_.back());
        due_.pop_back();
        blocking_job();
      }
    }
  }

  /// Lets the only actor that has a message handle one.
  void play_one() { test::run_first_job(system); }

  void pass(duration time) {
    play();
    test::advance_time(system, time);
    play();
  }

  void let_jobs_finish() {
    due_ = std::exchange(held_, {});
    play();
  }

  template <class Actor>
  Actor keep(Actor spawned) {
    cast_.push_back(caf::actor_cast<caf::actor>(spawned));
    return spawned;
  }

  /// Returns a function that gives the reply, if there is one by then.
  template <class Reply, class Actor, class... Message>
  std::function<std::optional<Reply>()> ask(const Actor& receiver, Message... message) {
    const auto asker = std::make_shared<caf::scoped_actor>(system);
    (*asker)->send(caf::actor_cast<caf::actor>(receiver), std::move(message)...);
    return [this, asker, reply = std::optional<Reply>{}]() mutable {
      play();
      (*asker)->receive([&](Reply& given) { reply = std::move(given); }, caf::after(0s) >> [] {});
      return reply;
    };
  }

  std::shared_ptr<blocking_pool> pool() { return {std::shared_ptr<void>{}, this}; }

 private:
  struct test_config : caf::actor_system_config {
    test_config() {
      register_types(all_message_types{});
      set_scheduler(*this, "testing");
    }
  };

  test_config config_;

 public:
  caf::actor_system system{config_};
  bool jobs_hang = false;

 private:
  std::mt19937 dice_;
  std::vector<std::function<void()>> due_, held_;
  std::vector<caf::actor> cast_;
};

/// Writes its life into a history.
class puppet final : public instance {
 public:
  puppet(history& life, std::string name, int rank)
      : life_(life), name_(std::move(name)), rank_(rank) {}
  ~puppet() override { life_.push_back("destroy " + name_); }

  [[nodiscard]] std::string address() const override { return name_ + std::to_string(rank_); }
  void start(const address_book& addresses) override { life_.push_back("start " + addresses(0)); }
  void stop() override { life_.push_back("stop " + name_); }

 private:
  history& life_;
  std::string name_;
  int rank_;
};

/// Ranks whose messaging framework has the components `best`, `good` and `poor`.
struct play_job {
  using faults = std::set<std::pair<std::string, int>>;  // component and rank
  struct script {
    int size = 1;
    faults declines = {};
    faults throws = {};
    faults fails = {};
    std::map<std::string, std::string> settings = {};
  };

  explicit play_job(script given, unsigned seed = 0)
      : plan(std::move(given)), lives(static_cast<std::size_t>(plan.size)), on(seed) {
    const auto plane = std::make_shared<loss_record>();
    for (int rank = 0; rank < plan.size; ++rank) {
      setups.push_back(std::make_shared<rank_setup>(rank_setup{
          .config = load_settings({.environment = {}, .program = plan.settings}, components),
          .ranks = {.rank = rank, .size = plan.size, .host_of = std::vector(lives.size(), 0)},
          .plane = plane,
          .home = std::make_shared<lane>(*plane),
          .pool = on.pool()}));
      selectors.push_back(on.keep(
          spawn_selector(on.system, "messaging", components, membership_of(rank), setups.back())));
    }
  }

  any_component component_named(const char* name, int priority) {
    return {.framework = "messaging",
            .name = name,
            .probe = [=, this](const probe_context& context) -> answer {
              ++probes;
              if (plan.throws.contains({name, context.ranks.rank}))
                throw std::runtime_error("ouch");
              if (plan.declines.contains({name, context.ranks.rank}))
                return decline{"no", "not here"};
              return offer{.priority = priority};
            },
            .activate = [=, this](const activation& given) -> std::unique_ptr<instance> {
              const int rank = given.ranks.rank;
              if (plan.fails.contains({name, rank})) throw failure({"broken", "it broke"});
              return std::make_unique<puppet>(lives[static_cast<std::size_t>(rank)], name, rank);
            }};
  }

  /// The real one blocks in its bootstrap, which one thread cannot do for several ranks.
  membership_actor membership_of(int own_rank) {
    const auto behaviour = [this](caf::event_based_actor* self, int rank) -> caf::behavior {
      return {[=, this](exchange_atom, const contribution& mine) {
        sealed[rank] = seal(mine);
        waiting.push_back(self->make_response_promise());
        if (std::ssize(sealed) < plan.size) return;
        rank_table all;
        for (const auto& [from, values] : std::exchange(sealed, {})) append(all, table_of(values));
        for (auto& reply : std::exchange(waiting, {})) reply.deliver(gathered{unseal(all)});
      }};
    };
    return caf::actor_cast<membership_actor>(on.keep(on.system.spawn(behaviour, own_rank)));
  }

  template <class Reply, class Atom>
  std::vector<Reply> ask_all(Atom request) {
    std::vector<std::function<std::optional<Reply>()>> asked;
    asked.reserve(selectors.size());
    for (const auto& each : selectors) asked.push_back(on.ask<Reply>(each, request));
    std::vector<Reply> replies;
    replies.reserve(asked.size());
    for (const auto& reply : asked) replies.push_back(reply().value());
    return replies;
  }

  /// As `outcome component on ranks`, after checking that all ranks agree.
  history agreed_fates() {
    const std::vector<decisions> all = ask_all<decisions>(verdict_atom::value);
    const auto first = candidates_of(all.at(0).at(0));
    for (const decisions& each : all) REQUIRE(candidates_of(each.at(0)) == first);
    history fates;
    for (const verdict::candidate& each : first) {
      fates.push_back(fmt::format("{} {} on {}", name_of(each.outcome), each.component,
                                  rank_ranges(each.ranks)));
    }
    return fates;
  }

  script plan;
  std::vector<history> lives;
  int probes = 0;
  std::vector<any_component> components{component_named("best", 3), component_named("good", 2),
                                        component_named("poor", 1)};
  stage on;
  std::map<int, std::vector<std::string>> sealed;
  std::vector<caf::response_promise> waiting;
  std::vector<shared_setup> setups;
  std::vector<selector_actor> selectors;
};

TEST_CASE("ranks agree on the best offer that all make, in whatever order things happen") {
  play_job ranks({.size = 3, .declines = {{"best", 2}}}, GENERATE(range(0U, 20U)));
  for (const opened& each : ranks.ask_all<opened>(open_atom::value)) CHECK(each.front);
  CHECK(ranks.agreed_fates() == history{"chosen good on 0-2", "lost best on 0-1",
                                        "declined best on 2", "lost poor on 0-2"});
  for (const history& life : ranks.lives) CHECK(life == history{"start good0"});
}

TEST_CASE("if an activation fails on one rank, all release it unstarted and take the next offer") {
  play_job ranks({.size = 3, .fails = {{"best", 1}, {"good", 2}}}, GENERATE(range(0U, 20U)));
  for (const opened& each : ranks.ask_all<opened>(open_atom::value)) CHECK(each.front);
  CHECK(ranks.agreed_fates() == history{"chosen poor on 0-2", "lost best on 0,2",
                                        "failed best on 1", "lost good on 0-1",
                                        "failed good on 2"});
  CHECK(ranks.lives[0] == history{"destroy best", "destroy good", "start poor0"});
  CHECK(ranks.lives[1] == history{"destroy good", "start poor0"});
  CHECK(ranks.probes == 9);
}

TEST_CASE("if nothing can run, all ranks get the same refusal with every candidate's reason") {
  play_job ranks(
      {.size = 2, .declines = {{"best", 0}}, .throws = {{"good", 1}}, .fails = {{"poor", 1}}},
      GENERATE(range(0U, 10U)));
  std::set<std::string> texts;
  for (const opened& each : ranks.ask_all<opened>(open_atom::value)) {
    CHECK(each.refused.value().agreed);
    texts.insert(to_text(each.refused->said));
  }
  REQUIRE(texts.size() == 1);
  for (const char* reason : {"best on rank 0: not here", "good on rank 1: its probe failed: ouch",
                             "poor on rank 1: it broke"}) {
    CAPTURE(*texts.begin(), reason);
    CHECK(texts.begin()->find(reason) != std::string::npos);
  }
  CHECK(ranks.lives[0] == history{"destroy poor"});
}

TEST_CASE("a framework opens with its first reference and closes with its last") {
  play_job ranks({}, GENERATE(range(0U, 10U)));
  const selector_actor selector = ranks.selectors[0];
  const auto release = [&] {
    caf::anon_send(selector, release_atom::value);
    ranks.on.play();
  };
  ranks.on.play();
  CHECK(ranks.probes == 0);
  {
    const auto first = ranks.on.ask<opened>(selector, open_atom::value);
    const auto second = ranks.on.ask<opened>(selector, open_atom::value);
    CHECK(first().value().front == second().value().front);
  }
  release();
  CHECK(ranks.lives[0] == history{"start best0"});
  release();
  CHECK(ranks.lives[0] == history{"start best0", "stop best", "destroy best"});

  CHECK(ranks.ask_all<opened>(open_atom::value)[0].front);
  CHECK(ranks.lives[0].back() == "start best0");
  CHECK(ranks.probes == 3);
}

TEST_CASE("a survey probes what the user's list allows, and activates nothing") {
  play_job ranks({.size = 2, .settings = {{"messaging", "^best"}}});
  for (const opened& each : ranks.ask_all<opened>(survey_atom::value)) CHECK_FALSE(each.front);
  CHECK(ranks.agreed_fates() ==
        history{"lost good on 0-1", "lost poor on 0-1", "declined best on 0-1"});
  CHECK(ranks.probes == 4);
  CHECK(ranks.lives[0].empty());
}

TEST_CASE("a component that misses the deadline has declined, and its late answer is ignored") {
  play_job ranks({.settings = {{"probe.timeout", "2s"}}});
  any_component slow = ranks.components[0];
  slow.prepare = [](const probe_context&) {};
  const auto host = ranks.on.keep(spawn_component(ranks.on.system, slow, ranks.setups[0]));

  ranks.on.jobs_hang = GENERATE(true, false);
  const auto prepared = ranks.on.ask<done_atom>(host, prepare_atom::value);
  ranks.on.pass(1s);
  if (ranks.on.jobs_hang) {
    CHECK_FALSE(prepared());
  } else {
    // The probe has a deadline of its own, which that of the preparation does not shorten.
    ranks.on.jobs_hang = true;
    const auto probed = ranks.on.ask<named_answer>(host, query_atom::value);
    ranks.on.pass(1999ms);
    CHECK_FALSE(probed());
  }
  ranks.on.pass(1s);
  CHECK(prepared());
  ranks.on.let_jobs_finish();
  const named_answer given = ranks.on.ask<named_answer>(host, query_atom::value)().value();
  CHECK(std::get<decline>(given.said).code == "probe.timeout");
}

TEST_CASE("a component that is asked for by name at run time has the same deadline") {
  play_job ranks({.settings = {{"probe.timeout", "2s"}}});
  ranks.on.jobs_hang = true;
  const auto made = ranks.on.ask<opened>(
      ranks.selectors[0], make_atom::value,
      instance_request{
          .component = "good", .home = ranks.setups[0]->home.get(), .is_by_name = true});
  ranks.on.pass(2s);
  CHECK(made().value().refused.value().cause.code == "probe.timeout");
  ranks.on.let_jobs_finish();
  CHECK(ranks.lives[0] == history{"destroy good"});
}

struct play_loggers {
  explicit play_loggers(unsigned seed = 0, int size = 3) : on(seed) {
    for (int rank = 0; rank < size; ++rank) {
      const auto record = [this, rank](const diagnostic& said) {
        printed.push_back(fmt::format("{} prints {}", rank, body_text(said)));
      };
      loggers.push_back(on.keep(spawn_logger(
          on.system, {}, std::make_shared<log_sink>(settings{}, record), thread_choice::shared)));
      caf::anon_send(loggers.back(), join_atom::value, rank);
      caf::anon_send(loggers.back(), link_atom::value,
                     log_forwarder{[this, rank](int peer, const std::string& bytes) {
                       ++heard_by[peer];
                       if (delivers) caf::anon_send(of(peer), heard_atom::value, rank, bytes);
                     }});
    }
  }

  const logger_actor& of(int rank) const { return loggers.at(static_cast<std::size_t>(rank)); }

  void report(int rank, const std::string& reason) const {
    caf::anon_send(of(rank), report_atom::value,
                   describe(severity::warning, {}, {}, {.reason = reason}));
  }

  /// In steps, since a timer that one step sets is not seen in the same step.
  void pass_a_second() {
    for (int step = 0; step < 20; ++step) on.pass(50ms);
  }

  history printed;
  bool delivers = true;
  std::map<int, int> heard_by;
  stage on;
  std::vector<logger_actor> loggers;
};

TEST_CASE("equal late findings are printed once, by rank 0, with all their ranks") {
  play_loggers ranks(GENERATE(range(0U, 10U)));
  for (const int rank : {2, 1, 2}) ranks.report(rank, "odd");
  ranks.pass_a_second();
  ranks.report(0, "odd");
  ranks.report(1, "other");
  ranks.pass_a_second();
  ranks.on.pass(1h);
  CHECK(ranks.printed == history{"0 prints ranks 1-2: odd", "0 prints rank 1: other"});
}

TEST_CASE("the findings of many ranks merge on their way up, so that no rank hears from many") {
  play_loggers ranks(1, 200);
  for (int rank = 20; rank < 200; ++rank) ranks.report(rank, "odd");
  ranks.pass_a_second();
  ranks.on.pass(1h);
  CHECK(ranks.printed == history{"0 prints ranks 20-199: odd"});
  for (const auto& [rank, messages] : ranks.heard_by) REQUIRE(messages <= 17);
}

TEST_CASE("a finding that rank 0 does not acknowledge is not lost") {
  play_loggers ranks;
  ranks.delivers = false;
  ranks.report(2, "odd");
  ranks.pass_a_second();
  CHECK(ranks.printed.empty());
  history expected{"2 prints rank 2: odd"};

  SECTION("its rank prints it in the end") { ranks.on.pass(1h); }
  SECTION("or before an error") {
    const diagnostic cause{.severity = severity::error, .summary = "fatal"};
    CHECK(ranks.on.ask<done_atom>(ranks.of(2), fatal_atom::value, cause)());
    expected.emplace_back("2 prints rank 2: fatal");
  }
  SECTION("or hands it over as the job ends") {
    exchanged all;
    for (const auto& each : ranks.loggers) {
      append(all.payloads,
             table_of({ranks.on.ask<std::string>(each, hand_over_atom::value)().value()}));
    }
    for (const auto& each : ranks.loggers) {
      CHECK(ranks.on.ask<done_atom>(each, settle_atom::value, all)());
    }
    expected = {"0 prints rank 2: odd"};
  }
  ranks.on.pass(1h);
  CHECK(ranks.printed == expected);
}

/// Rank 0 of a job whose other ranks always say the same.
struct echoing_launcher final : bootstrap {
  [[nodiscard]] int rank() const override { return 0; }
  [[nodiscard]] int size() const override { return 2; }
  rank_table gather(const std::vector<std::string>& mine, time_point /*deadline*/) override {
    rank_table all = table_of(mine);
    append(all, table_of(mine));
    return all;
  }
  failure_service* failures() override { return service; }
  void leave() override {}
  void abort(int /*status*/) noexcept override {}

  failure_service* service = nullptr;
};

struct play_membership : loss_handler, failure_service {
  explicit play_membership(bool goes_on = false) {
    const auto launcher = std::make_shared<echoing_launcher>();
    if (goes_on) launcher->service = this;
    caf::anon_send(actor, join_atom::value, std::shared_ptr<bootstrap>{launcher});
    caf::anon_send(actor, live_atom::value,
                   std::shared_ptr<loss_handler>{std::shared_ptr<void>{}, this});
  }

  void lose(const char* cause) const {
    caf::anon_send(actor, lost_atom::value, rank_set{1}, diagnostic{.summary = cause});
  }

  void part(const char* step, bool is_last) {
    caf::anon_send(
        actor, part_atom::value, contribution{step}, is_last,
        reply<gathered>{[this, step](const gathered&) { steps_ended.emplace_back(step); }});
    on.play();
  }

  void mark_failed(int /*rank*/, bool is_confirmed) override {
    deeds.emplace_back(is_confirmed ? "confirm" : "mark failed");
  }
  void ping(int /*peer*/) override { deeds.emplace_back("ping"); }
  void on_shrinking(std::uint64_t /*group*/, int /*lost*/) override {
    deeds.emplace_back("shrinking");
  }
  void on_survivors(std::uint64_t /*group*/, const rank_values& /*proposals*/) override {
    deeds.emplace_back("survivors");
  }

  [[nodiscard]] bool keeps_going() const override { return true; }
  void accuse(const std::vector<int>& /*ranks*/, const std::string& why) override {
    deeds.push_back("accuse for " + why);
  }
  void propose(std::uint64_t /*group*/, const std::vector<int>& /*members*/,
               const std::string& /*value*/) override {}
  void acknowledge(int /*losses*/) override {}

  history deeds;
  history steps_ended;
  stage on;
  membership_actor actor = on.keep(spawn_membership(
      on.system, on.pool(), 1h,
      {[this] { deeds.emplace_back("begin to fail"); },
       [this](const diagnostic& why) { deeds.push_back("end for " + why.summary); }}));
};

TEST_CASE("in a job that goes on, only the launcher's verdicts reach the lanes, in their order") {
  play_membership rank(true);
  rank.lose("silence");
  rank.lose("more silence");
  caf::anon_send(rank.actor, confirmed_atom::value, 1);
  caf::anon_send(rank.actor, shrinking_atom::value, std::uint64_t{7}, 1);
  caf::anon_send(rank.actor, survivors_atom::value, std::uint64_t{7}, rank_values{});
  rank.part("leaving", false);
  rank.on.pass(1h);
  CHECK(rank.deeds == history{"accuse for silence", "confirm", "shrinking", "survivors"});
  CHECK(rank.steps_ended == history{"leaving"});
}

TEST_CASE_METHOD(play_membership, "a loss that the launcher has confirmed is its to report") {
  lose("first");
  caf::anon_send(actor, confirmed_atom::value, 1);
  on.pass(1h);
  CHECK(std::ranges::count(deeds, "end for first") == 0);
  CHECK(deeds.back() == "confirm");
}

TEST_CASE_METHOD(play_membership, "the steps of the shutdown go to the launcher one at a time") {
  on.jobs_hang = true;
  part("leaving", false);
  part("closing", true);
  on.let_jobs_finish();
  CHECK(steps_ended == history{"leaving"});
  on.let_jobs_finish();
  CHECK(steps_ended == history{"leaving", "closing"});
}

TEST_CASE_METHOD(play_membership, "a lost peer ends the job after the launcher's head start") {
  lose("first");
  lose("second");
  on.pass(299ms);
  CHECK(deeds == history{"begin to fail", "mark failed"});
  part("leaving", false);
  CHECK(steps_ended.empty());
  on.pass(1ms);
  CHECK(deeds.back() == "end for first");
}

TEST_CASE_METHOD(play_membership,
                 "a peer that goes in the last meeting is lost only if that hangs") {
  on.jobs_hang = true;
  part("closing", true);
  lose("gone");
  on.pass(1h);
  on.jobs_hang = false;
  const bool others_come = GENERATE(false, true);
  if (others_come) on.let_jobs_finish();
  for (int second = 0; second < 20; ++second) on.pass(1s);
  CHECK(deeds == (others_come ? history{} : history{"end for gone"}));
}

TEST_CASE_METHOD(play_membership,
                 "a peer that does not answer is lost only once it is known to run") {
  const auto time_out = [&] {
    caf::anon_send(actor, unanswered_atom::value, 1, diagnostic{});
    on.play();
  };
  const auto answer_after = [&](duration delay) {
    on.pass(delay);
    caf::anon_send(actor, alive_atom::value, 1);
    on.pass(10s - delay);
  };
  time_out();
  time_out();
  answer_after(9s);  // as one does that was stopped, and has only just resumed
  time_out();
  CHECK(deeds == history{"ping", "ping", "ping"});
  answer_after(1s);
  time_out();
  CHECK(deeds == history{"ping", "ping", "ping", "begin to fail", "mark failed"});
}

/// Notes each of its turns, and would then sleep for ever.
class noting_policy final : public progress {
 public:
  noting_policy(const activation& given, std::function<void()> note)
      : progress(given, {}), note_(std::move(note)) {}

  nap take_turn() override {
    note_();
    return {};
  }

 private:
  std::function<void()> note_;
};

/// The actor sleeps until its mailbox rings, so a test sends each message before the turn that it
/// ends, and pauses the actor last.
struct play_progress {
  lane_and_policy policy_for(lane& home, const char* name) {
    const activation given{config, ranks, {plane, "progress", 0}, home, plane};
    return {&home,
            std::make_shared<noting_policy>(given, [this, name] { turns.emplace_back(name); })};
  }

  /// Returns the turns that the actor gives after the messages so far.
  history turns_until_pause(int messages) {
    for (; messages > 0; --messages) on.play_one();
    REQUIRE(on.ask<done_atom>(actor, pause_atom::value)());
    return std::exchange(turns, {});
  }

  std::vector<int> lanes() {
    return on.ask<counters::progress_actor>(actor, count_atom::value)().value().lanes;
  }

  loss_record plane;
  settings config;
  job ranks;
  lane first{plane};
  lane& second = *first.siblings().add();
  history turns;
  stage on;
  progress_actor actor = on.keep(spawn_progress(on.system, {1}, plane, thread_choice::shared));
};

TEST_CASE_METHOD(play_progress, "one progress actor lives through new lanes, policies and pauses") {
  on.play();  // CAF's own actors start
  caf::anon_send(actor, add_atom::value, policy_for(first, "old"));
  CHECK(turns_until_pause(1) == history{"old"});

  caf::anon_send(actor, add_atom::value, policy_for(second, "other"));
  CHECK(on.ask<done_atom>(actor, policy_atom::value, policy_for(first, "new"))());
  CHECK(lanes() == std::vector{0, 1});
  CHECK(turns.empty());
  caf::anon_send(actor, resume_atom::value);
  CHECK(turns_until_pause(1) == history{"new", "other"});

  CHECK(on.ask<done_atom>(actor, remove_atom::value, lane_and_policy{&first})());
  caf::anon_send(actor, resume_atom::value);
  CHECK(turns_until_pause(1) == history{"other"});
  CHECK(lanes() == std::vector{1});
}

TEST_CASE_METHOD(play_progress, "a progress actor that has stopped has let go of its policies") {
  CHECK(on.ask<done_atom>(actor, pause_atom::value)());
  lane_and_policy given = policy_for(first, "only");
  const std::weak_ptr<progress> policy = given.policy;
  caf::anon_send(actor, add_atom::value, std::move(given));
  on.play();
  CHECK_FALSE(policy.expired());
  CHECK(on.ask<done_atom>(actor, stop_atom::value)());
  CHECK(policy.expired());
  CHECK(turns.empty());
}

}  // namespace
}  // namespace parley::detail
