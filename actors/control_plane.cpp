#include "runtime/control_plane.hpp"

#include <array>
#include <caf/actor_system.hpp>
#include <caf/actor_system_config.hpp>
#include <caf/scheduled_actor.hpp>
#include <caf/scoped_actor.hpp>
#include <caf/send.hpp>
#include <cstdlib>
#include <map>
#include <mutex>

#include "base/fork.hpp"
#include "base/signals_blocked.hpp"
#include "config/runtime_parameters.hpp"
#include "runtime/terminate_handler.hpp"
#include "spawn.hpp"

namespace parley::detail {
namespace {

/// The logger may be stuck in the application's sink.
constexpr std::chrono::milliseconds patience_with_the_logger{500};

/// The default scheduler starts a thread for each core, and they poll.
struct quiet_config : caf::actor_system_config {
  quiet_config() {
    register_types(all_message_types{});
    set_scheduler(*this, "sharing");
  }
};

/// CAF leaves a reference to its logger in a thread-local of whoever spawns. The system's end would
/// wait for that thread's, or, after `exit` has destroyed the thread-local, release it twice.
struct logger_reference_dropped {
  logger_reference_dropped() = default;
  logger_reference_dropped(const logger_reference_dropped&) = delete;
  logger_reference_dropped& operator=(const logger_reference_dropped&) = delete;
  ~logger_reference_dropped() { forget_logger(); }
};

/// The calling thread as an actor.
struct caller : logger_reference_dropped, caf::scoped_actor {
  explicit caller(caf::actor_system& system) : scoped_actor(system, true) {}
};

/// CAF cannot bear a thread that fails to start, so this tries as many first: its worker, its
/// clock and its printer, and the logger's. One more is for the blocking pool.
void require_threads() {
  std::mutex all_started;
  std::array<std::jthread, 5> trials;
  const std::scoped_lock held(all_started);
  for (std::jthread& each : trials) {
    each = std::jthread([&] { const std::scoped_lock passed(all_started); });
  }
}

template <class Reply, class Request>
Reply await(Request&& pending) {
  Reply result;
  pending.receive([&](Reply& reply) { result = std::move(reply); },
                  [](const caf::error& /*unused*/) {
                    throw failure({.code = "control.no_answer",
                                   .reason = "an actor of the control plane did not answer"});
                  });
  order_messages();
  return result;
}

template <class Reply>
Reply accepted(Reply reply) {
  if (reply.refused) throw refusal{*reply.refused};
  return reply;
}

diagnostic loss_error(std::string_view origin, int peer, finding cause) {
  if (cause.reason.find("rank") == std::string::npos) {
    cause.reason = name_ranks({peer}) + " is out of reach: " + cause.reason;
  }
  return describe(severity::error, {}, std::string{origin}, std::move(cause));
}

}  // namespace

void order_messages() noexcept {
  static std::atomic<unsigned> messages{0};
  messages.fetch_add(1, std::memory_order_acq_rel);
}

void silence(caf::scheduled_actor& self) {
  self.set_default_handler(caf::drop);
  self.set_down_handler([](caf::down_msg& /*unused*/) {});
  self.set_error_handler([](caf::error& /*unused*/) {});
  self.set_exception_handler([](std::exception_ptr& cause) -> caf::error {
    // Whoever waits for this actor would wait for ever.
    try {
      std::rethrow_exception(cause);
    } catch (...) {
      log_sink::write_to_standard_error(
          describe(severity::error, {}, {}, caught_finding("control.failed")));
    }
    std::_Exit(EXIT_FAILURE);
  });
}

struct control_plane::actors {
  struct threads {
    quiet_config config;
    caf::actor_system system{config};
  };

  std::shared_ptr<threads> shared = std::make_shared<threads>();  ///< With any guests.
  caf::actor_system& system = shared->system;
  logger_actor logger;
  membership_actor membership;
  std::map<std::string, selector_actor, std::less<>> selectors;
  std::shared_ptr<bootstrap> launcher;

  template <class Reply, class Actor, class... Message>
  Reply ask(const Actor& receiver, Message&&... message) {
    const caller self{system};
    return await<Reply>(self->request(receiver, caf::infinite, std::forward<Message>(message)...));
  }

  /// Says whether the logger has done it in time.
  template <class... Message>
  bool ask_briefly(const Message&... message) {
    bool is_done = false;
    const caller self{system};
    self->request(logger, patience_with_the_logger, message...)
        .receive([&](done_atom /*unused*/) { is_done = true; }, [](const caf::error&) {});
    order_messages();
    return is_done;
  }

  const selector_actor& selector_of(std::string_view framework) const {
    return selectors.at(std::string{framework});
  }
};

control_plane::control_plane() = default;
control_plane::~control_plane() = default;

template <class Action>
void control_plane::while_running(Action action) {
  if (is_forked_child) return;
  const std::shared_lock lock(ending_);
  if (actors_) action(*actors_);
}

template <class Receiver, class... Message>
void control_plane::tell(Receiver actors::*receiver, Message&&... message) {
  while_running(
      [&](actors& all) { caf::anon_send(all.*receiver, std::forward<Message>(message)...); });
}

void control_plane::begin(const rank_setup& setup, std::shared_ptr<const log_sink> destination) {
  const signals_blocked inherited;
  const logger_reference_dropped afterwards;
  try {
    require_threads();
    actors_ = std::make_unique<actors>();
  } catch (const std::exception&) {
    const diagnostic said = describe(severity::error, {}, {}, caught_finding("job.failed"));
    destination->write(said);
    throw_failed_start(errc::start_failed, body_text(said));
  }
  actors_->logger =
      spawn_logger(actors_->system, setup.config, std::move(destination), thread_choice::own);
  actors_->membership = spawn_membership(
      actors_->system, setup.pool, setup.config[runtime_parameters::start_timeout],
      {.begin = [this] { is_failing_ = true; },
       .end = [this, kept = setup.plane](const diagnostic& why) { end_job_now(1, why); }});
}

void control_plane::begin_as_guest(control_plane& host, const rank_setup& setup,
                                   std::function<void(const diagnostic&)> on_loss) {
  const logger_reference_dropped afterwards;
  host_ = &host;
  actors_ = std::make_unique<actors>(
      actors{.shared = host.actors_->shared, .logger = host.actors_->logger});
  actors_->membership =
      spawn_membership(actors_->system, setup.pool, setup.config[runtime_parameters::start_timeout],
                       {.begin = [] {}, .end = std::move(on_loss)});
}

void control_plane::end() {
  std::unique_lock lock(ending_);
  const std::unique_ptr<actors> ended = std::move(actors_);
  lock.unlock();
  if (!ended) return;
  constexpr auto reason = caf::exit_reason::user_shutdown;
  for (const auto& [name, selector] : ended->selectors) caf::anon_send_exit(selector, reason);
  caf::anon_send_exit(ended->membership, reason);
  if (host_ == nullptr) caf::anon_send_exit(ended->logger, reason);
}

void control_plane::log(std::string_view origin, int verbosity, std::string line) {
  say(describe(severity::note, {}, std::string{origin}, {.reason = std::move(line)}), verbosity);
}

void control_plane::report(std::string_view origin, finding found) {
  tell(&actors::logger, report_atom::value,
       describe(severity::warning, {}, std::string{origin}, std::move(found)));
}

void control_plane::used(std::string_view origin, int peer) {
  if (host_ == nullptr) tell(&actors::logger, used_atom::value, std::string{origin}, peer);
}

void control_plane::lost(std::string_view origin, int peer, finding cause) {
  tell(&actors::membership, lost_atom::value, rank_set{peer},
       loss_error(origin, peer, std::move(cause)));
}

void control_plane::lost(rank_set peers, finding cause) {
  tell(&actors::membership, lost_atom::value, std::move(peers),
       describe(severity::error, {}, {}, std::move(cause)));
}

void control_plane::unanswered(std::string_view origin, int peer, finding cause) {
  tell(&actors::membership, unanswered_atom::value, peer,
       loss_error(origin, peer, std::move(cause)));
}

void control_plane::confirmed(int peer) { tell(&actors::membership, confirmed_atom::value, peer); }

void control_plane::alive(int peer) { tell(&actors::membership, alive_atom::value, peer); }

void control_plane::shrinking(std::uint64_t group, int lost) {
  tell(&actors::membership, shrinking_atom::value, group, lost);
}

void control_plane::survivors(std::uint64_t group, rank_values proposals) {
  tell(&actors::membership, survivors_atom::value, group, std::move(proposals));
}

void control_plane::go_live(std::shared_ptr<loss_handler> handler) {
  tell(&actors::membership, live_atom::value, std::move(handler));
}

bool control_plane::log_last_words(const diagnostic& why) {
  bool is_said = false;
  while_running([&](actors& all) { is_said = all.ask_briefly(fatal_atom::value, why); });
  return is_said;
}

std::shared_ptr<bootstrap> control_plane::launcher() {
  std::shared_ptr<bootstrap> joined;
  while_running([&](actors& all) { joined = all.launcher; });
  return joined;
}

std::shared_ptr<instance> control_plane::open(std::string_view framework) {
  std::shared_ptr<instance> front =
      accepted(actors_->ask<opened>(actors_->selector_of(framework), open_atom::value)).front;
  instance* const handed_out = front.get();
  return {handed_out, [this, front, name = std::string{framework}](instance* /*unused*/) mutable {
            front.reset();
            while_running(
                [&](actors& all) { caf::anon_send(all.selector_of(name), release_atom::value); });
          }};
}

ballot control_plane::ballot_on(std::string_view framework) {
  return accepted(actors_->ask<opened>(actors_->selector_of(framework), ballot_atom::value)).cast;
}

std::shared_ptr<instance> control_plane::make(std::string_view framework, instance_request wanted) {
  return accepted(actors_->ask<opened>(actors_->selector_of(framework), make_atom::value,
                                       std::move(wanted)))
      .front;
}

void control_plane::add_framework(std::string_view framework,
                                  const std::vector<any_component>& components,
                                  shared_setup setup) {
  const logger_reference_dropped afterwards;
  selector_actor added =
      spawn_selector(actors_->system, framework, components, actors_->membership, std::move(setup));
  const std::unique_lock lock(ending_);
  actors_->selectors.emplace(framework, std::move(added));
}

void control_plane::survey(std::string_view framework) {
  accepted(actors_->ask<opened>(actors_->selector_of(framework), survey_atom::value));
}

std::optional<decision> control_plane::decision_on(std::string_view framework) {
  if (!actors_->selectors.contains(framework)) return std::nullopt;
  auto kept = actors_->ask<decisions>(actors_->selector_of(framework), verdict_atom::value);
  if (kept.empty()) return std::nullopt;
  return std::move(kept.front());
}

void control_plane::close(std::string_view framework) {
  if (!actors_->selectors.contains(framework)) return;
  actors_->ask<opened>(actors_->selector_of(framework), close_atom::value);
}

void control_plane::join(const std::shared_ptr<bootstrap>& launcher) {
  if (host_ == nullptr) tell(&actors::logger, join_atom::value, launcher->rank());
  tell(&actors::membership, join_atom::value, launcher);
  const std::unique_lock lock(ending_);
  actors_->launcher = launcher;
}

exchanged control_plane::exchange(contribution mine) {
  return accepted(
             actors_->ask<gathered>(actors_->membership, exchange_atom::value, std::move(mine)))
      .result;
}

void control_plane::part(contribution mine, bool is_last, reply<gathered> done) {
  tell(&actors::membership, part_atom::value, std::move(mine), is_last, std::move(done));
}

void control_plane::say(diagnostic said, int verbosity) {
  tell(&actors::logger, say_atom::value, std::move(said), verbosity);
}

void control_plane::announce(std::vector<decision> all) {
  tell(&actors::logger, verdict_atom::value, std::move(all));
}

void control_plane::link(log_forwarder forwarder) {
  tell(&actors::logger, link_atom::value, std::move(forwarder));
}

void control_plane::heard(int source, std::string bytes) {
  tell(&actors::logger, heard_atom::value, source, std::move(bytes));
}

std::string control_plane::hand_over() {
  return actors_->ask<std::string>(actors_->logger, hand_over_atom::value);
}

void control_plane::settle(exchanged handed) {
  actors_->ask<done_atom>(actors_->logger, settle_atom::value, std::move(handed));
}

void control_plane::flush() { actors_->ask<done_atom>(actors_->logger, flush_atom::value); }

void control_plane::flush_briefly() {
  while_running([](actors& all) { all.ask_briefly(flush_atom::value); });
}

class control_plane::progress_proxy final : public progress_handle {
 public:
  progress_proxy(actors& all, progress_actor spawned) : all_(all), actor_(std::move(spawned)) {}
  progress_proxy(const progress_proxy&) = delete;
  progress_proxy& operator=(const progress_proxy&) = delete;
  ~progress_proxy() override { all_.ask<done_atom>(actor_, stop_atom::value); }

  void add(lane& home, std::shared_ptr<progress> policy) override {
    caf::anon_send(actor_, add_atom::value, lane_and_policy{&home, std::move(policy)});
  }
  void set_policy(lane& home, std::shared_ptr<progress> policy) override {
    all_.ask<done_atom>(actor_, policy_atom::value, lane_and_policy{&home, std::move(policy)});
  }
  void remove(lane& home) override {
    all_.ask<done_atom>(actor_, remove_atom::value, lane_and_policy{&home});
  }
  void pause() override { all_.ask<done_atom>(actor_, pause_atom::value); }
  void resume() override { caf::anon_send(actor_, resume_atom::value); }
  counters::progress_actor count() override {
    return all_.ask<counters::progress_actor>(actor_, count_atom::value);
  }

 private:
  actors& all_;
  progress_actor actor_;
};

std::unique_ptr<progress_handle> control_plane::start_progress(std::vector<std::uint64_t> cpus) {
  const signals_blocked inherited;
  const logger_reference_dropped afterwards;
  return std::make_unique<progress_proxy>(
      *actors_, spawn_progress(actors_->system, std::move(cpus), *this, thread_choice::own));
}

}  // namespace parley::detail
