#include "window/service.hpp"

#include <algorithm>

#include "reactor/peer_failure.hpp"
#include "selection/consequences.hpp"
#include "transport/router.hpp"
#include "window/state.hpp"

namespace parley::detail {

window_service::window_service(lane_context& context, local_selection& selectors,
                               std::shared_ptr<transport_router> transports)
    : context_(context), selectors_(selectors), shared_transports_(std::move(transports)) {
  messaging& engine = *context.engine;
  // A notice may come after the end of its window. Only those that ask for something then matter.
  engine.on_active(active_channel::window, [this, &engine](int source, bytes_view payload) {
    const auto said = decode<window_notice>(payload);
    if (!said) return;
    if (window_state* const open = find(said->window_id)) return open->on_notice(source, *said);
    using kind = window_notice::kind;
    const bool is_lock = said->what <= kind::lock_overtaking;
    if (!is_lock && said->what != kind::revoke) return;
    engine.send_active(source, active_channel::window,
                       encode(window_notice{.window_id = said->offset,
                                            .what = is_lock ? kind::lock_answered : kind::revoked,
                                            .tag = said->tag,
                                            .count = said->count,
                                            .failure = static_cast<int>(cause_of_ending_)}));
  });
}

void window_service::on_group_ended(group_state& members) noexcept { histories_.erase(members.id); }

void window_service::on_interruption(errc cause) {
  is_interrupted_ = cause != errc{};
  for (const auto& [id, each] : windows_) each->interrupt();
}

void window_service::on_peer_lost(int rank) {
  cause_of_ending_ = loss_of(rank);
  device_requests_.abandon(rank, loss_of(rank));
  for (const auto& [id, each] : windows_) {
    if (!each->members.members->contains(rank)) continue;
    if (broker_) broker_->give_up(id, loss_of(rank));
    each->lose(each->members.rank_of(rank));
  }
}

void window_service::on_peer_ended(int rank) {
  const std::scoped_lock lock(ended_mutex_);
  ended_.insert(rank);
}

bool window_service::has_ended(int rank) const {
  const std::scoped_lock lock(ended_mutex_);
  return ended_.contains(rank);
}

std::set<int> window_service::awaited_peers() const {
  std::set<int> ranks;
  for (const auto& [id, each] : windows_) {
    for (const int source : each->awaited_notifiers()) {
      if (source != any_rank) ranks.insert(each->members.job_rank(source));
    }
  }
  return ranks;
}

void window_service::on_peer_left(int rank) {
  for (const auto& [id, each] : windows_) {
    if (!each->members.members->contains(rank)) continue;
    const errc loss = each->members.loss;
    each->fail_notifications(each->members.rank_of(rank),
                             is_peer_failure(loss) ? loss : departure_of(rank));
  }
}

bool window_service::is_sending() const {
  return !std::ranges::all_of(windows_, [](const auto& each) { return each.second->is_idle(); });
}

void window_service::describe_waits(wait_report& report) const {
  std::vector<std::string>& lines = report.waits.emplace_back();
  for (const auto& [id, each] : windows_) each->describe_waits(lines);
}

std::uint64_t window_service::add(window_state& made) {
  windows_.emplace(++last_id_, &made);
  return last_id_;
}

memory_broker& window_service::broker() {
  if (!broker_)
    broker_.emplace(*context_.home, context_.ranks, reporter_for(std::string{window::framework}));
  return *broker_;
}

void window_service::stop() {
  device_requests_.abandon(any_rank, errc::closed);
  for (const auto& [id, each] : windows_) each->stop();
  broker_.reset();
  spare_.reset();
  arenas_.clear();
}

void window_service::release() {
  for (const auto& [id, each] : std::exchange(windows_, {})) each->release_route();
  components_.clear();
  shared_transports_.reset();
}

reporter window_service::reporter_for(const std::string& origin) const {
  return {context_.home->plane(), origin, context_.config.verbosity(origin)};
}

window& window_service::component(const std::string& name) {
  const std::scoped_lock lock(mutex_);
  const auto [known, is_new] = components_.try_emplace(name);
  auto& [made, failed] = known->second;
  if (is_new) {
    try {
      made = selectors_.make(window::framework, {name, context_.home.get()});
      const lane::guard held(*context_.home);
      context_.home->instances().start(*made, {});
    } catch (const failure& refused) {
      made.reset();
      failed = refused.cause;
    }
  }
  if (!made) throw failure(failed);
  return static_cast<window&>(*made);
}

std::shared_ptr<transport_router> window_service::shared_transports() {
  const std::scoped_lock lock(mutex_);
  if (!shared_transports_) {
    shared_transports_ = std::static_pointer_cast<transport_router>(
        context_.home->plane().open(transport::framework));
  }
  return shared_transports_;
}

void window_service::negotiate(negotiation& state, negotiation::step next, group_allgather& ranks,
                               const std::function<activated(const std::string&)>& make) {
  const auto announce = [&] {
    for (const auto& made : state.new_decisions()) {
      for (diagnostic& note : selection_notes(*made))
        say_once(std::move(note), verbosity::selection, ranks.members());
    }
  };
  try {
    detail::negotiate(state, std::move(next), ranks, make);
  } catch (const refusal&) {
    announce();
    throw;
  }
  announce();
}

void window_service::say_once(diagnostic said, int level, const group_state& members) {
  for (int& rank : said.ranks) rank = members.job_rank(rank);
  std::ranges::sort(said.ranks);
  const std::scoped_lock lock(mutex_);
  if (said_.insert(said.summary).second && said.ranks.front() == context_.ranks.rank) {
    selectors_.say(std::move(said), level);
  }
}

}  // namespace parley::detail
