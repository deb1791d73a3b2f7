#include "group/departures.hpp"

#include <algorithm>

#include "base/archive.hpp"
#include "base/threads.hpp"
#include "group/group_state.hpp"
#include "reactor/lane_set.hpp"
#include "reactor/peer_failure.hpp"

namespace parley::detail {
namespace {

std::int64_t turn_of(match_key key) {
  return std::int64_t{key.tag} << 8 | static_cast<std::int64_t>(traffic_in(key.context));
}

/// A rank that has left still serves calls, ends groups, and finishes the collectives it has begun.
bool goes_on_after_leaving(match_key key, const std::vector<std::int64_t>& running) {
  const traffic kind = traffic_in(key.context);
  if (is_the_programs(kind)) return false;
  return kind == traffic::function || kind == traffic::device || key.tag == retirement_tag ||
         std::ranges::count(running, turn_of(key)) != 0;
}

}  // namespace

departures::departures(lane_context& context) : context_(context) {
  context_.engine->on_active(active_channel::departure, [this](int source, bytes_view payload) {
    on_message(source, payload);
  });
  context_.home->waiting().on_long_wait([this](const operation& awaited) {
    ask_receivers();
    last_to_leave_.reset();
    review(&awaited);
    look_for_senders(awaited);
  });
}

void departures::begin_leaving() {
  is_leaving_ = true;
  answer_askers();
}

void departures::stop() {
  is_stopped_ = true;
  context_.home->waiting().on_long_wait(nullptr);
}

// A question is empty.
void departures::on_message(int source, bytes_view payload) try {
  if (is_stopped_) return;
  if (payload.empty()) {
    askers_.insert(source);
    return answer_askers();
  }
  departed_[source] = unpack<turns>(as_text(payload));
  asked_.erase(source);
  ask_next_member();
  review(nullptr);
} catch (const failure& garbled) {
  context_.home->plane().lost("messaging", source, garbled.cause);
}

// One that has left discards what it has been offered so far, each time that it is asked.
void departures::ask_receivers() {
  for (const open_transfer& each : context_.engine->open_transfers()) {
    if (each.unmatched && !goes_on_after_leaving(*each.unmatched, {})) ask(each.peer);
  }
}

void departures::review(const operation* awaited) {
  answer_askers();
  // A collective whose step fails goes on to the next, and a group that ends withdraws receives.
  for (bool has_failed_one = true; has_failed_one;) {
    has_failed_one = std::ranges::any_of(context_.engine->matching().waiting(), [&](auto* each) {
      return review_receive(*each, each == awaited);
    });
  }
  for (const auto& each : context_.services()) {
    for (const int peer : each->awaited_peers())
      departed_.contains(peer) ? each->on_peer_left(peer) : ask(peer);
  }
}

bool departures::review_receive(receive_operation& waiting, bool is_awaited) {
  const int peer = waiting.key.peer;
  if (peer == any_rank) {
    // Unless a thread waits for it, that thread could still send it.
    if (!is_awaited) return false;
    for (const group_state* each : context_.groups()) {
      if (each->user_context == waiting.key.context) sought_ = each->members;
    }
    last_to_leave_ = ask_next_member();
    // Neither a thread's end nor a farewell that the progress actor takes in is news to the waiter.
    context_.home->waiting().repeat_review();
    return false;
  }
  const auto found = departed_.find(peer);
  if (goes_on_after_leaving(waiting.key, found != departed_.end() ? found->second : turns{})) {
    return false;
  }
  if (found == departed_.end()) {
    ask(peer);
    return false;
  }
  context_.engine->matching().withdraw(waiting, cause_for(waiting.key, peer));
  return true;
}

bool departures::is_sending() const {
  return std::ranges::any_of(context_.services(), &service::is_sending);
}

// Besides the program's threads, what runs in the background, on a pool or after a timer could
// send.
bool departures::is_at_rest() {
  lane& home = *context_.home;
  return home.polling().poll_thoroughly() == 0 && home.timers().empty() &&
         !home.continuations().is_due() && !is_sending() &&
         std::ranges::none_of(context_.services(), &service::has_running_code) &&
         !may_other_threads_call();
}

// A waiting thread reviews all lanes twice over. So between its two reviews of the receive's lane
// it sees each of the others, and the second takes in what was sent just before the first.
void departures::look_for_senders(const operation& awaited) {
  thread_local clock::time_point end_of_search;
  thread_local std::size_t lanes_at_rest = 0;
  if (clock::now() >= end_of_search) {
    if (!last_to_leave_) return;
    end_of_search = clock::now() + std::chrono::seconds{1};
    lanes_at_rest = 0;
  }
  lanes_at_rest = is_at_rest() ? lanes_at_rest + 1 : 0;
  if (!last_to_leave_ || lanes_at_rest <= context_.home->siblings().all().size()) return;
  end_of_search = {};
  give_up(awaited);
}

void departures::give_up(const operation& awaited) {
  matcher& matching = context_.engine->matching();
  for (receive_operation* each : matching.waiting()) {
    if (each == &awaited && !goes_on_after_leaving(each->key, departed_.at(*last_to_leave_))) {
      matching.withdraw(*each, cause_for(each->key, *last_to_leave_));
      return;
    }
  }
}

// A survivor that has given up after a loss has left because of that.
errc departures::cause_for(match_key awaited, int leaver) const {
  for (const group_state* each : context_.groups()) {
    if (each->owns(awaited.context) && is_peer_failure(each->loss)) return each->loss;
  }
  return departure_of(leaver);
}

// Returns one of them if all have left.
std::optional<int> departures::ask_next_member() {
  if (!sought_) return std::nullopt;
  std::optional<int> last;
  for (const int member : sought_->job_ranks()) {
    if (member == context_.ranks.rank) continue;
    if (!departed_.contains(member)) {
      ask(member);
      return std::nullopt;
    }
    last = member;
  }
  sought_.reset();
  return last;
}

void departures::ask(int peer) {
  if (peer != context_.ranks.rank && asked_.insert(peer).second)
    context_.engine->send_active(peer, active_channel::departure, {});
}

void departures::answer_askers() {
  if (!is_leaving_ || askers_.empty()) return;
  // A collective shows only by a step that waits for a match. The next review comes back here.
  if (is_sending()) return;
  turns running;
  for (const open_transfer& each : context_.engine->open_transfers()) {
    if (!each.unmatched) return;
    running.push_back(turn_of(*each.unmatched));
  }
  matcher& matching = context_.engine->matching();
  for (const receive_operation* each : matching.waiting()) running.push_back(turn_of(each->key));
  std::vector<match_key> unmatched;
  for (const auto& each : context_.services()) each->list_unmatched_turns(unmatched);
  for (const match_key key : unmatched) running.push_back(turn_of(key));

  const std::set<int> answered = std::exchange(askers_, {});
  const std::string farewell = pack(running);
  for (const int peer : answered) {
    context_.engine->send_active(peer, active_channel::departure,
                                 std::as_bytes(std::span{farewell}));
  }
  matching.discard([&](match_key key, bool is_announced) {
    return is_announced && answered.contains(key.peer) && !goes_on_after_leaving(key, running);
  });
}

}  // namespace parley::detail
