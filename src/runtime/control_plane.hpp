#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <shared_mutex>
#include <string>
#include <thread>
#include <vector>

#include "config/registry.hpp"
#include "parley/component/progress.hpp"
#include "parley/counters.hpp"
#include "runtime/logger.hpp"
#include "runtime/membership.hpp"
#include "runtime/rank_setup.hpp"
#include "selection/local_selection.hpp"

namespace parley::detail {

/// A progress actor, which stops when this ends. `progress_loop` says what each call does. All but
/// `add` and `resume` wait until it has.
class progress_handle {
 public:
  virtual ~progress_handle() = default;
  virtual void add(lane& home, std::shared_ptr<progress> policy) = 0;
  virtual void set_policy(lane& home, std::shared_ptr<progress> policy) = 0;
  virtual void remove(lane& home) = 0;
  virtual void pause() = 0;
  virtual void resume() = 0;
  virtual counters::progress_actor count() = 0;
};

/// The actor system, as ordinary threads see it; `actors/` defines what needs CAF. The calls of
/// `control` stay harmless after `end`, since an abandoned probe may still make them; all others
/// belong between `begin` and `end`.
class control_plane final : public control, public local_selection {
 public:
  control_plane();
  control_plane(const control_plane&) = delete;
  control_plane& operator=(const control_plane&) = delete;
  ~control_plane();

  /// Starts the actors' threads, the logger and the membership actor.
  void begin(const rank_setup& setup, std::shared_ptr<const log_sink> destination);

  /// For a lane between jobs. A guest has selectors and a membership actor of its own, and uses the
  /// threads and the logger of its host, before which it ends. A loss ends no job, but calls
  /// `on_loss` on the blocking pool.
  void begin_as_guest(control_plane& host, const rank_setup& setup,
                      std::function<void(const diagnostic&)> on_loss);

  /// Unless it is a guest, waits for every actor to exit.
  void end();

  void log(std::string_view origin, int verbosity, std::string line) override;
  void report(std::string_view origin, finding found) override;
  void used(std::string_view origin, int peer) override;
  void lost(std::string_view origin, int peer, finding cause) override;
  void unanswered(std::string_view origin, int peer, finding cause) override;
  [[noreturn]] void abort(int status, finding cause) override;
  std::shared_ptr<instance> open(std::string_view framework) override;

  ballot ballot_on(std::string_view framework) override;
  std::shared_ptr<instance> make(std::string_view framework, instance_request wanted) override;
  void say(diagnostic said, int verbosity) override;
  void flush() override;

  /// The same for a thread that a log sink which blocks must not hold up for long.
  void flush_briefly();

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

  /// Collective. Throws `refusal`.
  exchanged exchange(contribution mine);

  // `membership` says what each does. `done` runs on the actors' thread.
  void part(contribution mine, bool is_last, reply<gathered> done);
  void go_live(std::shared_ptr<loss_handler> handler);
  void lost(rank_set peers, finding cause);
  void alive(int peer);
  void confirmed(int peer);
  void shrinking(std::uint64_t group, int lost);
  void survivors(std::uint64_t group, rank_values proposals);

  // The logger; `logger` says what each does.

  void announce(std::vector<decision> all);
  void link(log_forwarder forwarder);
  void heard(int source, std::string bytes);
  std::string hand_over();
  void settle(exchanged handed);

  /// `cpus` is a mask for its thread.
  std::unique_ptr<progress_handle> start_progress(std::vector<std::uint64_t> cpus);

 private:
  struct actors;

  class progress_proxy;

  /// Runs `action` with the actors, unless they have ended.
  template <class Action>
  void while_running(Action action);

  /// Likewise sends one of them a message.
  template <class Receiver, class... Message>
  void tell(Receiver actors::*receiver, Message&&... message);

  /// False unless the logger has printed it in time.
  bool log_last_words(const diagnostic& why);
  std::shared_ptr<bootstrap> launcher();
  void say_last_words(const diagnostic& why);

  std::shared_mutex ending_;  ///< Exclusive only while `actors_` or its handles change.
  std::unique_ptr<actors> actors_;
  control_plane* host_ = nullptr;
  std::atomic<bool> is_failing_{false};
  std::atomic<std::thread::id> announcer_{};  ///< Of the job's end.
};

}  // namespace parley::detail
