#include "group/departures.hpp"

#include <algorithm>

#include "call/service.hpp"
#include "collective/start.hpp"
#include "core/absence.hpp"
#include "core/archive.hpp"
#include "messaging/matcher.hpp"
#include "window/service.hpp"

namespace parley::detail {
namespace {

std::int64_t turn_of(match_key key) {
  return std::int64_t{key.tag} << 8 | static_cast<std::int64_t>(traffic_in(key.context));
}

/// A rank that has left still serves calls, ends groups, and finishes the collectives it has begun.
bool goes_on_after_leaving(match_key key, const std::vector<std::int64_t>& running) {
  const traffic kind = traffic_in(key.context);
  if (kind == traffic::user) return false;
  return kind == traffic::function || key.tag == retirement_tag ||
         std::ranges::count(running, turn_of(key)) != 0;
}

/// Whether `awaited` is that receive, or stands for it in a group other than the world.
bool stands_for(const operation* awaited, const operation& receive) {
  return awaited == &receive ||
         (awaited != nullptr &&
          dynamic_cast<const void*>(awaited) == dynamic_cast<const void*>(receive.follower));
}

}  // namespace

departures::departures(rank_services services, int rank, std::thread::id first_thread)
    : services_(std::move(services)), rank_(rank), first_thread_(first_thread) {
  services_.engine->on_active(active_channel::departure, [this](int source, bytes_view payload) {
    on_message(source, payload);
  });
  services_.home->on_long_wait([this](const operation& awaited) {
    ask_receivers();
    review(std::this_thread::get_id() == first_thread_ ? &awaited : nullptr);
  });
}

void departures::begin_leaving() {
  is_leaving_ = true;
  answer_askers();
}

void departures::stop() {
  is_stopped_ = true;
  services_.home->on_long_wait(nullptr);
}

// A question is empty.
void departures::on_message(int source, bytes_view payload) try {
  if (is_stopped_) return;
  if (payload.empty()) {
    askers_.insert(source);
    return answer_askers();
  }
  departed_[source] =
      unpack<turns>({reinterpret_cast<const char*>(payload.data()), payload.size()});
  asked_.erase(source);
  ask_next_member();
  review(nullptr);
} catch (const failure& garbled) {
  services_.home->plane().lost("messaging", source, garbled.cause);
}

// One that has left discards what it has been offered so far, each time that it is asked.
void departures::ask_receivers() {
  for (const open_transfer& each : services_.engine->open_transfers()) {
    if (each.unmatched && !goes_on_after_leaving(*each.unmatched, {})) ask(each.peer);
  }
}

void departures::review(const operation* awaited) {
  answer_askers();
  // A collective whose step fails goes on to the next, and a group that ends withdraws receives.
  for (bool has_failed_one = true; has_failed_one;) {
    has_failed_one = std::ranges::any_of(services_.engine->matching().waiting(), [&](auto* each) {
      return review_receive(*each, stands_for(awaited, *each));
    });
  }
  for (const int source : services_.windows->awaited_notifiers()) {
    departed_.contains(source) ? services_.windows->note_departure(source) : ask(source);
  }
}

bool departures::review_receive(receive_operation& waiting, bool is_awaited) {
  int peer = waiting.key.peer;
  if (peer == any_rank) {
    // This rank could send it too, unless the thread that would do so last is the one that waits.
    if (!is_awaited) return false;
    for (const group_state* each : services_.calls->groups()) {
      if (each->user_context == waiting.key.context) sought_ = each->members;
    }
    const std::optional<int> last = ask_next_member();
    if (!last) return false;
    peer = *last;
  }
  const auto found = departed_.find(peer);
  if (goes_on_after_leaving(waiting.key, found != departed_.end() ? found->second : turns{})) {
    return false;
  }
  if (found == departed_.end()) {
    ask(peer);
    return false;
  }
  services_.engine->matching().withdraw(waiting, departure_of(peer));
  return true;
}

// Returns one of them if all have left.
std::optional<int> departures::ask_next_member() {
  if (!sought_) return std::nullopt;
  std::optional<int> last;
  for (const int member : sought_->job_ranks()) {
    if (member == rank_) continue;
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
  if (peer != rank_ && asked_.insert(peer).second)
    services_.engine->send_active(peer, active_channel::departure, {});
}

void departures::answer_askers() {
  if (!is_leaving_ || askers_.empty()) return;
  // A collective shows only by a step that waits for a match. The next review comes back here.
  if (services_.calls->is_busy() || !services_.windows->are_flushed()) return;
  turns running;
  for (const open_transfer& each : services_.engine->open_transfers()) {
    if (!each.unmatched) return;
    running.push_back(turn_of(*each.unmatched));
  }
  matcher& matching = services_.engine->matching();
  for (const receive_operation* each : matching.waiting()) running.push_back(turn_of(each->key));

  const std::set<int> answered = std::exchange(askers_, {});
  const std::string farewell = pack(running);
  for (const int peer : answered) {
    services_.engine->send_active(peer, active_channel::departure,
                                  std::as_bytes(std::span{farewell}));
  }
  matching.discard([&](match_key key, bool is_announced) {
    return is_announced && answered.contains(key.peer) && !goes_on_after_leaving(key, running);
  });
}

}  // namespace parley::detail
