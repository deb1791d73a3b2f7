#include "control_plane.hpp"

#include <unistd.h>

#include <array>
#include <caf/actor_system.hpp>
#include <caf/actor_system_config.hpp>
#include <caf/logger.hpp>
#include <caf/scheduled_actor.hpp>
#include <caf/scoped_actor.hpp>
#include <caf/send.hpp>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <mutex>

#include "core/fork.hpp"
#include "core/runtime_parameters.hpp"
#include "core/signals_blocked.hpp"
#include "last_resort.hpp"
#include "spawn.hpp"

namespace parley::detail {
namespace {

/// The logger may be stuck in the application's sink, or behind a lane that the caller holds.
constexpr std::chrono::milliseconds wait_for_last_words{500};

/// The default scheduler starts a thread for each core, and they poll.
struct quiet_config : caf::actor_system_config {
  quiet_config() {
    set("scheduler.policy", caf::atom("sharing"));
    set("scheduler.max-threads", 1);
  }
};

/// CAF leaves a reference to its logger in a thread-local of whoever spawns. The system's end would
/// wait for that thread's, or, after `exit` has destroyed the thread-local, release it twice.
struct logger_reference_dropped {
  logger_reference_dropped() = default;
  logger_reference_dropped(const logger_reference_dropped&) = delete;
  logger_reference_dropped& operator=(const logger_reference_dropped&) = delete;
  ~logger_reference_dropped() { caf::logger::set_current_actor_system(nullptr); }
};

/// The calling thread as an actor.
struct caller : logger_reference_dropped, caf::scoped_actor {
  explicit caller(caf::actor_system& system) : scoped_actor(system, true) {}
};

/// CAF cannot bear a thread that fails to start, so this tries as many first: its worker, its
/// clock and its printer. One more is for the first errand.
void require_threads() {
  std::mutex all_started;
  std::array<std::jthread, 4> trials;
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
  return result;
}

template <class Reply>
Reply accepted(Reply reply) {
  if (reply.refused) throw refusal{*reply.refused};
  return reply;
}

/// Another thread may be stuck in the middle of printing.
void flush_standard_output() {
  if (::ftrylockfile(stdout) != 0) return;
  std::fflush(stdout);
  ::funlockfile(stdout);
}

[[noreturn]] void wait_for_the_end() {
  for (;;) ::pause();
}

diagnostic loss_error(std::string_view origin, int peer, finding cause) {
  if (cause.reason.find("rank") == std::string::npos) {
    cause.reason = name_ranks({peer}) + " is out of reach: " + cause.reason;
  }
  return describe(severity::error, {}, std::string{origin}, std::move(cause));
}

}  // namespace

void silence(caf::scheduled_actor& self) {
  self.set_default_handler(caf::drop);
  self.set_down_handler([](caf::down_msg& /*unused*/) {});
  self.set_error_handler([](caf::error& /*unused*/) {});
  self.set_exception_handler([](std::exception_ptr& cause) -> caf::error {
    // Whoever waits for this actor would wait for ever.
    try {
      std::rethrow_exception(cause);
    } catch (...) {
      outlet::write_to_standard_error(
          describe(severity::error, {}, {}, caught_finding("control.failed")));
    }
    std::_Exit(EXIT_FAILURE);
  });
}

struct control_plane::actors {
  quiet_config config;
  caf::actor_system system{config};
  logger_actor logger;
  membership_actor membership;
  std::map<std::string, selector_actor, std::less<>> selectors;
  std::map<const rota*, progress_actor> steppers;
  std::shared_ptr<bootstrap> launcher;

  template <class Reply, class Actor, class... Message>
  Reply ask(const Actor& receiver, Message&&... message) {
    const caller self{system};
    return await<Reply>(self->request(receiver, caf::infinite, std::forward<Message>(message)...));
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

void control_plane::begin(const rank_setup& setup, std::shared_ptr<const outlet> destination) {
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
  actors_->logger = spawn_logger(actors_->system, setup.config, std::move(destination));
  actors_->membership = spawn_membership(
      actors_->system, setup.helpers, setup.config[runtime_parameters::start_timeout],
      {.doom = [this] { is_doomed_ = true; },
       .end = [this, alive = setup.plane](const diagnostic& why) { end_job_now(1, why); }});
}

void control_plane::end() {
  std::unique_lock lock(ending_);
  const std::unique_ptr<actors> ended = std::move(actors_);
  lock.unlock();
  if (!ended) return;
  constexpr auto reason = caf::exit_reason::user_shutdown;
  for (const auto& [name, selector] : ended->selectors) caf::anon_send_exit(selector, reason);
  caf::anon_send_exit(ended->membership, reason);
  caf::anon_send_exit(ended->logger, reason);
}

void control_plane::log(std::string_view origin, int verbosity, std::string line) {
  say(describe(severity::note, {}, std::string{origin}, {.reason = std::move(line)}), verbosity);
}

void control_plane::report(std::string_view origin, finding found) {
  while_running([&](actors& all) {
    caf::anon_send(all.logger, report_atom::value,
                   describe(severity::warning, {}, std::string{origin}, std::move(found)));
  });
}

void control_plane::used(std::string_view origin, int peer) {
  while_running([&](actors& all) {
    caf::anon_send(all.logger, used_atom::value, std::string{origin}, peer);
  });
}

void control_plane::lost(std::string_view origin, int peer, finding cause) {
  while_running([&](actors& all) {
    caf::anon_send(all.membership, lost_atom::value, rank_set{peer},
                   loss_error(origin, peer, std::move(cause)));
  });
}

void control_plane::lost(rank_set peers, finding cause) {
  while_running([&](actors& all) {
    caf::anon_send(all.membership, lost_atom::value, std::move(peers),
                   describe(severity::error, {}, {}, std::move(cause)));
  });
}

void control_plane::unanswered(std::string_view origin, int peer, finding cause) {
  while_running([&](actors& all) {
    caf::anon_send(all.membership, unanswered_atom::value, peer,
                   loss_error(origin, peer, std::move(cause)));
  });
}

void control_plane::confirmed(int peer, bool ends_job) {
  if (ends_job) is_doomed_ = true;
  while_running([&](actors& all) { caf::anon_send(all.membership, confirmed_atom::value, peer); });
}

void control_plane::no_excuse(int peer) {
  while_running([&](actors& all) { caf::anon_send(all.membership, no_excuse_atom::value, peer); });
}

void control_plane::go_live(loss_handling handling) {
  caf::anon_send(actors_->membership, live_atom::value, std::move(handling));
}

void control_plane::abort(int status, finding cause) {
  end_job(status, describe(severity::error, {}, {}, std::move(cause)));
}

void control_plane::end_job(int status, const diagnostic& why) {
  // Neither has a logger any more. A child ends only itself.
  if (is_forked_child || announcer_ == std::this_thread::get_id()) {
    if (!why.summary.empty()) outlet::write_to_standard_error(why);
  } else {
    announce_end(why);
  }
  abort_through_launcher(status);
}

void control_plane::end_job_now(int status, const diagnostic& why) {
  say_last_words(why);
  abort_through_launcher(status);
}

void control_plane::announce_end(const diagnostic& why) {
  if (is_doomed_) {
    flush_standard_output();
    wait_for_the_end();
  }
  say_last_words(why);
}

void control_plane::say_last_words(const diagnostic& why) {
  // The first cause is the one to tell, and its thread sees to the end of the process.
  std::thread::id nobody;
  if (!announcer_.compare_exchange_strong(nobody, std::this_thread::get_id())) wait_for_the_end();
  flush_standard_output();
  bool is_said = false;
  while_running([&](actors& all) {
    const caller self{all.system};
    self->request(all.logger, wait_for_last_words, fatal_atom::value, why)
        .receive([&](done_atom /*unused*/) { is_said = true; }, [](const caf::error&) {});
  });
  if (!is_said && !why.summary.empty()) outlet::write_to_standard_error(why);
}

void control_plane::abort_through_launcher(int status) {
  flush_standard_output();
  std::shared_ptr<bootstrap> launcher;
  while_running([&](actors& all) { launcher = all.launcher; });
  if (launcher) launcher->abort(status);
  // An exit status has eight bits, and a failure must not wrap round to success.
  std::_Exit(status != 0 && static_cast<unsigned char>(status) == 0 ? EXIT_FAILURE : status);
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

std::shared_ptr<instance> control_plane::make(std::string_view framework, commission wanted) {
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
  actors_->ask<done_atom>(actors_->selector_of(framework), close_atom::value);
}

void control_plane::join(const std::shared_ptr<bootstrap>& launcher) {
  caf::anon_send(actors_->logger, join_atom::value, launcher->rank());
  caf::anon_send(actors_->membership, join_atom::value, launcher);
  const std::unique_lock lock(ending_);
  actors_->launcher = launcher;
}

exchanged control_plane::exchange(contribution mine) {
  return accepted(
             actors_->ask<gathered>(actors_->membership, exchange_atom::value, std::move(mine)))
      .result;
}

exchanged control_plane::part(contribution mine, bool is_last) {
  return accepted(actors_->ask<gathered>(actors_->membership, part_atom::value, std::move(mine),
                                         is_last))
      .result;
}

void control_plane::say(diagnostic said, int verbosity) {
  while_running([&](actors& all) {
    caf::anon_send(all.logger, say_atom::value, std::move(said), verbosity);
  });
}

void control_plane::announce(std::vector<decision> all) {
  caf::anon_send(actors_->logger, verdict_atom::value, std::move(all));
}

void control_plane::link(std::function<void(int, const std::string&)> send) {
  caf::anon_send(actors_->logger, link_atom::value, courier{std::move(send)});
}

void control_plane::heard(int source, std::string bytes) {
  caf::anon_send(actors_->logger, heard_atom::value, source, std::move(bytes));
}

std::string control_plane::hand_over() {
  return actors_->ask<std::string>(actors_->logger, hand_over_atom::value);
}

void control_plane::settle(exchanged handed) {
  actors_->ask<done_atom>(actors_->logger, settle_atom::value, gathered{std::move(handed)});
}

void control_plane::flush() { actors_->ask<done_atom>(actors_->logger, flush_atom::value); }

void control_plane::start_progress(rota& duties) {
  if (actors_->steppers.contains(&duties)) return;
  const signals_blocked inherited;
  const logger_reference_dropped afterwards;
  actors_->steppers.emplace(&duties, spawn_progress(actors_->system, duties, *this));
}

void control_plane::stop_progress(rota& duties) {
  const auto running = actors_->steppers.extract(&duties);
  if (running.empty()) return;
  const caller self{actors_->system};
  auto stopping = self->request(running.mapped(), caf::infinite, stop_atom::value);
  duties.interrupt();
  await<done_atom>(stopping);
  duties.take_back();
}

}  // namespace parley::detail
