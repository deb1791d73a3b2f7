#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <shared_mutex>
#include <string>
#include <thread>
#include <vector>

#include "bootstrap/bootstrap.hpp"
#include "core/registry.hpp"
#include "diagnostics/outlet.hpp"
#include "loss_handling.hpp"
#include "membership/exchange.hpp"
#include "progress/rota.hpp"
#include "rank_setup.hpp"
#include "selection/decision.hpp"
#include "selection/local_selection.hpp"

namespace parley::detail {

/// The actor system, as ordinary threads see it. The calls of `control` stay harmless after `end`,
/// since an abandoned probe may still make them; all others belong between `begin` and `end`.
class control_plane final : public control, public local_selection {
 public:
  control_plane();
  control_plane(const control_plane&) = delete;
  control_plane& operator=(const control_plane&) = delete;
  ~control_plane();

  /// Starts the actors' threads, the logger and the membership actor.
  void begin(const rank_setup& setup, std::shared_ptr<const outlet> destination);

  /// Waits for every actor to exit.
  void end();

  void log(std::string_view origin, int verbosity, std::string line) override;
  void report(std::string_view origin, finding found) override;
  void used(std::string_view origin, int peer) override;
  void lost(std::string_view origin, int peer, finding cause) override;
  void unanswered(std::string_view origin, int peer, finding cause) override;
  [[noreturn]] void abort(int status, finding cause) override;
  std::shared_ptr<instance> open(std::string_view framework) override;

  ballot ballot_on(std::string_view framework) override;
  std::shared_ptr<instance> make(std::string_view framework, commission wanted) override;
  void say(diagnostic said, int verbosity) override;
  void flush() override;

  /// If the job is ending for a loss already, it waits for that: the loss is the cause to tell.
  [[noreturn]] void end_job(int status, const diagnostic& why);
  [[noreturn]] void end_job_now(int status, const diagnostic& why);

  /// The two halves of `end_job`. After the first the logger is silent, and any other thread that
  /// would end the job waits.
  void announce_end(const diagnostic& why);
  [[noreturn]] void abort_through_launcher(int status);

  // Selectors. Add them all before a component could open another framework.

  void add_framework(std::string_view framework, const std::vector<any_component>& components,
                     shared_setup setup);

  /// Collective. Throws `refusal`.
  void survey(std::string_view framework);

  /// Empty if the framework was neither opened nor surveyed.
  std::optional<decision> decision_on(std::string_view framework);

  /// Returns when the framework's instances are gone, unless references to it remain.
  void close(std::string_view framework);

  // Membership.

  void join(const std::shared_ptr<bootstrap>& launcher);

  /// These are collective and throw `refusal`. Only `exchange` has a deadline.
  exchanged exchange(contribution mine);
  exchanged part(contribution mine, bool is_last);

  // `membership_actor` says what each does.

  void go_live(loss_handling handling);
  void lost(rank_set peers, finding cause);
  void confirmed(int peer, bool ends_job);
  void no_excuse(int peer);

  // The logger; `logger_actor` says what each does.

  void announce(std::vector<decision> all);
  void link(std::function<void(int peer, const std::string& bytes)> send);
  void heard(int source, std::string bytes);
  std::string hand_over();
  void settle(exchanged handed);

  // Progress actors, from one thread at a time. Each does nothing if it is done already.

  void start_progress(rota& duties);
  void stop_progress(rota& duties);

 private:
  struct actors;

  /// Runs `action` with the actors, unless they have ended.
  template <class Action>
  void while_running(Action action);

  void say_last_words(const diagnostic& why);

  std::shared_mutex ending_;  ///< Exclusive only while `actors_` or its handles change.
  std::unique_ptr<actors> actors_;
  std::atomic<bool> is_doomed_{false};
  std::atomic<std::thread::id> announcer_{};  ///< Of the job's end.
};

}  // namespace parley::detail
