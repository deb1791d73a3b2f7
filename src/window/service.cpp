#include "window/service.hpp"

#include <algorithm>

#include "core/absence.hpp"
#include "selection/consequences.hpp"
#include "transport/fabric.hpp"
#include "window/state.hpp"

namespace parley::detail {

window_service::window_service(std::shared_ptr<lane> home, messaging& engine,
                               local_selection& selectors,
                               std::shared_ptr<started_instances> started, settings config,
                               job ranks, std::shared_ptr<fabric> transports)
    : home_(std::move(home)),
      selectors_(selectors),
      started_(std::move(started)),
      config_(std::move(config)),
      ranks_(std::move(ranks)),
      shared_transports_(std::move(transports)) {
  // A notice may come after the end of its window. Only those that ask for something then matter.
  engine.on_active(active_channel::window, [this, &engine](int source, bytes_view payload) {
    const auto said = decode<window_notice>(payload);
    if (!said) return;
    if (window_state* const open = find(said->window_id)) return open->on_notice(source, *said);
    using kind = window_notice::kind;
    const bool is_lock = said->what == kind::lock_shared || said->what == kind::lock_exclusive;
    if (!is_lock && said->what != kind::revoke) return;
    engine.send_active(source, active_channel::window,
                       encode(window_notice{.window_id = said->offset,
                                            .what = is_lock ? kind::lock_answered : kind::revoked,
                                            .tag = said->tag,
                                            .count = said->count,
                                            .failure = static_cast<int>(cause_of_ending_)}));
  });
}

void window_service::interrupt(bool is_on) {
  is_interrupted_ = is_on;
  for (const auto& [id, each] : windows_) each->interrupt();
}

void window_service::lose(int rank) {
  cause_of_ending_ = loss_of(rank);
  for (const auto& [id, each] : windows_) {
    if (!each->members.members->contains(rank)) continue;
    if (broker_) broker_->give_up(id, loss_of(rank));
    each->lose(each->members.rank_of(rank));
  }
}

std::set<int> window_service::awaited_notifiers() const {
  std::set<int> ranks;
  for (const auto& [id, each] : windows_) {
    for (const int source : each->awaited_notifiers()) {
      if (source != any_rank) ranks.insert(each->members.job_rank(source));
    }
  }
  return ranks;
}

void window_service::note_departure(int rank) {
  for (const auto& [id, each] : windows_) {
    if (!each->members.members->contains(rank)) continue;
    const errc loss = each->members.loss;
    each->fail_notifications(each->members.rank_of(rank),
                             is_absence(loss) ? loss : departure_of(rank));
  }
}

bool window_service::are_flushed() const {
  return std::ranges::all_of(windows_, [](const auto& each) { return each.second->is_idle(); });
}

std::vector<std::string> window_service::describe_waits() const {
  std::vector<std::string> lines;
  for (const auto& [id, each] : windows_) each->describe_waits(lines);
  return lines;
}

std::uint64_t window_service::enrol(window_state& made) {
  windows_.emplace(++last_id_, &made);
  return last_id_;
}

memory_broker& window_service::broker() {
  if (!broker_) broker_.emplace(*home_, ranks_, reporter_for(std::string{window::framework}));
  return *broker_;
}

void window_service::stop() {
  for (const auto& [id, each] : windows_) each->stop();
  broker_.reset();
  spare_.reset();
}

void window_service::release_components() {
  for (const auto& [id, each] : std::exchange(windows_, {})) each->release_route();
  components_.clear();
  shared_transports_.reset();
}

reporter window_service::reporter_for(const std::string& origin) const {
  return {home_->plane(), origin, config_.verbosity(origin)};
}

window& window_service::component(const std::string& name) {
  const std::scoped_lock lock(mutex_);
  const auto [known, is_new] = components_.try_emplace(name);
  auto& [made, failed] = known->second;
  if (is_new) {
    try {
      made = selectors_.make(window::framework, {name, home_.get()});
      const lane::guard held(*home_);
      started_->start(*made, {});
    } catch (const failure& refused) {
      made.reset();
      failed = refused.cause;
    }
  }
  if (!made) throw failure(failed);
  return static_cast<window&>(*made);
}

std::shared_ptr<fabric> window_service::shared_transports() {
  const std::scoped_lock lock(mutex_);
  if (!shared_transports_) {
    shared_transports_ =
        std::static_pointer_cast<fabric>(home_->plane().open(transport::framework));
  }
  return shared_transports_;
}

void window_service::announce(const decision& made, const std::vector<int>& job_ranks) {
  for (diagnostic& note : selection_notes(made)) {
    say_once(std::move(note), verbosity::selection, job_ranks);
  }
}

void window_service::say_once(diagnostic said, int level, const std::vector<int>& job_ranks) {
  for (int& rank : said.ranks) rank = job_ranks.at(static_cast<std::size_t>(rank));
  std::ranges::sort(said.ranks);
  const std::scoped_lock lock(mutex_);
  if (said_.insert(said.summary).second && said.ranks.front() == ranks_.rank) {
    selectors_.say(std::move(said), level);
  }
}

}  // namespace parley::detail
